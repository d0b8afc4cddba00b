// Attention whose scores never reach memory: a running softmax rescales its sums as each block of
// keys comes.
#include <algorithm>
#include <bit>
#include <cmath>

#include "providers/cuda/code.h"
#include "providers/cuda/kernels/ending.h"

namespace sanderling::cuda {
namespace {

constexpr int kRowThreads = 256, kBlockThreads = 128;
constexpr int64_t kLargestHead = 1024, kLargestBlockedHead = 256;
constexpr int64_t kSharedBytes = 48 << 10;

const Coordinates kEachAxis = {{0}, {1}, {2}, {3}};

int64_t quads_in(Dim length) { return std::max<int64_t>((pin(length) + 3) / 4, 1); }

/// What cuDNN's engines ask of a tensor. It compiles for each shape, so that must be fixed.
bool suits_cudnn(const View& view) {
  const Layout& layout = view.layout;
  const auto in_vectors = [](Dim size) { return size.is_constant() && size.value() % 8 == 0; };
  const auto is_fixed = [](Dim length) { return length.is_constant() && length.value() > 0; };
  for (int axis = 0; axis < 3; ++axis) {
    const Dim stride = layout.strides[axis];
    if (layout.shape[axis] != 1 && !(is_fixed(stride) && in_vectors(stride))) return false;
  }
  return std::ranges::all_of(layout.shape, is_fixed) && layout.strides[3] == 1 &&
         in_vectors(layout.offset) && in_vectors(layout.shape[3]) && layout.shape[3].value() <= 128;
}

Array permuted(View view, std::vector<int> order) {
  for (int axis = 2; axis >= 0; --axis) {
    Layout& layout = view.layout;
    if (layout.shape[axis] == 1)
      layout.strides[axis] = layout.shape[axis + 1] * layout.strides[axis + 1];
  }
  view.layout = *viewed(view.layout, op::Permute{std::move(order)});
  return view.array();
}

bool plan_cudnn(Kernel& kernel) {
  const auto& op = kernel.op<op::Attention>();
  const View q = kernel.operand(0), k = kernel.operand(1), v = kernel.operand(2);
  if (size_of(q.dtype) != 2 || op.causal || op.softcap > 0 || op.sinks || op.masked ||
      !std::isfinite(op.scale) || !std::ranges::all_of(std::array{q, k, v}, suits_cudnn) ||
      q.shape()[1].value() < 16) {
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
    return kernel.call(Terms{.bias = bias}.after({q, k, v, y}), [=] { return work; });
  });
}

class Planner {
 public:
  explicit Planner(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel),
        shape_(kernel.operand(0).shape()),
        key_quads_(quads_in(shape_[3])),
        value_quads_(quads_in(kernel.operand(2).shape()[3])) {}

  void plan() {
    define_operands();
    const bool blocked = typical(shape_[1]) > 4 && 4 * widest_quads() <= kLargestBlockedHead;
    blocked ? plan_blocks() : plan_rows();
  }

 private:
  int64_t widest_quads() const { return std::max(key_quads_, value_quads_); }

  void set_zeroed(Code& code) const {
    const op::Attention::Zeroed zeroed = kernel_.op<op::Attention>().zeroed;
    code.set("zeros_if_blind", zeroed != op::Attention::None);
    code.set("zeros_if_nan", zeroed == op::Attention::All);
  }

  void define_operands() {
    const auto& op = kernel_.op<op::Attention>();
    const int operands = kernel_.node.own_operands;
    const Shape keys = kernel_.operand(1).shape();
    code_.read("q", kernel_.operand(0), kEachAxis, 4);
    code_.read("k", kernel_.operand(1), kEachAxis, 4);
    code_.read("v", kernel_.operand(2), kEachAxis, 4);
    if (op.is_biased(operands)) code_.read("bias", kernel_.operand(3), kEachAxis);
    if (op.masked) code_.read("mask", kernel_.operand(4), kEachAxis);
    if (op.sinks) code_.read("sinks", kernel_.operand(operands - 1), {{0}});
    code_.set("biased", op.is_biased(operands));
    code_.set("masked", op.masked);
    set_zeroed(code_);
    code_.set("has_sinks", op.sinks);
    code_.set("capped", op.softcap > 0);
    code_.set("causal", op.causal);
    code_.set("local", op.causal && op.most_keys);
    code_.set("most_keys", op.most_keys.value_or(0));
    code_.set("key_quads", key_quads_);
    code_.set("value_quads", value_quads_);
    code_.set_real("scale", op.scale);
    code_.set_real("softcap", op.softcap);
    code_.set_size("causal_offset", op.causal_offset);
    code_.set_size("queries", shape_[1]);
    code_.set_size("heads", shape_[2]);
    code_.set_size("keys", keys[1]);
    code_.set_size("heads_per_key", floor_div(shape_[2], keys[2]));
  }

