#include "session/providers.h"

#include <algorithm>

#include "providers/cpu/provider.h"
#include "providers/webgpu/provider.h"

namespace sanderling {
namespace {

/// A trip to the GPU takes as long as the CPU needs for a small model. Weights are a measure of the
/// work, and on images each is used thousands of times.
bool gains_from_gpu(const ModelInfo& model) {
  const bool takes_images = std::ranges::any_of(model.inputs, [](const ValueInfo& input) {
    const auto is_long = [](const Axis& axis) { return axis.size.value_or(INT64_MAX) >= 96; };
    return input.shape && input.shape->size() >= 4 && std::ranges::any_of(*input.shape, is_long);
  });
  return model.weight_bytes >= (takes_images ? uint64_t{256} << 10 : uint64_t{8} << 20);
}

std::vector<ProviderChoice> default_choices(const ModelInfo& model, bool cpu_fallback) {
  if (!cpu_fallback) return {{"webgpu"}};
  const auto is_hardware = [](const DeviceInfo& adapter) { return !adapter.software; };
  if (gains_from_gpu(model) && std::ranges::any_of(webgpu::adapters(), is_hardware)) {
    return {{"webgpu"}, {"cpu"}};
  }
  return {{"cpu"}};
}

}  // namespace

const char* version() { return SANDERLING_VERSION; }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all = webgpu::adapters();
  all.insert(all.begin(), cpu::device_info());
  return all;
}

Task<Providers> start_providers(std::vector<ProviderChoice> choices, const ModelInfo& model,
                                bool cpu_fallback, const ProviderContext& context) {
  if (choices.empty()) choices = default_choices(model, cpu_fallback);
  std::vector<std::string> failures;
  for (const ProviderChoice& choice : choices) {
    Providers providers;
    try {
      if (choice.name == "webgpu" || choice.name == "WebGpuExecutionProvider") {
        providers.accelerator = co_await webgpu::make_provider(context, choice.options);
      } else if (choice.name != "cpu" && choice.name != "CPUExecutionProvider") {
        fail(ErrorCode::ProviderUnavailable, "the providers in this build are webgpu and cpu");
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::InvalidArgument) throw;
      failures.push_back(text("provider '{}' cannot start: {}", choice.name, error.what()));
      continue;
    }
    for (const std::string& failure : failures) {
      context.log.write(LogLevel::Warning, text("{}; using '{}'", failure, choice.name));
    }
    providers.cpu = cpu::make_provider(context);
    co_return providers;
  }
  std::string list;
  for (const std::string& failure : failures) list += "\n  " + failure;
  fail(ErrorCode::ProviderUnavailable, "no provider is left:{}", list);
}

Tensor Tensor::to(Device target) const {
  if (!buffer_) fail(ErrorCode::InvalidArgument, "the tensor is default-constructed or moved from");
  if (device() == target) return *this;
  if (buffer_->memory) {
    std::unique_lock turn(buffer_->memory->turn);
    const Tensor on_host = to_host(*this).get();
    turn.unlock();
    return on_host.to(target);
  }
  if (target.kind == DeviceKind::Cpu) {
    fail(ErrorCode::InvalidArgument, "there is no CPU with index {}", target.index);
  }
  if (dtype_ == DType::String) fail(ErrorCode::InvalidArgument, "strings stay on the CPU");
  const std::shared_ptr<DeviceMemory> memory = webgpu::memory_of(target.index).get();
  const std::lock_guard turn(memory->turn);
  std::shared_ptr<Buffer> buffer = memory->allocate(bytes().size());
  memory->upload(bytes(), *buffer);
  memory->finish({}).get();
  return TensorAccess::make(dtype_, shape_, std::move(buffer));
}

}  // namespace sanderling
