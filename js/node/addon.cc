// The functions that js/src/native/addon.ts declares. Those that may wait work on Node's pool of
// threads, and give a promise.
#include <algorithm>
#include <utility>

#include "js/node/tensors.h"
#include "js/wasm/reports.h"
#include "sanderling/session.h"

namespace sanderling::js {
namespace {

/// JavaScript holds one of these for each C++ object. Work in progress holds the object itself.
template <class T>
Value hold(std::shared_ptr<T> object) {
  using Held = std::shared_ptr<T>;
  auto held = std::make_unique<Held>(std::move(object));
  const napi_finalize drop = [](napi_env, void* held, void*) { delete static_cast<Held*>(held); };
  napi_value handle = nullptr;
  check(napi_create_external(current_env, held.get(), drop, nullptr, &handle));
  static_cast<void>(held.release());
  return handle;
}

template <class T>
std::shared_ptr<T>& held(const Value& handle) {
  void* address = nullptr;
  check(napi_get_value_external(current_env, handle.handle(), &address));
  auto& object = *static_cast<std::shared_ptr<T>*>(address);
  if (!object) throw Error(ErrorCode::InvalidArgument, "it has been released");
  return object;
}

/// Null if Node cannot make one, as while it shuts down.
napi_value error_of(const std::exception_ptr& thrown) noexcept {
  const auto make = [](ErrorCode code, const char* message) {
    napi_value name = nullptr, text = nullptr, error = nullptr;
    napi_get_and_clear_last_exception(current_env, &error);
    napi_create_string_utf8(current_env, name_of(code), NAPI_AUTO_LENGTH, &name);
    napi_create_string_utf8(current_env, message, NAPI_AUTO_LENGTH, &text);
    return napi_create_error(current_env, name, text, &error) == napi_ok ? error : nullptr;
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    return make(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return make(ErrorCode::OutOfMemory, "the process is out of memory");
  } catch (const std::exception& error) {
    return make(ErrorCode::Internal, error.what());
  }
}

/// Gives the result, back on the caller's thread.
using Report = std::function<Value()>;

struct Job {
  std::function<Report()> work;
  Report report;
  std::exception_ptr error;
  napi_async_work handle = nullptr;
  napi_deferred outcome = nullptr;

  static void execute(napi_env, void* data) {
    auto& job = *static_cast<Job*>(data);
    try {
      job.report = std::exchange(job.work, nullptr)();
    } catch (const std::exception&) {
      job.error = std::current_exception();
    }
  }

  static void complete(napi_env env, napi_status, void* data) {
    const std::unique_ptr<Job> job(static_cast<Job*>(data));
    current_env = env;
    napi_delete_async_work(env, job->handle);
    try {
      if (job->error) std::rethrow_exception(job->error);
      napi_resolve_deferred(env, job->outcome, job->report().handle());
    } catch (const std::exception&) {
      napi_value error = error_of(std::current_exception());
      if (error) napi_reject_deferred(env, job->outcome, error);
    }
  }
};

Value later(std::function<Report()> work) {
  auto job = std::make_unique<Job>(std::move(work));
  napi_value promise = nullptr;
  check(napi_create_promise(current_env, &job->outcome, &promise));
  check(napi_create_async_work(current_env, nullptr, Value("sanderling").handle(), Job::execute,
                               Job::complete, job.get(), &job->handle));
  check(napi_queue_async_work(current_env, job->handle));
  static_cast<void>(job.release());
  return promise;
}

std::map<std::string, std::string> settings_of(const Value& entries) {
  std::map<std::string, std::string> settings;
  for (const Value& entry : entries.items())
    settings[entry["key"].string()] = entry["value"].string();
  return settings;
}

Tensor copy_of_bytes(const Value& array) {
  return Tensor::copy_of(DType::U8, {std::ssize(array.bytes())}, array.bytes());
}

SessionOptions options_of(const Value& request) {
  SessionOptions options{.threads = static_cast<int>(request["threads"].integer()),
                         .optimize = request["optimize"].flag(),
                         .deterministic = request["deterministic"].flag(),
                         .config = settings_of(request["config"]),
                         .log_level = static_cast<LogLevel>(request["logLevel"].integer())};
  for (const Value& backend : request["backends"].items()) {
    options.providers.push_back({backend["name"].string(), settings_of(backend["options"])});
  }
  for (const Value& entry : request["dimensions"].items()) {
    options.dimensions[entry["key"].string()] = entry["value"].integer();
  }
  std::map<const std::byte*, Tensor> copies;  // as a file may have several names
  for (const Value& entry : request["files"].items()) {
    Tensor& copy = copies[entry["value"].bytes().data()];
    if (!copy) copy = copy_of_bytes(entry["value"]);
    options.external_files[entry["key"].string()] = copy;
  }
  return options;
}

Value open(const Value& request) {
  const Value path = request["path"];
  const auto bytes =
      path.exists() ? nullptr : std::make_shared<Tensor>(copy_of_bytes(request["bytes"]));
  return later([options = options_of(request), bytes, path = bytes ? "" : path.string()] {
    auto session = bytes ? std::make_shared<Session>(bytes->bytes(), options, bytes)
                         : std::make_shared<Session>(std::filesystem::path(path), options);
    return [session] {
      const ModelInfo& model = session->model();
      return Value::record({{"session", hold(session)},
                            {"inputs", Value::array(model.inputs, report_value)},
                            {"outputs", Value::array(model.outputs, report_value)},
                            {"weightBytes", model.weight_bytes},
                            {"backend", name_of(session->device().device.kind)},
                            {"device", session->device().name}});
    };
  });
}

using Flag = std::atomic<bool>;

struct Run {
  std::shared_ptr<Session> session;
  std::map<std::string, AnyValue> inputs;
  std::vector<LoraAdapter> adapters;
  std::shared_ptr<Flag> cancel;
  RunOptions options;
  std::vector<AnyValue> outputs;
  std::vector<bool> are_maps;
  std::vector<KernelTime> kernels;
};

Value run(const Value& request) {
  const auto run = std::make_shared<Run>(held<Session>(request["session"]));
  for (const Value& input : request["inputs"].items()) {
    run->inputs[input["name"].string()] = unpack(input["tensor"]);
  }
  const std::vector<ValueInfo>& declared = run->session->model().outputs;
  for (const Value& output : request["outputs"].items()) {
    const std::string& name = run->options.outputs.emplace_back(output.string());
    const auto found = std::ranges::find(declared, name, &ValueInfo::name);
    run->are_maps.push_back(found != declared.end() && found->is_map());
  }
  for (const Value& adapter : request["adapters"].items()) {
    run->adapters.push_back(*held<LoraAdapter>(adapter));
  }
  for (const LoraAdapter& adapter : run->adapters) run->options.adapters.push_back(&adapter);
  if (request["cancel"].exists()) run->cancel = held<Flag>(request["cancel"]);
  run->options.cancel = run->cancel.get();
  if (request["profile"].flag()) run->options.profile = &run->kernels;

  return later([run] {
    run->outputs = std::exchange(run->session, nullptr)->run_any(run->inputs, run->options);
    run->inputs.clear();
    return [run] {
      const auto pack_output = [&](const AnyValue& output) {
        return pack(output, run->are_maps[&output - run->outputs.data()]);
      };
      return Value::record({{"outputs", Value::array(run->outputs, pack_output)},
                            {"kernels", Value::array(run->kernels, report_kernel)}});
    };
  });
}

Value release(const Value& session) {
  return later(
      [object = std::exchange(held<Session>(session), nullptr)] { return [] { return Value(); }; });
}

Value steps(const Value& session) {
  return Value::array(held<Session>(session)->steps(), report_step);
}
Value statistics(const Value& session) {
  return report_statistics(held<Session>(session)->statistics());
}

Value load_adapter(const Value& file) {
  return hold(std::make_shared<LoraAdapter>(file["bytes"].bytes(), file["name"].string()));
}

Value release_adapter(const Value& adapter) {
  held<LoraAdapter>(adapter).reset();
  return {};
}

Value make_flag(const Value&) { return hold(std::make_shared<Flag>(false)); }

Value raise_flag(const Value& flag) {
  *held<Flag>(flag) = true;
  return {};
}

template <Value (*serve)(const Value&)>
Value function() {
  const napi_callback call = [](napi_env env, napi_callback_info info) -> napi_value {
    current_env = env;
    try {
      size_t count = 1;
      napi_value argument = nullptr;
      check(napi_get_cb_info(env, info, &count, &argument, nullptr, nullptr));
      return serve(argument).handle();
    } catch (const std::exception&) {
      if (napi_value error = error_of(std::current_exception())) napi_throw(env, error);
      return nullptr;
    }
  };
  napi_value handle = nullptr;
  check(napi_create_function(current_env, nullptr, 0, call, nullptr, &handle));
  return handle;
}

Value exports() {
  return Value::record({{"version", version()},
                        {"open", function<open>()},
                        {"run", function<run>()},
                        {"release", function<release>()},
                        {"steps", function<steps>()},
                        {"statistics", function<statistics>()},
                        {"loadAdapter", function<load_adapter>()},
                        {"releaseAdapter", function<release_adapter>()},
                        {"makeFlag", function<make_flag>()},
                        {"raiseFlag", function<raise_flag>()}});
}

}  // namespace
}  // namespace sanderling::js

NAPI_MODULE_INIT() {
  sanderling::js::current_env = env;
  try {
    return sanderling::js::exports().handle();
  } catch (const std::exception&) {
    return exports;
  }
}
