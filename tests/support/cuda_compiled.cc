#include "support/cuda_compiled.h"

#include <algorithm>
#include <set>

#include "providers/cuda/compiler.h"
#include "providers/cuda/kernel.h"

namespace sanderling::test {
namespace {

/// The oldest generation that is supported, and the newest.
constexpr int kTuring = 75, kBlackwell = 120;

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
    for (const Batch batch : batches_of(region_)) {
      if (std::ranges::all_of(batch, is_empty)) continue;
      for (const int architecture : {kTuring, kBlackwell}) {
        compile(batch, architecture, std::make_shared<IdleRoutine>());
        compile(batch, architecture, nullptr);
      }
    }
    co_return;
  }
  Task<> run(const RunContext&) override { co_return; }
  std::string kernel_name(int) const override { return ""; }

 private:
  void compile(Batch batch, int architecture,
               const std::shared_ptr<const cuda::Routine>& routine) const {
    static std::set<std::pair<int, std::string>> compiled;
    const cuda::Target target{132, architecture, false,
                              [&](const cuda::Problem&) { return routine; }};
    cuda::Kernel kernel(batch, target);
    region_.graph->symbols.record([&] { cuda::kernel_for(kernel.node.op)->plan(kernel); });
    for (const cuda::Command& command : kernel.commands) {
      if (command.problem || compiled.contains({architecture, command.code})) continue;
      cuda::compile(command.code, target.architecture);
      compiled.emplace(architecture, command.code);
    }
  }

  const Region& region_;
};

class CudaCompiler : public Provider {
 public:
  const DeviceInfo& device() const override { return info_; }
  std::shared_ptr<DeviceMemory> memory() const override { return memory_; }
  std::optional<std::string> declines(const Node& node) const override {
    return cuda::why_declined(node);
  }
  bool reads(const Node& node, int operand, const Layout& layout) const override {
    return cuda::can_read(node, operand, layout);
  }
  bool writes(const Node&, const Layout&) const override { return true; }
  std::unique_ptr<Executable> compile(const Region& region) override {
    return std::make_unique<CompiledRegion>(region);
  }

 private:
  std::shared_ptr<DeviceMemory> memory_ = std::make_shared<IdleMemory>();
  DeviceInfo info_ = {.device = {DeviceKind::Cuda}};
};

}  // namespace

std::unique_ptr<Provider> make_cuda_compiler() { return std::make_unique<CudaCompiler>(); }

}  // namespace sanderling::test
