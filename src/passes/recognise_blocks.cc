// The QDQ form of MatMulNBits: a DequantizeLinear by blocks along the depth, and a MatMul.
#include "base/scalar.h"
#include "graph/quantized.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// What `x` was cast from, if it was.
Value before_cast(Value x) {
  const auto [op, operands] = making_of(x);
  const auto* map = std::get_if<op::Map>(op);
  const bool casts = map && map->program.size() == 2 && map->program[1].opcode == Opcode::Cast;
  return casts && operands.size() == 1 ? operands[0] : x;
}

Value before_reshape(Value x) {
  const auto [op, operands] = making_of(x);
  return std::holds_alternative<op::Reshape>(*op) ? operands[0] : x;
}

/// [columns, blocks], from what [blocks, block, columns] repeats along its middle axis.
Value by_block(Value x) {
  const Value source = without_broadcast(x);
  if (!source.constant() || source.dim(1) != 1) return {};
  const Value matrix = broadcast(squeeze(source, 1), {x.dim(0), x.dim(2)});
  return swap_axes(matrix, 0, 1);
}

Value recognise(const Node& node) {
  if (!node.as<op::MatMul>() || !node.operands[1].constant()) return {};
  const Value a = node.operands[0];
  const Value weights = node.operands[1];
  const std::optional<Quantized> found = match_dequantized(before_reshape(before_cast(weights)));
  if (!found || weights.rank() != 2 || found->values.rank() != 3) return {};
  const Value values = before_cast(found->values);
  const int64_t block = values.dim(1).value();
  const int bits = bits_of(values.dtype());
  if (!is_integer(values.dtype()) || bits > 8 || block % 16 != 0) return {};
  const Value scales = by_block(found->scale);
  const Value zeros = by_block(found->zero);
  if (!scales || !zeros || values.dim(2) != weights.dim(1)) return {};
  if (is_signed(zeros.dtype()) != is_signed(values.dtype())) return {};

  const Value codes = packed_fields(as_codes(move_axis(values, 2, 0), bits), bits);
  std::vector<Value> operands = {a, codes, cast(scales, a.dtype())};
  const double middle = is_signed(values.dtype()) ? 0 : 1 << (bits - 1);
  const bool zero_points = uniform_value(zeros) != middle;
  if (zero_points) operands.push_back(as_codes(zeros, bits));
  return node.graph->add(op::BlockMatMul{bits, block, zero_points}, std::move(operands));
}

}  // namespace

void recognise_blocks(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(recognise(node)); });
}

}  // namespace sanderling
