// The public C++ API, nearly one to one. ONNX Runtime's surface is built on it in Python.
#include <csignal>
#include <cstring>

#include "bindings.h"
#include "ort/library.h"

namespace sanderling {
namespace {

using namespace nb::literals;

struct CancelFlag {
  std::atomic<bool> value = false;
};

/// For a run on the main thread that has no flag of its own.
CancelFlag main_threads_flag;

/// While it lives, Ctrl-C cancels a run. Python hears of the signal too, and raises it afterwards.
class Interruption {
 public:
  explicit Interruption(CancelFlag& flag) {
    flag_ = &flag.value;
    heard_ = false;
    pythons_ = PyOS_getsig(SIGINT);
    active_ = true;
    PyOS_setsig(SIGINT, [](int signal) {
      heard_ = !flag_.load()->exchange(true) || heard_;
      pythons_.load()(signal);
    });
  }
  Interruption(const Interruption&) = delete;
  ~Interruption() {
    PyOS_setsig(SIGINT, pythons_);
    active_ = false;
    if (heard_) *flag_ = false;
  }

  /// In a child that another thread forked, the run is gone and would never do this.
  static void end_after_fork() {
    if (active_.exchange(false)) PyOS_setsig(SIGINT, pythons_);
  }

 private:
  static inline std::atomic<std::atomic<bool>*> flag_;
  static inline std::atomic<bool> heard_, active_;
  static inline std::atomic<PyOS_sighandler_t> pythons_;
};

struct Borrowed {
  std::span<std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// The memory of a contiguous Python object, which any thread may release.
Borrowed borrow(nb::handle object) {
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  auto release = [view](const void*) mutable {
    if (!nb::is_alive()) return;
    const PyGILState_STATE gil = unless_exiting(PyGILState_Ensure);
    PyBuffer_Release(&view);
    PyGILState_Release(gil);
  };
  return {{static_cast<std::byte*>(view.buf), static_cast<size_t>(view.len)},
          std::shared_ptr<const void>(view.obj, release)};
}

/// The buffer protocol, through which NumPy uses a tensor's memory in place.
int lend(PyObject* self, Py_buffer* view, int flags) noexcept {
  try {
    const std::span<std::byte> bytes = nb::inst_ptr<Tensor>(self)->bytes();
    return PyBuffer_FillInfo(view, self, bytes.data(), static_cast<Py_ssize_t>(bytes.size()),
                             /*readonly=*/0, flags);
  } catch (const std::exception& error) {
    view->obj = nullptr;
    PyErr_SetString(PyExc_BufferError, error.what());
    return -1;
  }
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::bytes message(error.what(), std::strlen(error.what()));
    try {
      const nb::object raised = nb::module_::import_("sanderling._errors")
                                    .attr("of_code")(name_of(error.code()), message);
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    } catch (nb::python_error& pending) {
      pending.restore();  // a KeyboardInterrupt, which waited for the first Python code
    }
  }
}

void bind_tensor(nb::module_& m) {
  nb::enum_<DeviceKind>(m, "DeviceKind")
      .value("cpu", DeviceKind::Cpu)
      .value("webgpu", DeviceKind::WebGpu)
      .value("cuda", DeviceKind::Cuda);
  nb::class_<Device>(m, "Device")
      .def(nb::init<DeviceKind, int>())
      .def_ro("kind", &Device::kind)
      .def_ro("index", &Device::index);

  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(lend)}, {}};
  nb::class_<Tensor>(m, "Tensor", nb::type_slots(slots))
      .def(nb::init<std::vector<std::string>, std::vector<int64_t>>())
      .def_static("view_of",
                  [](uint8_t dtype, std::vector<int64_t> shape, nb::handle memory) {
                    Borrowed borrowed = borrow(memory);
                    return Tensor::view_of(static_cast<DType>(dtype), std::move(shape),
                                           borrowed.bytes, std::move(borrowed.owner));
                  })
      .def_prop_ro("dtype", [](const Tensor& tensor) { return static_cast<int>(tensor.dtype()); })
      .def_prop_ro("shape", &Tensor::shape)
      .def_prop_ro("device", &Tensor::device)
      .def("strings", &Tensor::strings)
      .def("to", &Tensor::to, WithoutGil());
  bind_addresses(m);
}

using Strings = std::map<std::string, std::string>;
using ActiveAdapters = std::vector<const LoraAdapter*>;

SessionOptions session_options(const std::vector<std::pair<std::string, Strings>>& providers,
                               int threads, bool optimize,
                               std::map<std::string, int64_t> dimensions, Strings config,
                               int log_level, uint64_t memory_limit) {
  SessionOptions options{.threads = threads,
                         .memory_limit = memory_limit,
                         .optimize = optimize,
                         .dimensions = std::move(dimensions),
                         .config = std::move(config),
                         .log_level = static_cast<LogLevel>(log_level)};
  for (const auto& [name, settings] : providers) options.providers.push_back({name, settings});
  return options;
}

