// A node that reads a tensor past the limit is computed a piece at a time. Each piece computes the
// matching piece of that tensor, and so on back, so that the whole of it never exists.
#include <algorithm>

#include "graph/layout.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

constexpr int64_t kMaxPieces = 256;
constexpr int kMaxDepth = 512;
constexpr int kWhole = -1;

/// For each operand the axis to cut, so that the pieces give the pieces of the result's `axis`.
using Cuts = std::optional<std::vector<int>>;

Cuts cuts_of_view(const Node& node, int axis) {
  const Shape& shape = node.results[0].shape;
  const Shape& source = node.operands[0].shape();
  if (const auto* permute = node.as<op::Permute>()) return std::vector{permute->order[axis]};
  if (node.as<op::Broadcast>()) return std::vector{source[axis] == shape[axis] ? axis : kWhole};
  if (const auto* slice = node.as<op::Slice>())
    return slice->axis == axis ? Cuts() : std::vector{axis};
  const Dim outer = product(std::span(shape).first(axis));
  for (int same = 0; same < std::ssize(source); ++same) {
    if (source[same] == shape[axis] && product(std::span(source).first(same)) == outer)
      return std::vector{same};
  }
  return std::nullopt;
}

Cuts cuts_of(const Node& node, int axis) {
  if (is_view(node.op)) return cuts_of_view(node, axis);
  const int rank = node.result().rank();
  std::vector<int> cuts(node.operands.size(), kWhole);
  if (node.as<op::MatMul>()) {
    if (axis < rank - 1) cuts[0] = axis;
    if (axis == rank - 1) cuts[1] = node.operands[1].rank() - 1;
    if (axis < rank - 2 && node.operands[1].rank() == rank) cuts[1] = axis;
    return cuts;
  }
  if (node.as<op::BlockMatMul>()) {
    if (axis < rank - 1) cuts[0] = axis;
    if (axis == rank - 1) std::fill(cuts.begin() + 1, cuts.end(), 0);
    return cuts;
  }
  if (const auto* attention = node.as<op::Attention>()) {
    if (axis == 0) std::fill(cuts.begin(), cuts.end() - attention->sinks, 0);
    if (axis == 0) return cuts;
    if (axis != 1 || attention->causal) return std::nullopt;
    cuts[0] = 1;
    std::fill(cuts.begin() + 3, cuts.end() - attention->sinks, 2);  // the bias and the mask
    return cuts;
  }
  const auto is_independent = [&]<class T>(const T& some) {
    if constexpr (std::is_same_v<T, op::Gather> || std::is_same_v<T, op::TopK>) return false;
    if constexpr (requires { some.window; }) return axis == 0;
    if constexpr (requires { some.before; }) return some.before[axis] == 0 && some.after[axis] == 0;
    if constexpr (requires { some.axes; }) return std::ranges::count(some.axes, axis) == 0;
    if constexpr (requires { some.axis; }) return some.axis != axis;
    return std::is_same_v<T, op::Map>;
  };
  if (!std::visit(is_independent, node.op)) return std::nullopt;
  if (node.as<op::Map>() || node.as<op::Concat>() || node.as<op::Norm>())
    return std::vector(cuts.size(), axis);
  cuts[0] = axis;
  return cuts;
}

Dim bytes_of(Value value) { return value.size() * static_cast<int64_t>(size_of(value.dtype())); }

class Splitter {
 public:
  explicit Splitter(int64_t max_bytes) : max_bytes_(max_bytes) {}

  bool is_too_large(Value value) const {
    const Value stored = view_of(value).base;
    return !is_leaf(stored.node->op) && decide_less(max_bytes_, bytes_of(stored));
  }

  /// `value` as the Concat of its pieces along the axis, or null if it cannot be cut there.
  Value split(Value value, int axis) {
    const Dim length = value.dim(axis);
    if (length.value() < 2) return {};
    largest_ = 0;
    if (!piece(value, axis, 0, 1)) return {};  // a trial, which finds the largest tensor on the way
    const int64_t most = max_bytes_ / std::max<int64_t>(largest_, 1);
    const int64_t count = most == 0 ? kMaxPieces + 1 : (length.value() + most - 1) / most;
    if (count > kMaxPieces) return {};
    const Dim step = ceil_div(length, count);
    std::vector<Value> pieces;
    for (int64_t i = 0; i < count; ++i) {
      const Dim start = min(step * i, length);
      pieces.push_back(piece(value, axis, start, min(step, length - start)));
    }
    return reshape(concat(std::move(pieces), axis), value.shape());
  }

 private:
  Value piece(Value value, int axis, Dim start, Dim length) {
    start_ = start;
    length_ = length;
    pieces_.clear();
    return computed_piece(value, axis, 0);
  }

  Value computed_piece(Value value, int axis, int depth) {
    if (const auto known = pieces_.find({value.node, axis}); known != pieces_.end()) {
      return known->second;
    }
    const Node& node = *value.node;
    const Cuts cuts = depth < kMaxDepth ? cuts_of(node, axis) : std::nullopt;
    if (!cuts) return {};
    std::vector<Value> operands = node.operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      const int cut = (*cuts)[i];
      if (is_too_large(operands[i])) {
        operands[i] = cut == kWhole ? Value() : computed_piece(operands[i], cut, depth + 1);
      } else if (cut != kWhole) {
        operands[i] = slice(operands[i], cut, start_, length_);
      }
      if (!operands[i]) return {};
    }
    Op op = node.op;
    std::visit(
        [&](auto& some) {
          if constexpr (requires { some.shape; }) some.shape[axis] = length_;
        },
        op);
    node.graph->origins = node.origins;
    const Value part = node.graph->add(std::move(op), std::move(operands));
    const bool is_stored = view_of(part).base == part;
    if (is_stored) largest_ = std::max(largest_, bytes_of(part).value());
    return pieces_[{&node, axis}] = part;
  }

  int64_t max_bytes_;
  int64_t largest_ = 0;
  Dim start_, length_;
  std::map<std::pair<const Node*, int>, Value> pieces_;
};

}  // namespace

void split_activations(Graph& graph, int64_t max_bytes) {
  Splitter splitter(max_bytes);
  const auto is_too_large = [&](Value value) { return splitter.is_too_large(value); };
  rewrite(graph, [&](const Node& node, const Uses&) -> std::vector<Value> {
    const Value result = node.result();
    if (is_view(node.op) || is_too_large(result)) return {};
    if (std::ranges::none_of(node.operands, is_too_large)) return {};
    for (int axis = 0; axis < result.rank(); ++axis) {
      if (const Value whole = splitter.split(result, axis)) return {whole};
    }
    return {};
  });
}

}  // namespace sanderling
