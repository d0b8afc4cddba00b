// A kernel is one op made ready for concrete shapes. Running it allocates nothing.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "base/thread_pool.h"
#include "graph/op.h"
#include "providers/cpu/view.h"

namespace sanderling::cpu {

constexpr int64_t kAlignment = 64;

/// What a kernel is made for. The op's dimensions are read as it is made.
struct Spec {
  const Op* op = nullptr;
  std::vector<View> operands;  // the op's own, then the epilogue's
  std::vector<View> results;
  Program epilogue;
  int own_operands = 0;
  int threads = 1;
  /// A bit for each operand that is a constant, which whoever runs the kernel packs for it.
  uint32_t constant_operands = 0;
  /// Whether operand 1 is a constant whose elements were all F16.
  bool has_half_weights = false;
  /// The type that operand 0 had before it was widened.
  DType stored_type = DType::Undefined;
  /// As in ProviderContext.
  bool optimize = true;

  template <class T>
  const T& as() const {
    return std::get<T>(*op);
  }
};

/// One run of a kernel.
struct Call {
  std::span<std::byte* const> operands, results;  // each points to the first element
  ThreadPool* pool = nullptr;
  std::byte* shared_scratch = nullptr;
  std::byte* thread_scratch = nullptr;
  int64_t thread_scratch_stride = 0;
  uint64_t run_number = 0;              // differs from run to run
  std::vector<Tensor>* keep = nullptr;  // as in RunContext

  template <class T>
  const T* operand(int index) const {
    return reinterpret_cast<const T*>(operands[index]);
  }
  template <class T>
  T* result(int index = 0) const {
    return reinterpret_cast<T*>(results[index]);
  }
  std::byte* scratch(int thread) const { return thread_scratch + thread * thread_scratch_stride; }
  /// The call of a kernel inside this one, which has the shared scratch from `shared_offset` on.
  Call nested(std::span<std::byte* const> from, std::span<std::byte* const> to,
              int64_t shared_offset) const {
    Call call = *this;
    call.operands = from;
    call.results = to;
    call.shared_scratch += shared_offset;
    return call;
  }
};

/// A kernel's own arrangement of its weights, which it is given in their place.
struct Packing {
  Lengths key;  // equal for equal arrangements of the same elements
  int64_t bytes = 0;
  std::function<void(std::byte* from, std::byte* to, ThreadPool& pool)> pack;
};

/// Hands out aligned offsets in a block of scratch memory.
struct ScratchPlan {
  int64_t bytes = 0;
  int64_t add(int64_t size) {
    const int64_t offset = bytes;
    bytes += round_up(size, kAlignment);
    return offset;
  }
};

class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const Call& call) = 0;

  std::string name;
  ScratchPlan shared_scratch, thread_scratch;
  std::map<int, Packing> packings;  // by operand

 protected:
  /// Makes room for kernels that run inside this one. Returns their offset in the shared scratch.
  int64_t make_room_for(std::span<const Kernel* const> kernels);
};

/// For a kernel that is no more than a function of the Call.
template <class Function>
std::unique_ptr<Kernel> kernel_of(const char* name, Function function) {
  struct Wrapper : Kernel {
    explicit Wrapper(Function body) : body(std::move(body)) {}
    void run(const Call& call) override { body(call); }
    Function body;
  };
  auto kernel = std::make_unique<Wrapper>(std::move(function));
  kernel->name = name;
  return kernel;
}

/// For any op that a provider sees, on any layouts. Null if the results are empty.
std::unique_ptr<Kernel> make_kernel(const Spec& spec);

/// Calls `work(begin, end, thread)` on ranges that cover `count` items, on as many threads as pay
/// for themselves. `cost` is about the number of elements that an item touches.
template <class Work>
void for_ranges(ThreadPool& pool, int64_t count, int64_t cost, const Work& work) {
  constexpr int64_t kCostPerThread = 4096;
  constexpr int64_t kCostPerExtraTask = 16 * kCostPerThread;
  const int64_t total = count * std::clamp<int64_t>(cost, 1, kCostPerExtraTask);
  const int64_t threads = std::clamp<int64_t>(total / kCostPerThread, 1, pool.size());
  const int64_t rounds = std::clamp<int64_t>(total / (threads * kCostPerExtraTask), 1, 4);
  const int64_t tasks = std::min(count, threads == 1 ? 1 : threads * rounds);
  pool.run(tasks, [&](int64_t task, int thread) {
    work(count * task / tasks, count * (task + 1) / tasks, thread);
  });
}

}  // namespace sanderling::cpu
