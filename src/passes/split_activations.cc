// A node that reads a tensor past the limit is computed a piece at a time. Each piece computes the
// matching piece of that tensor, and so on back, so that the whole of it never exists.
#include <algorithm>

#include "graph/layout.h"
#include "passes/cuts.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

constexpr int64_t kMaxPieces = 256;
constexpr int kMaxDepth = 512;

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
    const Value part = compute_part(node, {axis, start_, length_}, std::move(operands));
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
