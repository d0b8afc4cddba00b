// A session's life, as calls from JavaScript.
#include "session.h"

#include "base/breath.h"
#include "base/web/foreign.h"
#include "exports.h"
#include "reports.h"
#include "runtime/fixed_caches.h"
#include "session/survival.h"
#include "tensors.h"

namespace sanderling::js {
namespace {

class HostSource : public Source {
 public:
  explicit HostSource(Value source) : source_(std::move(source)) {}

  uint64_t size() const override { return source_["size"].integer(); }

  Task<Bytes> read(uint64_t offset, size_t count) const override {
    const std::shared_ptr<Buffer> buffer = allocate_host(count);
    const std::span bytes(buffer->host, count);
    for (uint64_t done = 0; done < count; done += kBytesInOneBreath) {
      co_await breathe();
      const std::span piece = bytes.subspan(done, std::min(kBytesInOneBreath, count - done));
      co_await source_.call("read", {offset + done, Value::view(piece)});
    }
    co_return Bytes{bytes, buffer};
  }

 private:
  Value source_;
};

/// Those that js/src/backends.ts finds and opens.
class HostDevices final : public Devices {
 public:
  explicit HostDevices(Value request) : request_(std::move(request)) {}

  std::vector<Offer> offers() const override {
    const std::string absence = request_["hasDevices"].flag()
                                    ? ""
                                    : "this entry point has only the CPU: import 'sanderling'";
    return {{DeviceKind::WebGpu, "", absence, request_["bringsGpu"].flag()},
            {DeviceKind::WebNN, "", absence},
            {DeviceKind::Cpu, "wasm"}};
  }

  Task<DeviceInfo> find(DeviceKind kind) override {
    const Value found = co_await request_.call("find", {name_of(kind)});
    co_return DeviceInfo{{kind}, found["name"].string(), found["software"].flag()};
  }

  Task<> open(DeviceKind kind, std::optional<size_t> entry) override {
    co_await request_.call("open", {name_of(kind), entry ? Value(*entry) : Value()});
  }

 private:
  Value request_;
};

Value report_passed_over(const PassedOver& provider) {
  return Value::record({{"key", provider.name}, {"value", provider.reason}});
}

/// For an output that is to stay on the device.
void leave_on_device(const std::string& name, AnyValue& output, Queue& queue) try {
  auto* tensor = std::get_if<Tensor>(&output);
  if (!tensor) return;
  if (!TensorAccess::buffer(*tensor)->memory) *tensor = to_device(*tensor, queue);
  // One that only passes an input on must not die with the caller's buffer.
  if (TensorAccess::buffer(*tensor)->is_view) *tensor = copy_on_device(*tensor, queue);
} catch (const Error& error) {
  fail(error.code(), "output '{}': {}", name, error.what());
}

bool lies_in(const AnyValue& output, const Tensor& target) {
  const auto* tensor = std::get_if<Tensor>(&output);
  return tensor && share_memory(*tensor, target) && tensor->dtype() == target.dtype() &&
         tensor->shape() == target.shape();
}

/// Does the work on these inputs, and if the device fails it, goes on as survival.h says.
Task<> survived(const Value& request, SessionCore& session, Feeds& inputs, bool may_repeat,
                const std::function<Task<>()>& work) {
  std::optional<Error> failure;
  try {
    co_await work();
  } catch (const Error& error) {
    if (!may_survive(session, error)) throw;
    failure = error;
  }
  if (!failure) co_return;
  const Move move = [&](size_t first_place) -> Task<> {
    co_await request.call("move", {first_place});
  };
  const std::function<Task<>()> repeat = may_repeat ? work : nullptr;
  co_await survive(session, *failure, move, inputs, repeat);
}

/// Where the outputs are to be left, on the device that the session has now.
void place_outputs(const Value& wanted, const Feeds& inputs, const Provider& provider,
                   RunOptions& options) {
  options.output_devices.clear();
  options.output_tensors.clear();
  if (!provider.memory()) return;
  for (const Value& output : wanted.items()) {
    if (!output["onDevice"].flag()) continue;
    const std::string name = output["name"].word();
    options.output_devices[name] = provider.device().device;
    const Value over = output["over"];
    if (!over.exists()) continue;
    const Tensor& past = std::get<Tensor>(inputs.at(over["input"].word()));
    // A caller's buffer that kernels cannot read whole has been copied.
    const Buffer& buffer = *TensorAccess::buffer(past);
    if (buffer.memory && !buffer.prefix && buffer.is_view == over["isBorrowed"].flag()) {
      options.output_tensors[name] = past;
    }
  }
}

}  // namespace

SessionOptions options_of(const Value& request) {
  SessionOptions options{
      .threads = static_cast<int>(request["threads"].integer()),
      .optimize = request["optimize"].flag(),
      .deterministic = request["deterministic"].flag(),
      .config = settings_of(request["config"]),
      .log_level = static_cast<LogLevel>(request["logLevel"].integer()),
      .on_log =
          [request](LogLevel level, const std::string& message) {
            request.call("log", {static_cast<int>(level), message});
          },
      .on_progress = [request](uint64_t done,
                               uint64_t total) { request.call("progress", {done, total}); }};
  for (const Value& entry : request["dimensions"].items()) {
    options.dimensions[entry["key"].string()] = entry["value"].integer();
  }
  return options;
}

std::shared_ptr<const Source> source_of(Value source) {
  return std::make_shared<HostSource>(std::move(source));
}

FileOpener opener_of(Value file) {
  return [file = std::move(file)](const std::string& name) -> Task<std::shared_ptr<const Source>> {
    co_return source_of(co_await file.call("openExternal", {name}));
  };
}

Value report_loaded(std::unique_ptr<SessionCore> session, Value eval) {
  const ModelInfo& model = session->model();
  return Value::record({{"inputs", Value::array(model.inputs, report_value)},
                        {"outputs", Value::array(model.outputs, report_value)},
                        {"eval", std::move(eval)},
                        {"address", address_of(std::move(session))}});
}

Task<Value> serve_run(const Value& request, Run run) {
  // The inputs are taken before the run waits its turn, so that the caller may reuse them at once.
  Feeds inputs;
  for (const Value& input : request["inputs"].items()) {
    inputs[input["name"].word()] = tensor_or_map_of(input["tensor"]);
  }
  std::vector<LoraAdapter> adapters;
  for (const Value& address : request["adapters"].items())
    adapters.push_back(object_at<LoraAdapter>(address));
  co_await request["turn"];

  auto& session = object_at<SessionCore>(request["session"]);
  std::vector<KernelTime> kernels;
  RunOptions options{.wait = request["waits"].flag(),
                     .profile = request["profile"].flag() ? &kernels : nullptr};
  for (const LoraAdapter& adapter : adapters) options.adapters.push_back(&adapter);
  const Value wanted = request["outputs"];
  for (const Value& output : wanted.items()) options.outputs.push_back(output["name"].word());
  const Checkpoint checkpoint = [&]() -> Task<> { co_await request.call("checkpoint"); };
  const Landing landing = [&](size_t output, const Tensor& tensor) {
    Value array = request.call(
        "arrayFor", {session.model().outputs[output].name, Value::literal(name_of(tensor.dtype())),
                     Value::array(tensor.shape())});
    return array.exists() ? foreign_buffer(std::move(array)) : nullptr;
  };
  std::vector<AnyValue> outputs;
  const std::function<Task<>()> work = [&]() -> Task<> {
    // The session may have moved since they were taken.
    co_await fetch_foreign(inputs, session.primary().memory().get());
    place_outputs(wanted, inputs, session.primary(), options);
    kernels.clear();
    outputs = co_await run(session, inputs, options,
                           request["checkpoint"].exists() ? &checkpoint : nullptr,
                           request["arrayFor"].exists() ? &landing : nullptr);
  };
  co_await survived(request, session, inputs, request["mayRepeat"].flag(), work);

  outputs.resize(options.outputs.size());
  std::vector<std::string> in_place;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto target = options.output_tensors.find(options.outputs[i]);
    if (target != options.output_tensors.end() && lies_in(outputs[i], target->second)) {
      in_place.push_back(target->first);
      outputs[i] = {};
    }
    if (!options.output_devices.contains(options.outputs[i])) continue;
    leave_on_device(options.outputs[i], outputs[i], *session.primary().queue());
  }
  const auto pack_output = [&](const AnyValue& output) {
    return pack_tensor_or_map(output, session.model(), options.outputs[&output - outputs.data()]);
  };
  co_return Value::record({{"outputs", Value::array(outputs, pack_output)},
                           {"inPlace", Value::array(in_place)},
                           {"kernels", Value::array(kernels, report_kernel)}});
}

