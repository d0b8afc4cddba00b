#include "providers/webgpu/provider.h"

#include <algorithm>

#include "codegen/expression.h"
#include "providers/webgpu/executable.h"
#include "runtime/determinism.h"

namespace sanderling::webgpu {
namespace {

class GpuProvider : public Provider {
 public:
  GpuProvider(const ProviderContext& context, DeviceInfo info, std::shared_ptr<GpuMemory> memory,
              std::vector<std::string> cpu_nodes)
      : context_(context),
        info_(std::move(info)),
        memory_(std::move(memory)),
        gpu_(memory_->gpu().capabilities),
        weights_(*memory_, context_),
        cpu_nodes_(std::move(cpu_nodes)) {}
  ~GpuProvider() override { memory_->leave(context_.statistics); }

  const DeviceInfo& device() const override { return info_; }
  std::shared_ptr<DeviceMemory> memory() const override { return memory_; }
  int64_t max_tensor_bytes() const override { return gpu_.buffer_bytes; }

  std::optional<std::string> declines(const Node& node) const override {
    for (const Origin* origin : node.origins) {
      if (std::ranges::count(cpu_nodes_, origin->name)) return "it is in forceCpuNodeNames";
    }
    if (context_.deterministic) {
      if (auto reason = why_not_deterministic_on_gpu(node)) return reason;
    }
    const KernelType* kernel = kernel_for(node.op);
    if (!kernel) return text("WebGPU has no kernel for {}", name_of(node.op));
    if (const auto type = codegen::foreign_type(node))
      return text("WebGPU has no {}", name_of(*type));
    if (!node.epilogue.empty() && !kernel->fuses) return "the kernel takes no epilogue";
    const auto bindings =
        std::ssize(node.operands) + std::ssize(node.results) + kernel->extra_bindings;
    if (bindings > gpu_.storage_buffers) {
      return text("it needs {} buffers, and a shader may bind {}", bindings, gpu_.storage_buffers);
    }
    return kernel->declines ? kernel->declines(node, gpu_) : std::nullopt;
  }

  bool reads(const Node& node, int operand, const Layout& layout) const override {
    const KernelType* kernel = kernel_for(node.op);
    return !kernel->reads || kernel->reads(node, operand, layout);
  }

  bool writes(const Node& node, const Layout&) const override {
    return kernel_for(node.op)->writes_strided;
  }

  std::unique_ptr<Executable> compile(const Region& region) override {
    return make_executable(region, *memory_, weights_, context_, draws_);
  }

 private:
  ProviderContext context_;
  DeviceInfo info_;
  std::shared_ptr<GpuMemory> memory_;
  const Capabilities& gpu_;
  Weights weights_;
  std::vector<std::string> cpu_nodes_;
  uint32_t draws_ = 0;
};

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderContext& context, DeviceInfo info,
                                        std::shared_ptr<GpuMemory> memory, const Options& options) {
  if (options.cache_mode) memory->pool().set_mode(*options.cache_mode);
  return std::make_unique<GpuProvider>(context, std::move(info), std::move(memory),
                                       options.cpu_nodes);
}

}  // namespace sanderling::webgpu
