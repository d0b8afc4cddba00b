#include "graph/layout.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

constexpr int kMaxSteps = 8;

std::optional<Dim> number_in(Value x) {
  if (const auto* symbolic = x.as<op::Literal>(); symbolic && x.rank() == 0)
    return symbolic->elements[0];
  const std::optional<double> fixed = uniform_value(x);
  if (!fixed || std::abs(*fixed) > INT32_MAX) return {};
  return static_cast<int64_t>(*fixed);
}

/// If `x` counts along its axes as the places in a layout do, that layout.
std::optional<Layout> counting(Value x, int steps = kMaxSteps) {
  if (x.as<op::Iota>()) return Layout::dense(x.shape());
  if (steps == 0) return {};
  if (is_view(x.node->op)) {
    const std::optional<Layout> source = counting(x.node->operands[0], steps - 1);
    return source ? viewed(*source, x.node->op) : source;
  }
  // Narrower integers may wrap.
  if (x.dtype() != DType::I64) return {};
  if (const auto number = number_in(x)) return Layout{x.shape(), Shape(x.rank(), 0), *number};
  const auto part = [&](Value term) { return counting(broadcast(term, x.shape()), steps - 1); };
  if (const auto source = match(x, Opcode::Cast); !source.empty()) return part(source[0]);
  if (const auto factors = match(x, Opcode::Mul); !factors.empty()) {
    const bool is_second = number_in(factors[1]).has_value();
    const std::optional<Dim> factor = number_in(factors[is_second]);
    std::optional<Layout> product = factor ? part(factors[!is_second]) : std::nullopt;
    // Only a plain count, so that nothing overflows.
    if (!product || product->offset != 0) return {};
    for (Dim& stride : product->strides) {
      if (stride != 0 && stride != 1) return {};
      stride = stride * *factor;
    }
    return product;
  }
  const std::vector<Value> terms = match(x, Opcode::Add);
  std::optional<Layout> sum = terms.empty() ? std::nullopt : part(terms[0]);
  const std::optional<Layout> other = sum ? part(terms[1]) : std::nullopt;
  if (!other) return {};
  for (int axis = 0; axis < x.rank(); ++axis)
    sum->strides[axis] = sum->strides[axis] + other->strides[axis];
  sum->offset = sum->offset + other->offset;
  return sum;
}

Value as_slice(const Node& gather) {
  const Value x = gather.operands[0];
  const int axis = gather.as<op::Gather>()->axis;
  const std::optional<Layout> places = counting(gather.operands[1]);
  if (!places || !places->is_dense()) return {};
  const Dim start = places->offset, count = product(places->shape);
  if (decide_less(start, 0) || decide_less(x.dim(axis) - count, start)) return {};
  return reshape(slice(x, axis, start, count), gather.results[0].shape);
}

bool is_always_true(Value x) {
  const std::vector<Value> sides = match(x, Opcode::LessEqual);
  if (sides.empty() || uniform_value(sides[0]) != 0.0) return false;
  const std::optional<Layout> count = counting(sides[1]);
  const auto is_natural = [](Dim step) { return known_less_equal(0, step); };
  return count && is_natural(count->offset) && std::ranges::all_of(count->strides, is_natural);
}

Value resolve(const Node& node) {
  if (node.as<op::Gather>()) return as_slice(node);
  const auto* map = node.as<op::Map>();
  if (!map) return {};
  if (is_always_true(node.result()))
    return broadcast(real(*node.graph, DType::Bool, 1), map->shape);
  // Its operands may vary along fewer axes than they did.
  return mapped(*node.graph, *map, node.operands);
}

}  // namespace

void resolve_counting(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(resolve(node)); });
}

}  // namespace sanderling
