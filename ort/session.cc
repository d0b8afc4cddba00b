#include "ort/session.h"

#include <thread>

#include "ort/custom_operators.h"
#include "ort/tables.h"

/// Sessions pack weights for their own plans, so this holds nothing.
struct OrtPrepackedWeightsContainer {};

OrtSession::State::~State() {
  if (!trace) return;
  using namespace sanderling::ort;
  api().ReleaseStatus(attempt([&] { trace->finish(); }));
}

namespace sanderling::ort {
namespace {

bool is_set(const Settings& config, const char* key) {
  const auto entry = config.find(key);
  return entry != config.end() && entry->second == "1";
}

/// The caller may free external data once the session is made.
void copy_each(std::map<std::string, Tensor>& tensors) {
  for (auto& [name, tensor] : tensors) {
    if (tensor.dtype() == DType::String) continue;
    tensor = Tensor::copy_of(tensor.dtype(), tensor.shape(), tensor.to({}).bytes());
  }
}

SessionOptions native_options(const OrtEnv& env, const OrtSessionOptions& options) {
  OrtLogger logger = env.logger();
  logger.level = options.log_level.value_or(logger.level);
  if (!options.log_id.empty()) logger.id = options.log_id;
  if (options.log_sink) {
    logger.sink = options.log_sink;
    logger.sink_state = options.log_sink_state;
  }

  SessionOptions native = options.native;
  native.providers = providers_for(options);
  native.log_level = static_cast<LogLevel>(logger.level);
  native.on_log = [logger](LogLevel level, Text message) {
    logger.write(static_cast<OrtLoggingLevel>(level), message.c_str());
  };
  native.custom_operators = custom_operators_of(options, logger);
  if (!options.has_own_threads) {
    native.threads = env.threading.threads;
    if (env.threading.flushes_denormals) native.config["session.set_denormal_as_zero"] = "1";
  }
  copy_each(native.external_initializers);
  if (!is_set(native.config, "session.use_external_initializer_file_buffers_directly")) {
    copy_each(native.external_files);
  }
  return native;
}

template <class Model>
OrtSession* open(const Model& model, const OrtEnv& env, const OrtSessionOptions* options) {
  OrtSession session;
  session->native = Session(model, native_options(env, options ? *options : OrtSessionOptions()));
  for (const ValueInfo& output : session->native.model().outputs) {
    session->outputs.emplace(output.name, &output);
  }
  if (options && options->profile_prefix) session->trace.emplace(*options->profile_prefix);
  return new OrtSession(session);
}

/// Adds the run to the session's trace, and writes a trace of its own if its options ask for one.
std::vector<AnyValue> run_traced(const OrtSession& session, const OrtRunOptions* options,
                                 const Inputs& inputs, RunOptions& native) {
  const bool has_own_trace = options && options->profile_prefix;
  if (!has_own_trace && !(session->trace && session->trace->is_open())) {
    return session->native.run_any(inputs, native);
  }
  Trace own(has_own_trace ? *options->profile_prefix : "");
  std::vector<KernelTime> kernels;
  native.profile = &kernels;
  std::vector<AnyValue> results = session->native.run_any(inputs, native);
  if (session->trace) session->trace->add_run(own.start(), kernels);
  if (has_own_trace) {
    own.add_run(own.start(), kernels);
    own.finish();
  }
  return results;
}

/// The arguments of Run and RunAsync.
struct Request {
  Request(const char* const* input_names, const OrtValue* const* values, size_t input_count,
          const char* const* output_names, std::span<OrtValue*> slots)
      : slots(slots) {
    for (size_t i = 0; i < input_count; ++i) {
      const char* name = given(given(input_names)[i]);
      require(given(values)[i], "the value of input '{}' is null", name);
      inputs.insert_or_assign(name, native_of(*values[i]));
    }
    outputs.reserve(slots.size());
    for (const OrtValue* slot : slots) {
      outputs.push_back(
          {given(*given(output_names++)), slot ? std::optional(*slot) : std::nullopt});
    }
  }

  void serve(const OrtSession& session, const OrtRunOptions* options) const {
    std::vector<OrtValue> results = run(session, options, inputs, outputs, false);
    for (size_t i = 0; i < slots.size(); ++i) {
      if (!slots[i]) slots[i] = new OrtValue(std::move(results[i]));
    }
  }

