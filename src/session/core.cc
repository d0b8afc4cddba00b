#include "session/core.h"

#include <algorithm>

#include "base/denormals.h"
#include "providers/cpu/provider.h"

namespace sanderling {
namespace {

/// ONNX Runtime's entries that bear on results or safety and that we do not have.
constexpr struct {
  const char* key;
  std::string_view harmless;  // the value that asks for what we do anyway
  const char* reason;
} kRefusedConfig[] = {
    {"session.model_external_initializers_file_folder_path", "",
     "external data is read only from the model's folder"},
    {"session.gqa_value_layout", "BNSH", "caches keep the layout that the model gives them"},
    {"session.strict_shape_type_inference", "0",
     "the shapes that a model declares are not checked"},
    {"session.function_expansion_byte_limit", "", "the limits on a model are fixed"},
    {"session.function_expansion_node_limit", "", "the limits on a model are fixed"},
};

/// Workspaces that are kept only in case may take this part of a memory limit.
constexpr uint64_t kLimitPerWarmByte = 8;

}  // namespace

SessionCore::SessionCore(SessionOptions options)
    : options_(std::move(options)),
      cpu_fallback_(!is_set("session.disable_cpu_ep_fallback")),
      compute_in_f32_(is_set("session.compute_in_float32")),
      flush_denormals_(is_set("session.set_denormal_as_zero")),
      constants_(cpu::make_evaluator()),
      context_{&constants_,
               {options_.log_level, options_.on_log},
               options_.threads,
               &statistics_,
               options_.optimize,
               is_set("session.use_deterministic_compute") || options_.deterministic,
               options_.memory_limit > 0} {
  if (options_.on_log) {
    context_.log.sink = [this](LogLevel level, const std::string& message) {
      const std::lock_guard lock(calling_back_);
      options_.on_log(level, message);
    };
  }
  constexpr int kMaxThreads = 1024;
  if (options_.threads < 0 || options_.threads > kMaxThreads) {
    fail(ErrorCode::InvalidArgument, "the thread count must be from 0 to {}, not {}", kMaxThreads,
         options_.threads);
  }
  for (const auto& [key, harmless, reason] : kRefusedConfig) {
    const auto entry = options_.config.find(key);
    if (entry == options_.config.end() || entry->second == harmless) continue;
    fail(ErrorCode::Unsupported, "the config entry {} is not supported: {}", key, reason);
  }
  if (flush_denormals_ && !Denormals::kCanFlush) {
    fail(ErrorCode::Unsupported, "session.set_denormal_as_zero is not supported on this processor");
  }
}

bool SessionCore::is_set(const char* config_key) const {
  const auto entry = options_.config.find(config_key);
  if (entry == options_.config.end() || entry->second == "0") return false;
  if (entry->second == "1") return true;
  fail(ErrorCode::InvalidArgument, "{} must be '0' or '1', not '{}'", config_key, entry->second);
}

void SessionCore::report_progress(uint64_t done) {
  done = std::min(done, model().weight_bytes);
  if (done <= loaded_bytes_) return;
  const std::lock_guard lock(calling_back_);
  if (done <= loaded_bytes_) return;
  loaded_bytes_ = done;
  if (options_.on_progress) options_.on_progress(done, model().weight_bytes);
}

Runner& SessionCore::add(std::unique_ptr<FrontEnd> model) {
  constants_.on_read = [this](uint64_t bytes) { report_progress(loaded_bytes_ + bytes); };
  return runners_.emplace_back(std::move(model), options_.dimensions);
}

Task<> SessionCore::load(std::shared_ptr<const Source> source, onnx::LoadOptions how) {
  how.extra_outputs = options_.extra_outputs;
  add(co_await onnx::load(std::move(source), constants_, std::move(how)));
}

void SessionCore::start(std::unique_ptr<Provider> accelerator) {
  for (Runner& runner : runners_) runner.stop();
  adapters_.sweep(true);
  accelerator_ = std::move(accelerator);
  cpu_ = cpu::make_provider(context_);
  statistics_.weight_bytes = 0;
  context_.log.write(LogLevel::Info, text("running on {}", primary().device().name));
  EngineOptions how{&primary(), cpu_.get(), options_.optimize, cpu_fallback_, compute_in_f32_};
  if (options_.memory_limit > 0) {
    how.warm_bytes = std::min(how.warm_bytes, options_.memory_limit / kLimitPerWarmByte);
  }
  for (Runner& runner : runners_) runner.start(context_, how);
}

void SessionCore::vacate() {
  for (Runner& runner : runners_) runner.vacate();
  if (accelerator_) accelerator_->vacate();
  cpu_->vacate();
}

Task<> SessionCore::prepare() {
  co_await runners_.front().prepare();
  if (!steps().empty()) report_progress(model().weight_bytes);
}

Task<std::vector<AnyValue>> SessionCore::run(const Feeds& inputs, const RunOptions& options,
                                             const Checkpoint* checkpoint, const Landing* landing) {
  adapters_.sweep();
  Feeds adapted;
  if (!options.adapters.empty()) adapted = inputs;
  for (const LoraAdapter* adapter : options.adapters) {
    co_await adapters_.add_to(adapted, adapter, model(), primary());
  }
  const Feeds& all = options.adapters.empty() ? inputs : adapted;
  std::vector<AnyValue> outputs =
      co_await runners_.front().run(all, options, checkpoint, {}, landing);
  report_progress(model().weight_bytes);
  co_return outputs;
}

}  // namespace sanderling
