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
  void enqueue(std::span<const cuda::Address>, cuda::Stream, cuda::GpuQueue&) const override {}
};

struct IdleQueue : gpu::KernelQueue {
  using KernelQueue::KernelQueue;

  std::shared_ptr<Buffer> allocate(size_t bytes) override {
    auto buffer = std::make_shared<Buffer>();
    buffer->size = bytes;
    buffer->memory = memory;
    return buffer;
  }
  std::shared_ptr<Buffer> allocate_lasting(size_t bytes) override { return allocate(bytes); }
  void upload_at(std::span<const std::byte>, const Buffer&, size_t) override {}
  void copy_rows(const Buffer&, const Buffer&, size_t, size_t, size_t) override {}
  void send() override {}
  Task<> wait(std::span<const Download> downloads) override {
    for (const Download& download : downloads) std::ranges::fill(download.to, std::byte{0});
    co_return;
  }
};

struct IdleMemory : DeviceMemory {
  Device device() const override { return {DeviceKind::Cuda}; }
  std::unique_ptr<Queue> open_queue(Counters& counters) override {
    return std::make_unique<IdleQueue>(*this, counters);
  }
};

class OnlyCompiled : public Executable {
 public:
  explicit OnlyCompiled(const Region& region) : region_(region) {}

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
      cuda::compile(dispatch.code, kTuring);
      if (std::getenv("SANDERLING_SLOW_TESTS")) cuda::compile(dispatch.code, kBlackwell);
      compiled.insert(dispatch.code);
    }
  }

  const Region& region_;
};

class CudaCompiler : public gpu::KernelProvider {
 public:
  explicit CudaCompiler(const ProviderContext& session)
      : KernelProvider(session, {.device = {DeviceKind::Cuda}}, std::make_shared<IdleMemory>()) {}

  const gpu::Target& target() const override { return target_; }

 private:
  std::unique_ptr<Executable> make_executable(gpu::Catalogue& catalogue) override {
    return std::make_unique<OnlyCompiled>(catalogue.region);
  }

  cuda::CudaTarget target_{kCores, true};
};

}  // namespace

std::unique_ptr<Provider> make_cuda_compiler(const ProviderContext& context) {
  return std::make_unique<CudaCompiler>(context);
}

}  // namespace sanderling::test