  /// The threads are 16 down and 8 across. Each scores `keys` keys for `rows` queries.
  void plan_blocks() {
    const auto fits = [&](int64_t rows, int64_t keys) {
      const int64_t quads =
          16 * rows * (key_quads_ + 2 * keys + 2) + 8 * keys * (widest_quads() + 1);
      return 16 * quads <= kSharedBytes;
    };
    const auto fills = [&](int64_t rows) {
      const int64_t groups = typical(shape_[0] * shape_[2]) * (typical(shape_[1]) / (16 * rows));
      return groups >= int64_t{2} * kernel_.target.cores;
    };
    int64_t rows = 4, keys = 8;
    while (rows > 1 && !(fills(rows) && fits(rows, 4))) rows /= 2;
    while (!fits(rows, keys)) keys /= 2;
    kernel_.name = text("attention {}x{}", 16 * rows, 8 * keys);
    code_.set("thread_rows", rows);
    code_.set("thread_keys", keys);
    code_.write_result("y", kEachAxis, 4);
    const Dim groups = shape_[0] * shape_[2] * ceil_div(shape_[1], 16 * rows);
    code_.dispatch("attention_blocks", groups, kBlockThreads);
  }

  /// A second command costs as much as a few turns through the keys.
  int64_t choose_splits(Dim jobs, int64_t keys_per_turn) const {
    constexpr int64_t kMostSplits = 32, kTurnsWorthSplitting = 4;
    const Dim keys = kernel_.operand(1).shape()[1];
    if (!decide_less(kTurnsWorthSplitting * keys_per_turn, keys)) return 1;
    const int64_t wanted = int64_t{4} * kernel_.target.cores / typical(jobs);
    return std::clamp<int64_t>(std::min(wanted, typical(keys) / keys_per_turn), 1, kMostSplits);
  }

  void plan_rows() {
    const auto team = static_cast<int64_t>(
        std::bit_ceil<uint64_t>(std::clamp<int64_t>((widest_quads() + 1) / 2, 4, 32)));
    const Dim jobs = shape_[0] * shape_[1] * shape_[2];
    const int64_t splits = choose_splits(jobs, int64_t{4} * kRowThreads / team);
    kernel_.name = splits > 1 ? text("attention by query split {}", splits) : "attention by query";
    code_.set("team", team);
    code_.set("splits", splits);
    code_.set("is_split", splits > 1);
    if (splits == 1) {
      code_.write_result("y", kEachAxis, 4);
      return code_.dispatch("attention_rows", jobs, kRowThreads);
    }
    const View partials = kernel_.scratch(DType::F32, {jobs * splits, 4 * (value_quads_ + 1)});
    code_.write("partial", partials, {{0}, {1}}, 4);
    code_.dispatch("attention_rows", jobs * splits, kRowThreads);

    Code join(kernel_);
    set_zeroed(join);
    join.read("partial", partials, {{0}, {1}}, 4);
    join.write_result("y", {{0, 1, 2}, {3}}, 4);
    join.set("splits", splits);
    join.set("value_quads", value_quads_);
    Slabs({jobs, 4 * value_quads_}, 0).dispatch(join, "attention_join");
  }

  Kernel& kernel_;
  Code code_;
  Shape shape_;  // of the queries
  int64_t key_quads_, value_quads_;
};

void plan(Kernel& kernel) {
  if (!plan_cudnn(kernel)) Planner(kernel).plan();
}

std::optional<std::string> declines(const Node& node) {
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
