#include "passes/passes.h"
#include "passes/projection.h"

namespace sanderling {
namespace {

Value fold(Value value, Opcode opcode, const Uses& uses) {
  const std::vector<Value> arguments = match(value, opcode);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (uses.of(arguments[i]) > 1 || arguments[i].shape() != value.shape()) continue;
    const Projection projection = match_projection(arguments[i], uses);
    if (!projection.product) continue;
    const Value vector = as_channel_vector(arguments[1 - i], value.dim(-1));
    if (!vector) continue;
    if (opcode == Opcode::Add) {
      return projection.bias ? projection.product->result() + (projection.bias + vector) : Value();
    }
    // One number is free in the epilogue, and scaled weights could leave a narrow float's range.
    if (uniform_value(vector) || bits_of(value.dtype()) < 32) continue;
    if (projection.product->as<op::BlockMatMul>()) continue;
    const Value weights = projection.weights()[0] * vector;
    if (!weights.constant()) continue;
    absorb_origins(*projection.product);
    const Value product =
        rebuild(*projection.product, {projection.product->operands[0], weights})[0];
    return projection.bias ? product + projection.bias * vector : product;
  }
  return {};
}

}  // namespace

void fold_scales(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses& uses) {
    const Value scaled = fold(node.result(), Opcode::Mul, uses);
    return one_or_none(scaled ? scaled : fold(node.result(), Opcode::Add, uses));
  });
}

}  // namespace sanderling
