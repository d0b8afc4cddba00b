#include "providers/webgpu/provider.h"

#include "codegen/wgsl.h"
#include "providers/webgpu/executable.h"
#include "providers/webgpu/options.h"

namespace sanderling::webgpu {
namespace {

/// The process has one device for each adapter and choice of limits, until that device is lost.
Task<std::shared_ptr<GpuMemory>> shared_memory(int adapter, bool default_limits) {
  // Never destroyed: at exit the driver may be gone already.
  static auto& devices = *new std::map<std::pair<int, bool>, std::shared_ptr<GpuMemory>>;
  static std::mutex mutex;
  const auto usable = [](const auto& memory) { return memory && !memory->gpu().lost(); };

  std::unique_lock lock(mutex);
  std::shared_ptr<GpuMemory>& memory = devices[{adapter, default_limits}];
  if (usable(memory)) co_return memory;
  lock.unlock();
  std::unique_ptr<Gpu> gpu = co_await request_gpu(adapter, default_limits);
  lock.lock();
  if (!usable(memory)) memory = std::make_shared<GpuMemory>(std::move(gpu), adapter);
  co_return memory;
}

/// The first type in the node that shaders cannot hold.
std::optional<DType> foreign_type(const Node& node) {
  std::vector<DType> types;
  for (const Value operand : node.operands) types.push_back(operand.dtype());
  for (const TensorType& result : node.results) types.push_back(result.dtype);
  const op::Map* map = node.as<op::Map>();
  for (const Instruction& step : map ? map->program : node.epilogue) types.push_back(step.type);
  for (const DType type : types) {
    if (!codegen::has_wgsl_type(type)) return type;
  }
  return std::nullopt;
}

class GpuProvider : public Provider {
 public:
  GpuProvider(const ProviderContext& context, DeviceInfo info, std::shared_ptr<GpuMemory> memory)
      : context_(context),
        info_(std::move(info)),
        memory_(std::move(memory)),
        gpu_(memory_->gpu().capabilities),
        weights_(*memory_, context_) {}
  ~GpuProvider() override { memory_->leave(context_.statistics); }

  const DeviceInfo& device() const override { return info_; }
  std::shared_ptr<DeviceMemory> memory() const override { return memory_; }
  int64_t max_tensor_bytes() const override { return gpu_.buffer_bytes; }

  std::optional<std::string> declines(const Node& node) const override {
    const KernelType* kernel = kernel_for(node.op);
    if (!kernel) return text("WebGPU has no kernel for {}", name_of(node.op));
    if (const auto type = foreign_type(node)) return text("WebGPU has no {}", name_of(*type));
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
    return make_executable(region, *memory_, weights_, *context_.statistics, draws_);
  }

 private:
  ProviderContext context_;
  DeviceInfo info_;
  std::shared_ptr<GpuMemory> memory_;
  const Capabilities& gpu_;
  Weights weights_;
  uint32_t draws_ = 0;
};

}  // namespace

std::vector<DeviceInfo> adapters() {
  std::vector<DeviceInfo> infos;
  for (Adapter& adapter : request_adapters().get()) infos.push_back(std::move(adapter.info));
  return infos;
}

Task<std::unique_ptr<Provider>> make_provider(const ProviderContext& context,
                                              const std::map<std::string, std::string>& given) {
  const Options options(given);
  const std::vector<Adapter> all = co_await request_adapters();
  const DeviceInfo& info = options.choose(all).info;
  auto memory = co_await shared_memory(info.device.index, options.default_limits);
  if (options.cache_mode) memory->pool().set_mode(*options.cache_mode);
  co_return std::make_unique<GpuProvider>(context, info, std::move(memory));
}

Task<std::shared_ptr<DeviceMemory>> memory_of(int adapter) {
  const std::vector<Adapter> all = co_await request_adapters();
  if (adapter < 0 || adapter >= std::ssize(all)) {
    fail(ErrorCode::ProviderUnavailable, "there is no WebGPU adapter {}; this machine has {}",
         adapter, all.size());
  }
  co_return co_await shared_memory(adapter, false);
}

}  // namespace sanderling::webgpu
