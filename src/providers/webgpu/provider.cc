#include "providers/webgpu/provider.h"

#include <algorithm>

#include "providers/webgpu/executable.h"
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {
namespace {

class GpuProvider : public KernelProvider {
 public:
  GpuProvider(const ProviderContext& session, DeviceInfo info,
              const std::shared_ptr<GpuMemory>& memory, const Options& options)
      : KernelProvider(session, std::move(info), memory),
        device_(*memory),
        cpu_nodes_(options.cpu_nodes) {
    target_.only_drafts = options.only_drafts;
  }
  ~GpuProvider() override { device_.pool().clear(); }

  const Target& target() const override { return target_; }

  std::optional<std::string> declines(const Node& node) const override {
    for (const Origin* origin : node.origins) {
      if (std::ranges::count(cpu_nodes_, origin->name)) return "it is in forceCpuNodeNames";
    }
    return KernelProvider::declines(node);
  }

 private:
  std::unique_ptr<Executable> make_executable(Catalogue& catalogue) override {
    return webgpu::make_executable(*this, catalogue);
  }

  GpuMemory& device_;
  Target target_ = target_for(device_.gpu().capabilities, context.optimize);
  std::vector<std::string> cpu_nodes_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderContext& context, DeviceInfo info,
                                        const std::shared_ptr<GpuMemory>& memory,
                                        const Options& options) {
  if (options.cache_mode) memory->pool().set_mode(*options.cache_mode);
  return std::make_unique<GpuProvider>(context, std::move(info), memory, options);
}

}  // namespace sanderling::webgpu
