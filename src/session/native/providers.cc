#include "session/native/providers.h"

#include <algorithm>
#include <future>

#include "base/fork.h"
#include "providers/cpu/provider.h"
#include "providers/cuda/provider.h"
#include "providers/webgpu/native/devices.h"

namespace sanderling {
namespace {

class NativeDevices final : public Devices {
 public:
  NativeDevices(std::span<const ProviderChoice> choices, const SessionCore& session)
      : choices_(choices), session_(session) {}

  std::vector<Offer> offers() const override {
    return {{DeviceKind::WebGpu, "WebGpuExecutionProvider"},
            {DeviceKind::Cuda, "CUDAExecutionProvider"},
            {DeviceKind::Cpu, "CPUExecutionProvider"}};
  }

  Task<DeviceInfo> find(DeviceKind kind) override {
    std::vector<DeviceInfo> found;
    // NVIDIA's drivers for the two share much.
    if (!is_inherited(DeviceKind::Cuda)) {
      found = kind == DeviceKind::Cuda ? cuda::devices() : webgpu::adapters();
    }
    if (found.empty()) fail(ErrorCode::ProviderUnavailable, "there is no device for it");
    co_return *std::ranges::min_element(found, {}, &DeviceInfo::software);
  }

  Task<> open(DeviceKind kind, std::optional<size_t> entry) override {
    opened = entry == 0 && early_.valid() ? early_.get() : start(kind, entry);
    co_return;
  }

  /// If it is WebGPU, whose device must be checked.
  void open_first_choice_early() {
    const Offer webgpu = offers()[0];
    if (choices_.empty()) return;
    if (choices_[0].name != name_of(webgpu.kind) && choices_[0].name != webgpu.alias) return;
    early_ = std::async(std::launch::async, [this] { return start(DeviceKind::WebGpu, 0); });
  }

  std::unique_ptr<Provider> opened;

 private:
  std::unique_ptr<Provider> start(DeviceKind kind, std::optional<size_t> entry) const {
    const ProviderContext& context = session_.context();
    return kind == DeviceKind::Cuda
               ? cuda::start_provider(context, options(entry, "ep.cudaexecutionprovider."))
               : webgpu::start_provider(context, options(entry, "ep.webgpuexecutionprovider."));
  }

  /// ONNX Runtime also takes a provider's options as config entries, under a prefix.
  std::map<std::string, std::string> options(std::optional<size_t> entry,
                                             std::string_view prefix) const {
    std::map<std::string, std::string> options;
    if (entry) options = choices_[*entry].options;
    for (const auto& [key, value] : session_.config()) {
      if (key.starts_with(prefix)) options.emplace(key.substr(prefix.size()), value);
    }
    return options;
  }

  std::span<const ProviderChoice> choices_;
  const SessionCore& session_;
  std::future<std::unique_ptr<Provider>> early_;
};

}  // namespace

const char* version() { return SANDERLING_VERSION; }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all = webgpu::adapters();
  all.insert(all.begin(), cpu::device_info());
  for (DeviceInfo& gpu : cuda::devices()) all.push_back(std::move(gpu));
  return all;
}

std::map<std::string, std::string> check_device(const DeviceInfo& device) {
  if (device.device.kind != DeviceKind::WebGpu) return {};
  for (const DeviceInfo& adapter : webgpu::adapters()) {
    if (adapter.device == device.device) return webgpu::check_adapter(adapter);
  }
  fail(ErrorCode::InvalidArgument, "there is no WebGPU adapter {}", device.device.index);
}

ProviderChoice in_our_terms(ProviderChoice choice, std::string_view systems_own, const Log& log) {
  if (systems_own.empty() || choice.name != systems_own) return choice;
  log.write(LogLevel::Warning, text("WebGPU takes the place of {}", choice.name));
  ProviderChoice ours{name_of(DeviceKind::WebGpu)};
  if (const auto id = choice.options.find("device_id"); id != choice.options.end()) {
    ours.options["adapter"] = id->second;
  }
  return ours;
}

void start_provider(SessionCore& session, std::span<const ProviderChoice> choices,
                    std::optional<size_t> moves_from, const std::function<Task<>()>& load) {
  std::vector<std::string> names;
  for (const ProviderChoice& choice : choices) names.push_back(choice.name);
  NativeDevices devices(choices, session);
  if (load) {
    devices.open_first_choice_early();
    load().get();
  }
  session.place = choose_provider(session.demand(moves_from), names, devices, session.context().log)
                      .get()
                      .size();
  session.start(std::move(devices.opened));
}

}  // namespace sanderling
