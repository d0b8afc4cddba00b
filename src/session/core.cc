#include "session/core.h"

#include <algorithm>

#include "providers/cpu/provider.h"
#include "session/signature.h"

namespace sanderling {

SessionCore::SessionCore(SessionOptions options)
    : options_(std::move(options)),
      cpu_fallback_(!is_set("session.disable_cpu_ep_fallback")),
      compute_in_f32_(is_set("session.compute_in_float32")),
      constants_(cpu::make_evaluator()),
      context_{&constants_, {options_.log_level, options_.on_log}, options_.threads, &statistics_} {
  constexpr int kMaxThreads = 1024;
  if (options_.threads < 0 || options_.threads > kMaxThreads) {
    fail(ErrorCode::InvalidArgument, "the thread count must be from 0 to {}, not {}", kMaxThreads,
         options_.threads);
  }
}

bool SessionCore::is_set(const char* config_key) const {
  const auto entry = options_.config.find(config_key);
  if (entry == options_.config.end() || entry->second == "0") return false;
  if (entry->second == "1") return true;
  fail(ErrorCode::InvalidArgument, "{} must be '0' or '1', not '{}'", config_key, entry->second);
}

void SessionCore::report_progress(uint64_t done) {
  done = std::min(done, info_.weight_bytes);
  if (done <= loaded_bytes_) return;
  loaded_bytes_ = done;
  if (options_.on_progress) options_.on_progress(done, info_.weight_bytes);
}

Task<> SessionCore::load(std::shared_ptr<const Source> source, FileOpener open_external) {
  const onnx::LoadOptions how{std::move(open_external), options_.extra_outputs};
  model_ = co_await onnx::load(std::move(source), constants_, how);
  info_ = with_dimensions(model_->info(), options_.dimensions);
  for (const ValueInfo& output : info_.outputs)
    output_indices_.emplace(output.name, &output - info_.outputs.data());
  constants_.on_read = [this](uint64_t bytes) { report_progress(loaded_bytes_ + bytes); };
}

// A trip to the GPU takes as long as the CPU needs for a small model. Weights are a measure of the
// work, and on images each is used thousands of times.
bool SessionCore::wants_gpu() const {
  const bool takes_images = std::ranges::any_of(info_.inputs, [](const ValueInfo& input) {
    const auto is_long = [](const Axis& axis) { return axis.size.value_or(INT64_MAX) >= 96; };
    return input.shape && input.shape->size() >= 4 && std::ranges::any_of(*input.shape, is_long);
  });
  return info_.weight_bytes >= (takes_images ? uint64_t{256} << 10 : uint64_t{8} << 20);
}

void SessionCore::start(std::unique_ptr<Provider> accelerator) {
  engine_.reset();
  accelerator_ = std::move(accelerator);
  cpu_ = cpu::make_provider(context_);
  statistics_.weight_bytes = 0;
  context_.log.write(LogLevel::Info, text("running on {}", primary().device().name));
  engine_ = std::make_unique<Engine>(
      *model_, context_,
      EngineOptions{&primary(), cpu_.get(), options_.optimize, cpu_fallback_, compute_in_f32_});
}

std::vector<Register> SessionCore::registers_for(
    const std::map<std::string, AnyValue>& inputs) const {
  std::vector<Register> registers = model_->registers();
  load_inputs(info_, inputs, registers);
  return registers;
}

size_t SessionCore::output_index(const std::string& name) const {
  const auto found = output_indices_.find(name);
  if (found == output_indices_.end()) refuse_output(info_, name);
  return found->second;
}

Task<> SessionCore::prepare() {
  const auto placeholders = placeholder_inputs(info_);
  if (!placeholders) co_return;
  try {
    co_await engine_->prepare(registers_for(*placeholders));
  } catch (const Error& error) {
    // The caller has passed nothing yet, so what does not fit is the model.
    if (error.code() != ErrorCode::InvalidArgument) throw;
    throw Error(ErrorCode::InvalidModel, error.what());
  }
  if (!steps().empty()) report_progress(info_.weight_bytes);
}

Task<std::vector<AnyValue>> SessionCore::run(const std::map<std::string, AnyValue>& inputs,
                                             const RunOptions& options,
                                             const Checkpoint* checkpoint) {
  std::vector<size_t> wanted;
  for (const std::string& name : options.outputs) wanted.push_back(output_index(name));
  // An output that nobody asked for is not read back.
  RunRequest request{registers_for(inputs),
                     std::vector<bool>(info_.outputs.size(), !wanted.empty()), checkpoint,
                     options.profile};
  for (const size_t index : wanted) request.stays_on_device[index] = false;
  for (const auto& [name, device] : options.output_devices) {
    const size_t index = output_index(name);
    if (device.kind != DeviceKind::Cpu) request.stays_on_device[index] = true;
  }

  std::vector<AnyValue> outputs = co_await engine_->run(std::move(request));
  report_progress(info_.weight_bytes);
  if (wanted.empty()) co_return outputs;
  std::vector<AnyValue> chosen;
  chosen.reserve(wanted.size());
  for (const size_t index : wanted) chosen.push_back(outputs[index]);
  co_return chosen;
}

}  // namespace sanderling
