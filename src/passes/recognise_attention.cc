#include "graph/layout.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// Exporters put no more than this between the two products.
constexpr int kMaxSteps = 8;

/// Scores as `scale` * `product`, within `softcap` if that is not zero, and zero unless all of
/// `masks` are true; plus the sum of `biases`.
struct Scores {
  Value product;
  double scale = 1, softcap = 0;
  std::vector<Value> biases, masks;
};

/// The operand of a Cast between floats, or of a Reshape of the leading axes.
Value under_relabelling(Value value) {
  const std::vector<Value> cast = match(value, Opcode::Cast);
  if (!cast.empty()) return is_float(cast[0].dtype()) ? cast[0] : Value();
  if (!value.as<op::Reshape>()) return {};
  const Value source = value.node->operands[0];
  const bool same_matrix = source.rank() >= 2 && value.rank() >= 2 &&
                           source.dim(-1) == value.dim(-1) && source.dim(-2) == value.dim(-2);
  return same_matrix ? source : Value();
}

Scores match_scores(Value value, int steps) {
  if (!value || steps == 0) return {};
  if (value.as<op::MatMul>()) return {value.node->operands[1].constant() ? Value() : value};
  if (const Value source = under_relabelling(value)) return match_scores(source, steps - 1);
  const auto scores_in = [&](Value part) {
    return part.shape() == value.shape() ? match_scores(part, steps - 1) : Scores();
  };

  if (const WithNumber scaled = match_number(value, Opcode::Mul); scaled.value) {
    if (!is_moderate(scaled.number)) return {};
    const std::vector<Value> squashed = match(scaled.value, Opcode::Tanh);
    Scores scores = scores_in(squashed.empty() ? scaled.value : squashed[0]);
    if (scores.softcap != 0) return {};
    if (!squashed.empty()) {
      if (!scores.biases.empty() || scaled.number <= 0) return {};
      scores.softcap = scaled.number;
    }
    scores.scale *= scaled.number;
    for (Value& bias : scores.biases) bias = bias * scaled.number;
    return scores;
  }
  const std::vector<Value> terms = match(value, Opcode::Add);
  for (size_t i = 0; i < terms.size(); ++i) {
    Scores scores = scores_in(terms[i]);
    scores.biases.push_back(broadcast(terms[1 - i], value.shape()));
    if (scores.product) return scores;
  }
  const std::vector<Value> choice = match(value, Opcode::Select);
  for (size_t i = 1; i < choice.size(); ++i) {
    const Value fill = choice[3 - i];
    if (!uniform_value(fill)) continue;
    Scores scores = scores_in(choice[i]);
    const Value mask = broadcast(i == 1 ? choice[0] : ~choice[0], value.shape());
    // The fill replaces what has been added so far, too.
    Value kept = real(value.graph(), value.dtype(), -0.0);
    for (const Value bias : scores.biases) {
      if (bias.dtype() != value.dtype()) return {};
      kept = kept + reshape(bias, value.shape());
    }
    scores.biases = {broadcast(select(mask, kept, fill), value.shape())};
    scores.masks.push_back(mask);
    return scores;
  }
  return {};
}

const Node* match_softmax(Value weights, op::Attention::Zeroed& zeroed) {
  for (int step = 0; weights && step < kMaxSteps; ++step) {
    if (const auto* softmax = weights.as<op::Softmax>()) {
      return !softmax->log && softmax->axis == weights.rank() - 1 ? weights.node : nullptr;
    }
    // PyTorch's way to give zeros for a query that sees no key.
    const std::vector<Value> choice = match(weights, Opcode::Select);
    const bool clears_nan = !choice.empty() && uniform_value(choice[1]) == 0.0 &&
                            match(choice[0], Opcode::IsNan) == std::vector{choice[2]};
    if (clears_nan) zeroed = op::Attention::All;
    weights = clears_nan ? choice[2] : under_relabelling(weights);
  }
  return nullptr;
}

/// `x` without a constant factor, which may be below views, and which goes into `scale`.
Value unscaled(Value x, double& scale, int steps = kMaxSteps) {
  if (steps > 0 && is_view(x.node->op)) {
    return rebuild(*x.node, {unscaled(x.node->operands[0], scale, steps - 1)})[0];
  }
  const WithNumber scaled = match_number(x, Opcode::Mul);
  if (!scaled.value || scaled.value.shape() != x.shape() || !is_moderate(scaled.number)) return x;
  scale *= scaled.number;
  return scaled.value;
}