SANDERLING_EXPORT(loadSession, const Value& request) {
  auto session = std::make_unique<SessionCore>(options_of(request));
  co_await session->load(source_of(request["source"]), {opener_of(request)});
  co_return report_loaded(std::move(session));
}

SANDERLING_EXPORT(chooseProvider, const Value& request) {
  auto& session = object_at<SessionCore>(request["session"]);
  std::optional<size_t> moves_from;
  if (const Value place = request["movesFrom"]; place.exists()) moves_from = place.integer();
  std::vector<std::string> names;
  for (const Value& name : request["names"].items()) names.push_back(name.string());
  HostDevices devices(request);
  const std::vector<PassedOver> passed_over =
      co_await choose_provider(session.demand(moves_from), names, devices, session.context().log);
  session.place = passed_over.size();
  co_return Value::array(passed_over, report_passed_over);
}

SANDERLING_EXPORT(startOnCpu, const Value& session) {
  object_at<SessionCore>(session).start(nullptr);
  co_return Value();
}

SANDERLING_EXPORT(prepareSession, const Value& request) {
  auto& session = object_at<SessionCore>(request["session"]);
  const std::function<Task<>()> work = [&]() -> Task<> {
    co_await session.prepare();
    // A browser tells of a failure only to those who wait.
    if (Queue* queue = session.primary().queue()) co_await queue->finish({});
  };
  Feeds none;
  co_await survived(request, session, none, true, work);
  co_return Value();
}

SANDERLING_EXPORT(runSession, const Value& request) {
  return serve_run(request, [](SessionCore& session, const Feeds& inputs, const RunOptions& options,
                               const Checkpoint* pause, const Landing* landing) {
    return session.run(inputs, options, pause, landing);
  });
}

SANDERLING_EXPORT(sessionSteps, const Value& session) {
  co_return Value::array(object_at<SessionCore>(session).steps(), report_step);
}

SANDERLING_EXPORT(sessionStatistics, const Value& session) {
  co_return report_statistics(object_at<SessionCore>(session).statistics());
}

SANDERLING_EXPORT(deleteSession, const Value& session) {
  delete &object_at<SessionCore>(session);
  co_return Value();
}

SANDERLING_EXPORT(loadAdapter, const Value& file) {
  const Tensor bytes = bytes_of(file["bytes"]);
  co_return address_of(std::make_unique<LoraAdapter>(bytes.bytes(), file["name"].string()));
}

SANDERLING_EXPORT(deleteAdapter, const Value& adapter) {
  delete &object_at<LoraAdapter>(adapter);
  co_return Value();
}

}  // namespace sanderling::js
