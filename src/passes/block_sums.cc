// Adding terms to one float loses more of each as the sum grows: ten million are off by a percent.
// A library's or a browser's product may add in any order, so long ones are cut up here.
#include <algorithm>

#include "passes/passes.h"
#include "passes/projection.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

constexpr int64_t kLongestSum = 1 << 17;
constexpr int64_t kMostBlocks = 64;

/// The axis of the weights to cut: a Conv's channels if they are enough, or its window's longest.
int axis_to_cut(const Node& node, int64_t blocks) {
  const Value w = node.operands[1];
  const auto* conv = node.as<op::Conv>();
  if (!conv || (conv->groups == 1 && decide_less_equal(blocks, w.dim(-2)))) return w.rank() - 2;
  const std::vector<int64_t>& size = conv->window.size;
  return static_cast<int>(std::ranges::max_element(size) - size.begin());
}

/// What a range of the weights along `axis` adds to the result.
Value block_of(Op op, Value x, Value w, int axis, Dim start, Dim length) {
  if (axis == w.rank() - 2) {
    x = slice(x, -1, start, length);
  } else {
    op::Window& window = std::get<op::Conv>(op).window;
    window.size[axis] = pin(length);
    window.pad[axis] = window.pad[axis] - start * window.dilation[axis];
  }
  return x.graph().add(std::move(op), {x, slice(w, axis, start, length)});
}

Value in_blocks(const Node& node) {
  const DType type = node.results[0].dtype;
  const bool multiplies = node.as<op::MatMul>() || node.as<op::Conv>();
  if (!multiplies || !is_float(type) || type == DType::F64) return {};
  int64_t blocks = 1;
  while (blocks < kMostBlocks && decide_less(blocks * kLongestSum, depth_of(node))) blocks *= 2;
  if (blocks == 1) return {};

  // A block's sum may not be rounded to a narrow float.
  const Value x = cast(node.operands[0], DType::F32);
  const Value w = cast(node.operands[1], DType::F32);
  const int axis = axis_to_cut(node, blocks);
  if (decide_less(w.dim(axis), blocks)) return {};
  Value sum;
  for (int64_t i = 0; i < blocks; ++i) {
    const Dim start = floor_div(w.dim(axis) * i, blocks);
    const Dim end = floor_div(w.dim(axis) * (i + 1), blocks);
    const Value block = block_of(node.op, x, w, axis, start, end - start);
    sum = sum ? sum + block : block;
  }
  return cast(sum, type);
}

}  // namespace

void block_sums(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(in_blocks(node)); });
}

}  // namespace sanderling