  Inputs inputs;
  std::vector<Output> outputs;
  std::span<OrtValue*> slots;
};

void run_later(const OrtSession& session, const OrtRunOptions* options, Request request,
               RunAsyncCallbackFn callback, void* user_data) {
  struct Job {
    OrtSession session;
    OrtRunOptions options;
    Request request;
  };
  auto job =
      std::make_unique<Job>(session, options ? *options : OrtRunOptions(), std::move(request));
  std::thread([job = std::move(job), callback, user_data]() mutable {
    const std::span slots = job->request.slots;
    OrtStatus* status = attempt([&] { job->request.serve(job->session, &job->options); });
    // The caller may release anything once it is called back.
    job.reset();
    callback(user_data, slots.data(), status ? 0 : slots.size(), status);
  }).detach();
}

void add_openers(OrtApi& api) {
  using Options = const OrtSessionOptions*;
  using Weights = OrtPrepackedWeightsContainer;
  static constexpr auto bytes_of = [](const void* model, size_t size) {
    return given(static_cast<const std::byte*>(model), size);
  };
  api.CreateSession = Guarded([](const OrtEnv& env, Path path, Options options, OrtSession*& out) {
    out = open(path, env, options);
  });
  api.CreateSessionFromArray =
      Guarded([](const OrtEnv& env, const void* model, size_t size, Options options,
                 OrtSession*& out) { out = open(bytes_of(model, size), env, options); });
  api.CreateSessionWithPrepackedWeightsContainer =
      Guarded([](const OrtEnv& env, Path path, Options options, Weights*, OrtSession*& out) {
        out = open(path, env, options);
      });
  api.CreateSessionFromArrayWithPrepackedWeightsContainer =
      Guarded([](const OrtEnv& env, const void* model, size_t size, Options options, Weights*,
                 OrtSession*& out) { out = open(bytes_of(model, size), env, options); });
  api.ReleaseSession = kDelete;
  api.CreatePrepackedWeightsContainer = Guarded([](Weights*& out) { out = new Weights; });
  api.ReleasePrepackedWeightsContainer = kDelete;
}

}  // namespace

OrtSession* open_session(std::span<const std::byte> model, const OrtEnv& env,
                         const OrtSessionOptions* options) {
  return open(model, env, options);
}

std::vector<OrtValue> run(const OrtSession& session, const OrtRunOptions* options,
                          const Inputs& inputs, std::span<const Output> outputs, bool bound) {
  require(!outputs.empty(), "no output is asked for");
  RunOptions native;
  native.outputs.reserve(outputs.size());
  for (const auto& [name, target, device] : outputs) {
    native.outputs.push_back(name);
    if (target && is_plain_tensor(*target)) {
      native.output_tensors[name] = (*target)->elements->settled();
    } else if (device != Device()) {
      native.output_devices[name] = device;
    }
  }
  if (options) {
    native.cancel = options->terminate.get();
    native.wait = !bound || !is_set(options->config, "disable_synchronize_execution_providers");
    for (const LoraAdapter& adapter : options->adapters) native.adapters.push_back(&adapter);
  }

  std::vector<AnyValue> results = run_traced(session, options, inputs, native);
  std::vector<OrtValue> values;
  values.reserve(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, target, device] = outputs[i];
    if (target && is_plain_tensor(*target)) {
      values.push_back(*target);
      continue;
    }
    OrtValue result = value_of(std::move(results[i]), *session->outputs.find(name)->second);
    if (target) assign(*target, result);
    values.push_back(target ? *target : std::move(result));
  }
  return values;
}

void add_sessions(OrtApi& api) {
  using Names = const char* const*;
  add_openers(api);
  api.Run = Guarded([](const OrtSession& session, const OrtRunOptions* options, Names input_names,
                       const OrtValue* const* inputs, size_t input_count, Names output_names,
                       size_t output_count, OrtValue** outputs) {
    Request(input_names, inputs, input_count, output_names, given(outputs, output_count))
        .serve(session, options);
  });
  api.RunAsync = Guarded([](const OrtSession& session, const OrtRunOptions* options,
                            Names input_names, const OrtValue* const* inputs, size_t input_count,
                            Names output_names, size_t output_count, OrtValue** outputs,
                            RunAsyncCallbackFn callback, void* user_data) {
    Request request(input_names, inputs, input_count, output_names, given(outputs, output_count));
    run_later(session, options, std::move(request), given(callback), user_data);
  });
  api.SessionEndProfiling =
      Guarded([](const OrtSession& session, OrtAllocator& allocator, char*& out) {
        out = copy_of(session->trace ? session->trace->finish() : "", allocator);
      });
  api.SessionGetProfilingStartTimeNs = Guarded([](const OrtSession& session, uint64_t& out) {
    const auto start = session->trace ? session->trace->start() : Trace::Clock::time_point();
    out = std::chrono::nanoseconds(start.time_since_epoch()).count();
  });
  api.SetEpDynamicOptions = kNoEffect;
  api.SessionReleaseCapturedGraph = kNoEffect;
}

}  // namespace sanderling::ort
