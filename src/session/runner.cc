#include "session/runner.h"

#include <algorithm>

#include "base/prefix.h"
#include "session/signature.h"

namespace sanderling {
namespace {

Tensor checked_target(const std::string& name, const Tensor& target, const RunOptions& options) {
  const auto refuse_if = [&](bool is_wrong, const char* reason) {
    if (is_wrong) fail(ErrorCode::InvalidArgument, "the tensor for output '{}' {}", name, reason);
  };
  refuse_if(!target, "is default-constructed or moved from");
  refuse_if(target.dtype() == DType::String, "holds strings, which cannot be overwritten");
  refuse_if(!options.outputs.empty() && !std::ranges::count(options.outputs, name),
            "has no use: that output was not asked for");
  const Buffer& buffer = *TensorAccess::buffer(target);
  refuse_if(buffer.prefix && buffer.memory, "is a cache that can grow, and cannot be overwritten");
  return dense(target);
}

}  // namespace

Runner::Runner(std::unique_ptr<FrontEnd> model, const std::map<std::string, int64_t>& dimensions)
    : model_(std::move(model)), info_(with_dimensions(model_->info(), dimensions)) {
  for (const ValueInfo& output : info_.outputs)
    output_indices_.emplace(output.name, &output - info_.outputs.data());
}

void Runner::start(const ProviderContext& context, const EngineOptions& options) {
  engine_ = std::make_unique<Engine>(*model_, context, options);
}

std::vector<Register> Runner::registers_for(const Feeds& inputs,
                                            std::span<const Register> state) const {
  std::vector<Register> registers = model_->registers();
  load_inputs(info_, inputs, registers);
  std::ranges::copy(state, registers.begin() + std::ssize(info_.inputs));
  return registers;
}

size_t Runner::output_index(const std::string& name) const {
  const auto found = output_indices_.find(name);
  if (found == output_indices_.end()) refuse_output(info_, name);
  return found->second;
}

bool Runner::read_only_on_device(const std::string& name) const {
  const auto input = std::ranges::find(info_.inputs, name, &ValueInfo::name);
  return input != info_.inputs.end() &&
         engine_->read_only_on_device(static_cast<int>(input - info_.inputs.begin()));
}

Task<> Runner::prepare(std::span<const Register> state) {
  const auto placeholders = placeholder_inputs(info_);
  if (!placeholders) co_return;
  try {
    co_await engine_->prepare(registers_for(*placeholders, state));
  } catch (const Error& error) {
    // The caller has passed nothing yet, so what does not fit is the model.
    if (error.code() != ErrorCode::InvalidArgument) throw;
    throw Error(ErrorCode::InvalidModel, error.what());
  }
}

Task<std::vector<AnyValue>> Runner::run(const Feeds& inputs, const RunOptions& options,
                                        const Checkpoint* checkpoint,
                                        std::span<const Register> state, const Landing* landing) {
  std::vector<size_t> wanted;
  for (const std::string& name : options.outputs) wanted.push_back(output_index(name));
  // An output that nobody asked for is not read back.
  RunRequest request{registers_for(inputs, state),
                     std::vector<bool>(info_.outputs.size(), !wanted.empty()), checkpoint,
                     options.profile};
  request.landing = landing;
  // State is replaced only by a run that is known to have succeeded.
  request.waits = options.wait || !state.empty();
  request.stays_on_device.resize(model_->output_registers().size(), true);
  for (const size_t index : wanted) request.stays_on_device[index] = false;
  for (const auto& [name, device] : options.output_devices) {
    const size_t index = output_index(name);
    if (device.kind != DeviceKind::Cpu) request.stays_on_device[index] = true;
  }
  for (const auto& [name, target] : options.output_tensors) {
    const size_t index = output_index(name);
    request.targets.resize(request.stays_on_device.size());
    request.targets[index] = checked_target(name, target, options);
    request.stays_on_device[index] = target.device().kind != DeviceKind::Cpu;
  }

  std::vector<AnyValue> outputs = co_await engine_->run(std::move(request));
  if (wanted.empty()) co_return outputs;
  std::vector<AnyValue> chosen;
  chosen.reserve(wanted.size());
  for (const size_t index : wanted) chosen.push_back(outputs[index]);
  chosen.insert(chosen.end(), outputs.begin() + std::ssize(info_.outputs), outputs.end());
  co_return chosen;
}

}  // namespace sanderling