/// K, from the K' that the first product reads, with its leading axes in any shape.
Value untransposed(Value keys) {
  const Value source = keys.as<op::Reshape>() ? under_relabelling(keys) : Value();
  return swap_axes(source ? source : keys, -1, -2);
}

Value recognise(const Node& node) {
  if (!node.as<op::MatMul>() || node.operands[1].rank() != node.operands[0].rank()) return {};
  op::Attention::Zeroed zeroed = op::Attention::None;
  const Node* softmax = match_softmax(node.operands[0], zeroed);
  Scores scores = softmax ? match_scores(softmax->operands[0], kMaxSteps) : Scores();
  const DType type = node.results[0].dtype;
  if (!scores.product || scores.product.dtype() != type) return {};
  const std::vector<Value>& qk = scores.product.node->operands;
  if (qk[0].rank() != qk[1].rank()) return {};

  // A mask is cheap to view only in the shape in which it was added, so that sets batch and heads.
  const Shape& shape = (scores.biases.empty() ? scores.product : scores.biases.back()).shape();
  const auto leading = std::span(shape).first(shape.size() - 2);
  const Dim heads = leading.size() < 2 ? 1 : leading.back();
  const Dim batch = product(leading.size() < 2 ? leading : leading.first(leading.size() - 1));
  const auto by_head = [&](Value x) { return reshape(x, {batch, heads, x.dim(-2), x.dim(-1)}); };

  std::vector<Value> operands = {
      swap_axes(by_head(unscaled(qk[0], scores.scale)), 1, 2),
      swap_axes(by_head(untransposed(unscaled(qk[1], scores.scale))), 1, 2),
      swap_axes(by_head(node.operands[1]), 1, 2)};
  Value bias;
  for (const Value term : scores.biases) {
    if (term.dtype() != type) return {};  // a wider mask may not fit the operands' type
    bias = bias ? bias + by_head(term) : by_head(term);
  }
  Value mask;
  for (const Value term : scores.masks) mask = mask ? mask & by_head(term) : by_head(term);
  if (mask || (bias && uniform_value(bias) != 0.0)) operands.push_back(bias);
  if (mask) operands.push_back(mask);

  absorb_origins(*softmax);
  absorb_origins(*scores.product.node);
  const op::Attention attention{
      .scale = scores.scale, .softcap = scores.softcap, .masked = !!mask, .zeroed = zeroed};
  const Value attended = node.graph->add(attention, std::move(operands));
  return reshape(swap_axes(attended, 1, 2), node.results[0].shape);
}

/// Keys or values [batch, t, heads, d] without the repeats that gave each query head its own.
Value unrepeated(Value x) {
  const auto [merged, layout] = view_of(x);
  if (!merged.as<op::Reshape>() || merged.size() != x.size()) return {};
  const Value repeated = merged.node->operands[0];
  const Value source = without_broadcast(repeated);
  if (source == repeated || source.rank() != 5) return {};
  const Shape heads_first = {x.dim(0), x.dim(2), x.dim(1), x.dim(3)};
  const Shape groups = {x.dim(0), source.dim(1), 1, x.dim(1), x.dim(3)};
  if (source.shape() != groups || source.dim(1) * repeated.dim(2) != x.dim(2) ||
      layout != viewed(Layout::dense(heads_first), op::Permute{{0, 2, 1, 3}})) {
    return {};
  }
  return swap_axes(squeeze(source, 2), 1, 2);
}

Value share_heads(const Node& node) {
  if (!node.as<op::Attention>()) return {};
  std::vector<Value> operands = node.operands;
  const Value k = operands[1] = unrepeated(operands[1]);
  const Value v = operands[2] = unrepeated(operands[2]);
  return k && v && k.dim(2) == v.dim(2) ? node.graph->add(node.op, std::move(operands)) : Value();
}

}  // namespace

void recognise_attention(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(recognise(node)); });
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(share_heads(node)); });
}

}  // namespace sanderling
