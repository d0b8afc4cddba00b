#include "providers/webgpu/provider.h"

#include <algorithm>

#include "gpu/provider.h"
#include "providers/webgpu/executable.h"

namespace sanderling::webgpu {
namespace {

class GpuProvider : public KernelProvider {
 public:
  GpuProvider(const ProviderContext& context, DeviceInfo info, std::shared_ptr<GpuMemory> memory,
              std::vector<std::string> cpu_nodes)
      : KernelProvider(context.deterministic),
        info_(std::move(info)),
        shared_{std::move(memory), context},
        cpu_nodes_(std::move(cpu_nodes)) {}
  ~GpuProvider() override { shared_.memory->leave(shared_.context.statistics); }

  const DeviceInfo& device() const override { return info_; }
  std::shared_ptr<DeviceMemory> memory() const override { return shared_.memory; }
  const Target& target() const override { return shared_.target; }

  std::optional<std::string> declines(const Node& node) const override {
    for (const Origin* origin : node.origins) {
      if (std::ranges::count(cpu_nodes_, origin->name)) return "it is in forceCpuNodeNames";
    }
    return KernelProvider::declines(node);
  }

  std::unique_ptr<Executable> compile(const Region& region) override {
    return make_executable(region, shared_);
  }

 private:
  DeviceInfo info_;
  Shared shared_;
  std::vector<std::string> cpu_nodes_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderContext& context, DeviceInfo info,
                                        std::shared_ptr<GpuMemory> memory, const Options& options) {
  if (options.cache_mode) memory->pool().set_mode(*options.cache_mode);
  return std::make_unique<GpuProvider>(context, std::move(info), std::move(memory),
                                       options.cpu_nodes);
}

}  // namespace sanderling::webgpu
