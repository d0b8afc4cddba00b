#pragma once

#include <deque>
#include <mutex>

#include "base/fork.h"
#include "base/seat.h"
#include "gpu/tunings.h"
#include "gpu/weights.h"
#include "runtime/provider.h"

namespace sanderling::gpu {

/// What the seats share of a region.
struct Catalogue {
  Catalogue(const Region& taken, const Pairs& pairs)
      : region(taken), bundles(bundles_of(taken, pairs)) {}
  Catalogue(const Catalogue&) = delete;
  ~Catalogue() {
    const std::lock_guard lock(lease->mutex);
    lease->catalogue = nullptr;
  }

  const Region& region;
  const std::vector<Bundle> bundles;
  /// For each bundle, those that have been planned, the newest first.
  std::vector<std::deque<std::shared_ptr<const Kernel>>> kernels{bundles.size()};

  /// For work in the background. While that holds the mutex, the region and its provider last.
  struct Lease {
    const Catalogue* catalogue;
    ForkSafe<std::mutex> mutex;
  };
  const std::shared_ptr<Lease> lease{new Lease{this, {}}};
};

/// Answers the runtime's questions from a target's tables of kernels, and holds what a session's
/// regions share.
class KernelProvider : public Provider {
 public:
  /// The memory's queues are KernelQueues.
  KernelProvider(const ProviderContext& session, DeviceInfo info,
                 std::shared_ptr<DeviceMemory> memory)
      : context(session), info_(std::move(info)), memory_(std::move(memory)) {}

  virtual const Target& target() const = 0;
  /// Null if the estimates alone choose its kernels.
  virtual const Tunings* tunings() const { return nullptr; }

  const DeviceInfo& device() const override { return info_; }
  std::shared_ptr<DeviceMemory> memory() const override { return memory_; }
  KernelQueue* queue() override;
  void vacate() override { queues_.vacate(); }
  int64_t max_tensor_bytes() const override { return target().gpu.buffer_bytes; }
  bool compiles_in_background() const override { return target().gpu.compiles_in_background; }
  std::optional<std::string> declines(const Node& node) const override;
  bool reads(const Node& node, int operand, const Layout& layout) const override;
  bool writes(const Node&, const Layout&) const override { return true; }
  CompiledRegion compile(const Region& region) override;

  const ProviderContext context;
  /// How often the session has run a Random.
  std::atomic<uint32_t> draws = 0;
  /// Held by the seat that is planning, compiling or loading, so that no other does the same work.
  /// It guards the weights and the catalogues' kernels. A run that needs nothing new never takes
  /// it.
  std::mutex preparing;
  Weights weights{context.constants};

 protected:
  virtual std::unique_ptr<Executable> make_executable(Catalogue& catalogue) = 0;

 private:
  DeviceInfo info_;
  std::shared_ptr<DeviceMemory> memory_;
  PerSeat<Queue> queues_;
};

}  // namespace sanderling::gpu
