// What the runtime needs from a device.
#pragma once

#include "base/device.h"
#include "base/log.h"
#include "runtime/region.h"

namespace sanderling {

/// What a session shares with its providers. It outlives them.
struct ProviderContext {
  Constants* constants = nullptr;
  Log log;
  int threads = 0;  // zero: one for each core
  /// Providers add their GPU counts, their binds, and the bytes that they hold.
  Counters* statistics = nullptr;
  /// Off, a provider takes no algorithm that rearranges the arithmetic, such as Winograd's.
  bool optimize = true;
  /// If so, no choice that bears on rounding is made by timing.
  bool deterministic = false;
  /// If so, a provider takes no memory beyond what its runs need.
  bool has_memory_limit = false;
};

struct StepTime {
  int step;
  std::string kernel;
  double start_us, duration_us;  // the start counts from that of the region
};

/// Called wherever a run can stop. It throws to cancel the run, and in a browser it may wait, so
/// that the page can hear of a cancellation.
using Checkpoint = std::function<Task<>()>;

struct RunContext {
  /// A buffer for each external storage, by storage number. Each is large enough.
  std::span<const std::shared_ptr<Buffer>> buffers;
  const Checkpoint* checkpoint = nullptr;
  /// If set, run waits for the kernels and times each.
  std::vector<StepTime>* times = nullptr;
  /// Keeps strings that a Host op made alive until the whole run ends.
  std::vector<Tensor>* keep = nullptr;
};

/// When a run is expected: next, in a few more runs, or perhaps at some time.
enum class Horizon { Now, Soon, Later };

/// A region as one seat (base/seat.h) runs it. Only that seat calls it.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Has a graph provider's compiler take the region, before the first bind. If that refuses, the
  /// provider declines more from now on, and the stage is placed again.
  virtual Task<bool> build() { co_return true; }
  /// Makes kernels, weights and memory fit the symbols' present values. Called before the first run
  /// and whenever those change; it does little if what is bound still fits. After a failure it can
  /// be called again.
  virtual Task<> bind() = 0;
  /// Whether a bind may find better kernels, even for the same values: those that were still being
  /// compiled, or the winners of races.
  virtual bool is_provisional() const { return false; }
  /// Before the first bind, if its provider compiles in the background: starts on the kernels for
  /// the symbols' present values.
  virtual Task<> foresee(Horizon /*when*/) { co_return; }
  /// Computes the region, or adds that to the provider's queue. A step whose results are empty is
  /// skipped.
  virtual Task<> run(const RunContext& context) = 0;
  /// The variant that is bound for a step.
  virtual std::string kernel_name(int step) const = 0;
};

/// A region that a provider has taken. It holds what the seats share, and each calls it for an
/// Executable of its own.
using CompiledRegion = std::function<std::unique_ptr<Executable>()>;

/// The questions may decide on dimensions, which guards the compiled stage. All seats call it.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual const DeviceInfo& device() const = 0;
  /// Null for the CPU.
  virtual std::shared_ptr<DeviceMemory> memory() const = 0;
  /// The current seat's. Null for the CPU.
  virtual Queue* queue() = 0;
  /// Frees what it keeps for the current seat, which has no Executable left.
  virtual void vacate() {}
  /// The largest tensor that a kernel can address.
  virtual int64_t max_tensor_bytes() const { return kMaxTensorBytes; }
  /// A graph provider compiles a region as a whole, for fixed shapes. Its nodes are not fused, a
  /// Concat is a step, and it computes views itself: a step's operands are the values under them.
  virtual bool takes_graphs() const { return false; }
  virtual bool compiles_in_background() const { return false; }

  /// Why it cannot run the node, epilogue included, or nothing if it can. The runtime then tries
  /// the node with its narrow floats widened to F32, then its decomposition, then the CPU. Fusion
  /// asks about each node that it would make. A provider that takes a type at all takes its copy.
  virtual std::optional<std::string> declines(const Node& node) const = 0;
  /// Why such a tensor cannot enter its regions, or cannot leave them.
  virtual std::optional<std::string> declines_transfer(const TensorType& /*type*/,
                                                       bool /*inward*/) const {
    return std::nullopt;
  }
  /// Whether a node's own operand can be read in this layout. If not, it gets a dense copy. Not
  /// asked about a dense layout at offset 0, nor for a Map or an epilogue, which read any.
  virtual bool reads(const Node& node, int operand, const Layout& layout) const = 0;
  /// Whether a node's only result can be written in this layout, a part of a Concat. If not, it is
  /// written densely and copied. Not asked for a Map, which writes any.
  virtual bool writes(const Node& node, const Layout& layout) const = 0;

  /// The region and its graph outlive the result, and so does the provider.
  virtual CompiledRegion compile(const Region& region) = 0;
};

}  // namespace sanderling
