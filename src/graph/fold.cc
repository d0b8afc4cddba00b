#include "graph/fold.h"

#include <algorithm>

#include "base/buffer.h"
#include "graph/build.h"
#include "graph/shape_arithmetic.h"

namespace sanderling {
namespace {

/// Above this, a result that is much larger than its operands is better computed in each run.
constexpr size_t kFreeGrowthBytes = size_t{1} << 20;
constexpr size_t kMaxRecipeCost = 1024;

bool is_fixed(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

bool is_small(const TensorType& type) {
  return type.dtype != DType::String && is_fixed(type.shape) &&
         product(type.shape).value() <= kMaxLiteralElements;
}

/// The op with plain numbers for its dimensions, if they are all constant.
std::optional<Op> without_symbols(Op op) {
  bool fixed = true;
  for_each_dim(op, [&](Dim& dim) {
    fixed = fixed && dim.is_constant();
    dim = dim.value();
  });
  return fixed ? std::optional(std::move(op)) : std::nullopt;
}

Value fold_to_literal(Graph& graph, const Op& op, std::span<const Value> operands,
                      const TensorType& result) {
  const auto is_at_hand = [](Value operand) {
    return is_small(operand.type()) &&
           (operand.as<op::Literal>() || (operand.constant() && operand.constant()->resident));
  };
  if (!is_shape_arithmetic(op) || !is_small(result)) return {};
  if (!std::ranges::all_of(operands, is_at_hand)) return {};
  // Picking elements by a symbol would cost a compile for each of its values.
  const auto* slice = std::get_if<op::Slice>(&op);
  if (slice && !slice->start.is_constant()) return {};
  if (std::holds_alternative<op::Gather>(op) && !operands[1].constant()) return {};

  std::vector<op::Literal> literals;
  for (const Value operand : operands) {
    const auto* known = operand.as<op::Literal>();
    literals.push_back(
        {operand.type(), known ? known->elements : elements_of(operand.constant()->resident)});
  }
  return literal(graph, result.dtype, result.shape, compute_on_host(op, literals, result));
}

/// The CPU computes anything in F32 and in integers, and moves or maps any type.
bool can_evaluate(const Op& op, std::span<const Value> operands,
                  std::span<const TensorType> results) {
  if (std::holds_alternative<op::Random>(op) || std::holds_alternative<op::Quantize>(op))
    return false;
  if (std::holds_alternative<op::Host>(op)) {  // nothing would own the strings that it made
    return std::ranges::count(results, DType::String, &TensorType::dtype) == 0;
  }
  const bool moves = is_shape_arithmetic(op) && !std::holds_alternative<op::Reduce>(op);
  return moves || std::holds_alternative<op::Pad>(op) || !is_float(operands[0].dtype()) ||
         operands[0].dtype() == DType::F32;
}

std::vector<Value> fold_to_recipe(Graph& graph, const Op& op, std::span<const Value> operands,
                                  std::span<const TensorType> results) {
  size_t operand_bytes = 0;
  size_t cost = 0;
  for (const Value operand : operands) {
    const Constant* source = without_broadcast(operand).constant();
    if (!source || !is_fixed(operand.shape())) return {};
    operand_bytes += source->bytes();
    cost += source->cost + 1;
  }
  // A Broadcast is free as a view, and so is a view of one.
  if (std::holds_alternative<op::Broadcast>(op) || (is_view(op) && !operands[0].constant())) {
    return {};
  }
  const std::optional<Op> recipe = without_symbols(op);
  if (!recipe || cost > kMaxRecipeCost || !can_evaluate(op, operands, results)) return {};
  for (const TensorType& result : results) {
    const size_t bytes = byte_count(result.dtype, values_of(result.shape));
    if (bytes > std::max(kFreeGrowthBytes, 2 * operand_bytes)) return {};
  }

  std::vector<const Constant*> sources;
  for (const Value operand : operands) {
    const Constant* source = without_broadcast(operand).constant();
    if (!operand.constant()) {
      const op::Broadcast repeat{to_shape(values_of(operand.shape()))};
      source = graph.constants.derive(repeat, {source}, {&operand.type(), 1})[0];
    }
    sources.push_back(source);
  }
  const bool at_hand =
      std::ranges::all_of(sources, [](auto* source) { return !!source->resident; });
  std::vector<Value> folded;
  for (const Constant* derived : graph.constants.derive(*recipe, sources, results)) {
    if (at_hand && derived->dtype != DType::String && derived->bytes() <= Constants::kSmallBytes) {
      derived = graph.constants.add(graph.constants.read(derived));
    }
    folded.push_back(constant(graph, derived));
  }
  return folded;
}

}  // namespace

std::vector<Value> fold(Graph& graph, const Op& op, std::span<const Value> operands,
                        std::span<const TensorType> results) {
  if (const Value folded = fold_to_literal(graph, op, operands, results[0])) return {folded};
  return fold_to_recipe(graph, op, operands, results);
}

}  // namespace sanderling
