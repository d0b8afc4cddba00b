#include "support/cuda_compiled.h"

#include <algorithm>
#include <set>

#include "gpu/provider.h"
#include "providers/cuda/compiler.h"
#include "providers/cuda/target.h"

namespace sanderling::test {
namespace {

/// The oldest generation that is supported, and the newest.
constexpr int kTuring = 75, kBlackwell = 120;
constexpr int kCores = 132;

struct IdleRoutine : cuda::Routine {
  void enqueue(std::span<const cuda::Address>, cuda::Stream) const override {}
};

struct IdleMemory : DeviceMemory, std::enable_shared_from_this<IdleMemory> {
  Device device() const override { return {DeviceKind::Cuda}; }
  std::shared_ptr<Buffer> allocate(size_t bytes) override {
    auto buffer = std::make_shared<Buffer>();
    buffer->size = bytes;
    buffer->memory = shared_from_this();
    return buffer;
  }
  void upload(std::span<const std::byte>, const Buffer&) override {}
  void copy_rows(const Buffer&, const Buffer&, size_t, size_t, size_t) override {}
  Task<> finish(std::span<const Download> downloads) override {
    for (const Download& download : downloads) std::ranges::fill(download.to, std::byte{0});
    co_return;
  }
};

class CompiledRegion : public Executable {
 public:
  explicit CompiledRegion(const Region& region) : region_(region) {}

  Task<> bind() override {
    for (const gpu::Bundle bundle : gpu::bundles_of(region_)) {
      if (std::ranges::all_of(bundle, gpu::is_empty)) continue;
      compile(bundle, std::make_shared<IdleRoutine>());
      compile(bundle, nullptr);
    }
    co_return;
  }
  Task<> run(const RunContext&) override { co_return; }
  std::string kernel_name(int) const override { return ""; }

 private:
  void compile(gpu::Bundle bundle, const std::shared_ptr<const cuda::Routine>& routine) const {
    static std::set<std::string> compiled;
    cuda::CudaTarget target(kCores, true);
    target.routine_for = [&](const cuda::Problem&) { return routine; };
    const gpu::Kernel kernel(region_, bundle, target);
    for (const gpu::Dispatch& dispatch : kernel.dispatches) {
      if (dispatch.call || compiled.contains(dispatch.code)) continue;
      for (const int architecture : {kTuring, kBlackwell})
        cuda::compile(dispatch.code, architecture);
      compiled.insert(dispatch.code);
    }
  }

  const Region& region_;
};

class CudaCompiler : public gpu::KernelProvider {
 public:
  CudaCompiler() : KernelProvider(false) {}

  const DeviceInfo& device() const override { return info_; }
  std::shared_ptr<DeviceMemory> memory() const override { return memory_; }
  const gpu::Target& target() const override { return target_; }
  std::unique_ptr<Executable> compile(const Region& region) override {
    return std::make_unique<CompiledRegion>(region);
  }

 private:
  std::shared_ptr<DeviceMemory> memory_ = std::make_shared<IdleMemory>();
  cuda::CudaTarget target_{kCores, true};
  DeviceInfo info_ = {.device = {DeviceKind::Cuda}};
};

}  // namespace

std::unique_ptr<Provider> make_cuda_compiler() { return std::make_unique<CudaCompiler>(); }

}  // namespace sanderling::test
