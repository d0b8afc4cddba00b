#include "session/native/providers.h"

#include <algorithm>

#include "providers/cpu/provider.h"
#include "providers/webgpu/native/devices.h"

namespace sanderling {
namespace {

std::vector<ProviderChoice> default_choices(const SessionCore& session) {
  if (!session.allows_cpu_fallback()) return {{"webgpu"}};
  const auto is_hardware = [](const DeviceInfo& adapter) { return !adapter.software; };
  if (session.wants_gpu() && std::ranges::any_of(webgpu::adapters(), is_hardware)) {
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

std::unique_ptr<Provider> start_accelerator(std::vector<ProviderChoice> choices,
                                            const SessionCore& session) {
  const ProviderContext& context = session.context();
  if (choices.empty()) choices = default_choices(session);
  std::vector<std::string> failures;
  for (const ProviderChoice& choice : choices) {
    std::unique_ptr<Provider> accelerator;
    try {
      if (choice.name == "webgpu" || choice.name == "WebGpuExecutionProvider") {
        accelerator = webgpu::start_provider(context, choice.options);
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
    return accelerator;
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
  if (target.kind == DeviceKind::WebNN)
    fail(ErrorCode::ProviderUnavailable, "only browsers have WebNN");
  const std::shared_ptr<DeviceMemory> memory = webgpu::memory_of(target.index);
  const std::lock_guard turn(memory->turn);
  Tensor copy = to_device(*this, *memory);
  memory->finish({}).get();
  return copy;
}

}  // namespace sanderling
