#include "providers/webgpu/provider.h"

#include <algorithm>

#include "providers/webgpu/executable.h"
#include "providers/webgpu/rates.h"
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {
namespace {

/// Systems reset a GPU that one submission holds for about two seconds.
constexpr int kSubmissionMs = 100;

/// Whether an infinity, from a mask or as the start of a search, decides a result that is finite.
bool counts_on_infinities(const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  const auto* pool = node.as<op::Pool>();
  const bool compares = (reduce && reduce->kind >= op::Reduce::Min) ||
                        (pool && pool->kind == op::Pool::Max) || node.as<op::Softmax>() ||
                        node.as<op::Attention>();
  return compares && is_float(node.operands[0].dtype());
}

class GpuProvider : public KernelProvider {
 public:
  GpuProvider(const ProviderContext& session, DeviceInfo info,
              const std::shared_ptr<GpuMemory>& memory, const Options& options)
      : KernelProvider(session, std::move(info), memory),
        device_(*memory),
        cpu_nodes_(options.cpu_nodes) {
    target_.only_drafts = options.only_drafts;
    if (context.deterministic) guess_rates(target_.gpu);
    target_.gpu.cores = options.cores.value_or(target_.gpu.cores);
    tunes_ = options.tunes.value_or(!target_.gpu.software) && !context.deterministic;
    target_.gpu.submission_ms =
        options.submission_ms.value_or(target_.gpu.software ? 0 : kSubmissionMs);
  }
  ~GpuProvider() override { device_.pool().clear(); }

  const Target& target() const override { return target_; }
  const gpu::Tunings* tunings() const override { return tunes_ ? &device_.tunings : nullptr; }

  std::optional<std::string> declines(const Node& node) const override {
    for (const Origin* origin : node.origins) {
      if (std::ranges::count(cpu_nodes_, origin->name)) return "it is in forceCpuNodeNames";
    }
    if (!target_.gpu.infinities && counts_on_infinities(node)) {
      return "the GPU failed its check of infinities";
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
  bool tunes_;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderContext& context, DeviceInfo info,
                                        const std::shared_ptr<GpuMemory>& memory,
                                        const Options& options) {
  if (options.cache_mode) memory->pool().set_mode(*options.cache_mode);
  return std::make_unique<GpuProvider>(context, std::move(info), memory, options);
}

}  // namespace sanderling::webgpu
