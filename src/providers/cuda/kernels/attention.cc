#include "gpu/kernels/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "providers/cuda/kernels/ending.h"

namespace sanderling::cuda {
namespace {

/// How the threads of attention_blocks.cu are arranged.
constexpr int kDown = 16, kAcross = 8;
constexpr int64_t kLargestBlockedHead = 256;
/// cuDNN's engines move vectors of 16 bytes, and have these limits.
constexpr int64_t kVector = 8, kLargestCudnnHead = 128, kLeastCudnnQueries = 16;

/// What cuDNN's engines ask of a tensor. It compiles for each shape, so that must be fixed.
bool suits_cudnn(const View& view) {
  const Layout& layout = view.layout;
  const auto in_vectors = [](Dim size) {
    return size.is_constant() && size.value() % kVector == 0;
  };
  const auto is_fixed = [](Dim length) { return length.is_constant() && length.value() > 0; };
  for (int axis = 0; axis < 3; ++axis) {
    const Dim stride = layout.strides[axis];
    if (layout.shape[axis] != 1 && !(is_fixed(stride) && in_vectors(stride))) return false;
  }
  return std::ranges::all_of(layout.shape, is_fixed) && layout.strides[3] == 1 &&
         in_vectors(layout.offset) && in_vectors(layout.shape[3]) &&
         layout.shape[3].value() <= kLargestCudnnHead;
}

/// An axis of length 1 may have any stride, and cuDNN wants the one that a dense tensor would have.
Array permuted(View view, std::vector<int> order) {
  for (int axis = 2; axis >= 0; --axis) {
    Layout& layout = view.layout;
    if (layout.shape[axis] == 1)
      layout.strides[axis] = layout.shape[axis + 1] * layout.strides[axis + 1];
  }
  view.layout = *viewed(view.layout, op::Permute{std::move(order)});
  return array_of(view);
}

bool plan_cudnn(Kernel& kernel) {
  const auto& op = kernel.op<op::Attention>();
  const View q = kernel.operand(0), k = kernel.operand(1), v = kernel.operand(2);
  if (size_of(q.dtype) != 2 || op.causal || op.softcap > 0 || op.sinks || op.masked || op.ragged ||
      !std::isfinite(op.scale) || !std::ranges::all_of(std::array{q, k, v}, suits_cudnn) ||
      q.shape()[1].value() < kLeastCudnnQueries) {
    return false;
  }
  std::optional<View> bias;
  if (op.is_biased(kernel.node.own_operands)) {
    bias = kernel.operand(3);
    Layout& layout = bias->layout;
    for (int axis = 0; axis < 3; ++axis) {
      if (layout.strides[axis] == 0) layout.shape[axis] = 1;
    }
    if (!layout.is_dense() || layout.offset != 0 || bias->dtype != q.dtype) return false;
  }
  return call_library(kernel, "cuDNN attention", q.dtype, [&](const View& y, const Terms& terms) {
    if (!terms.empty() || !suits_cudnn(y)) return false;
    const std::vector<int> by_head = {0, 2, 1, 3};
    Attending work{permuted(q, by_head), permuted(k, {0, 2, 3, 1}),
                   permuted(v, by_head), permuted(y, by_head),
                   std::nullopt,         static_cast<float>(op.scale)};
    if (bias) work.bias = permuted(*bias, {0, 1, 2, 3});
    return add_call(kernel, Terms{.bias = bias}.after({q, k, v, y}), [=] { return work; });
  });
}

class Planner : AttentionPlanner {
 public:
  explicit Planner(Kernel& kernel) : AttentionPlanner(kernel) {}

  void plan() {
    const bool blocked = has_many_queries() && 4 * widest_quads() <= kLargestBlockedHead;
    const auto is_half = [&](int operand) { return kernel_.operand(operand).dtype == DType::F16; };
    if (!blocked) return plan_rows();
    is_half(0) && is_half(1) && is_half(2) && value_quads_ > 0 ? plan_matrices() : plan_blocks();
  }

 private:
  int64_t widest_quads() const { return std::max(key_quads_, value_quads_); }

  void plan_matrices() {
    constexpr int kWarps = 4, kWarpQueries = 16, kNarrowQuads = 32;
    const int keys = widest_quads() <= kNarrowQuads ? 64 : 32;
    code_.set("block_keys", keys);
    code_.set_size("all_heads", all_heads());
    dispatch_blocks(kWarps * kWarpQueries, keys, kWarps * kWarp, "attention_matrices");
    kernel_.name += " by matrices";
  }

  /// Each thread scores `keys` keys for `rows` queries: as many as fit, while the GPU stays full.
  void plan_blocks() {
    constexpr int64_t kMostRows = 4, kMostKeys = 8, kEnoughKeys = 4, kQuadBytes = 16;
    constexpr int64_t kGroupsPerCore = 2;
    const auto fits = [&](int64_t rows, int64_t keys) {
      const int64_t quads =
          kDown * rows * (key_quads_ + 2 * keys + 2) + kAcross * keys * (widest_quads() + 1);
      return kQuadBytes * quads <= kernel_.gpu.workgroup_bytes;
    };
    const auto fills = [&](int64_t rows) {
      const int64_t groups = typical(all_heads()) * (typical(shape_[1]) / (kDown * rows));
      return groups >= kGroupsPerCore * kernel_.gpu.cores;
    };
    int64_t rows = kMostRows, keys = kMostKeys;
    while (rows > 1 && !(fills(rows) && fits(rows, kEnoughKeys))) rows /= 2;
    while (!fits(rows, keys)) keys /= 2;
    code_.set("thread_rows", rows);
    code_.set("thread_keys", keys);
    dispatch_blocks(kDown * rows, kAcross * keys, kDown * kAcross);
  }

  /// A second dispatch costs as much as a few turns through the keys.
  int64_t choose_splits(int64_t keys_per_turn) const {
    constexpr int64_t kMostSplits = 32, kTurnsWorthSplitting = 4;
    const Dim keys = kernel_.operand(1).shape()[1];
    if (!decide_less(kTurnsWorthSplitting * keys_per_turn, keys)) return 1;
    const int64_t turns = typical(keys) / keys_per_turn;
    return std::clamp<int64_t>(std::min(wanted_splits(), turns), 1, kMostSplits);
  }

  void plan_rows() {
    // A member takes about two quads of each key, and a team shuffles within one warp.
    constexpr int64_t kLeastTeam = 4;
    const auto team = static_cast<int64_t>(
        std::bit_ceil<uint64_t>(std::clamp<int64_t>(parts(widest_quads(), 2), kLeastTeam, kWarp)));
    code_.set("team", team);
    dispatch_rows(choose_splits(4 * (kRowThreads / team)), Slabs::kThreads);
  }
};

void plan(Kernel& kernel) {
  if (!plan_cudnn(kernel)) Planner(kernel).plan();
}

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  constexpr int64_t kLargestHead = AttentionPlanner::kLargestHead;
  const Dim depth = node.operands[0].dim(3);
  if (decide_less(0, depth) &&
      decide_less_equal(max(depth, node.operands[2].dim(3)), kLargestHead)) {
    return std::nullopt;
  }
  return text("its heads have no elements, or more than {}", kLargestHead);
}

}  // namespace

extern const KernelType kAttention = {.plan = plan, .declines = declines};

}  // namespace sanderling::cuda