void add_custom_operators(SessionOptions& options, const std::vector<nb::bytes>& libraries) {
  std::vector<std::filesystem::path> paths;
  for (const nb::bytes& path : libraries) paths.push_back(path_of(path));
  options.custom_operators = ort::load_custom_operators(paths, options);
}

Held<Session> from_path(const nb::bytes& path, const SessionOptions& options) {
  const std::filesystem::path file = path_of(path);
  const Unlocked unlocked;
  return Held(Session(file, options));
}

Held<Session> from_bytes(const nb::bytes& model, const SessionOptions& options) {
  const Borrowed borrowed = borrow(model);
  const Unlocked unlocked;
  return Held(Session(borrowed.bytes, options, borrowed.owner));
}

/// Calls `run` with these options, and returns its kernels' times if it is to `profile`. Only the
/// main thread may be `interruptible`.
std::vector<KernelTime> supervise(CancelFlag* cancel, bool profile, bool interruptible,
                                  const auto& run) {
  std::optional<Interruption> interruption;
  if (interruptible && !cancel) cancel = &main_threads_flag;
  if (interruptible) interruption.emplace(*cancel);
  std::vector<KernelTime> times;
  run({.cancel = cancel ? &cancel->value : nullptr, .profile = profile ? &times : nullptr});
  return times;
}

std::pair<std::vector<AnyValue>, std::vector<KernelTime>> run(
    Held<Session>& session, const std::map<std::string, AnyValue>& inputs,
    std::vector<std::string> outputs, ActiveAdapters adapters, CancelFlag* cancel, bool profile,
    bool interruptible) {
  std::vector<AnyValue> results;
  auto times = supervise(cancel, profile, interruptible, [&](RunOptions options) {
    options.outputs = std::move(outputs);
    options.adapters = std::move(adapters);
    results = session.run_any(inputs, options);
  });
  return {std::move(results), std::move(times)};
}

std::vector<KernelTime> run_bound(Held<Session>& session, IoBinding& binding, bool wait,
                                  ActiveAdapters adapters, CancelFlag* cancel, bool profile,
                                  bool interruptible) {
  return supervise(cancel, profile, interruptible, [&](RunOptions options) {
    options.wait = wait;
    options.adapters = std::move(adapters);
    binding.run(session, std::move(options));
  });
}

void bind_process(nb::module_& m) {
  nb::class_<LiveSession>(m, "LiveSession")
      .def_ro("id", &LiveSession::id)
      .def_prop_ro("model",
                   [](const LiveSession& session) {
                     return nb::bytes(session.model.data(), session.model.size());
                   })
      .def_ro("device", &LiveSession::device)
      .def_ro("statistics", &LiveSession::statistics);
  m.def("live_sessions", live_sessions);
  m.def(
      "set_log_level",
      [](std::optional<int> level) {
        set_log_level(level ? std::optional(static_cast<LogLevel>(*level)) : std::nullopt);
      },
      "level"_a.none());
  m.def("set_seed", set_seed);
  m.def("version", version);
  m.def("after_fork", Interruption::end_after_fork);
}

void bind_session(nb::module_& m) {
  nb::class_<CancelFlag>(m, "CancelFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "value", [](const CancelFlag& flag) { return flag.value.load(); },
          [](CancelFlag& flag, bool value) { flag.value = value; });
  nb::class_<SessionOptions>(m, "SessionOptions")
      .def_static("of", session_options, "providers"_a, "threads"_a, "optimize"_a, "dimensions"_a,
                  "config"_a, "log_level"_a, "memory_limit"_a)
      .def_rw("initializers", &SessionOptions::initializers)
      .def_rw("external_initializers", &SessionOptions::external_initializers)
      .def_rw("external_files", &SessionOptions::external_files)
      .def("add_custom_operators", add_custom_operators)
      .def("save_model_as", [](SessionOptions& options, const nb::bytes& path) {
        options.save_model_as = path_of(path);
      });
  nb::class_<Held<Session>>(m, "Session")
      .def_static("from_path", from_path)
      .def_static("from_bytes", from_bytes)
      .def("model", &Session::model, nb::rv_policy::reference_internal)
      .def("device", &Session::device, nb::rv_policy::copy)
      .def("allow_fallback", &Session::allow_fallback, "allowed"_a)
      .def("run", run, "inputs"_a, "outputs"_a, "adapters"_a, "cancel"_a.none(), "profile"_a,
           "interruptible"_a, WithoutGil())
      .def("run_bound", run_bound, "binding"_a, "wait"_a, "adapters"_a, "cancel"_a.none(),
           "profile"_a, "interruptible"_a, WithoutGil())
      .def("steps", &Session::steps, WithoutGil())
      .def("statistics", &Session::statistics, WithoutGil());
}

}  // namespace
}  // namespace sanderling

NB_MODULE(_core, m) {
  // Sessions in module globals and daemon threads outlive the interpreter, which is no leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(sanderling::translate);
  sanderling::bind_tensor(m);
  sanderling::bind_model(m);
  sanderling::bind_reports(m);
  sanderling::bind_adapters(m);
  sanderling::bind_session(m);
  sanderling::bind_io_binding(m);
  sanderling::bind_process(m);
  sanderling::bind_training(m);
}
