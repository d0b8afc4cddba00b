#include "passes/widen.h"

#include <algorithm>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

bool is_half(DType type) { return type == DType::F16 || type == DType::BF16; }

void widen(Program& program) {
  for (Instruction& instruction : program) {
    if (is_half(instruction.type)) instruction.type = DType::F32;
  }
}

}  // namespace

std::vector<Value> widened(const Node& node, const std::function<Value(Value)>& to_f32) {
  if (node.as<op::Host>() || !match(node.result(), Opcode::Bitcast).empty()) return {};
  Op op = node.op;
  auto* map = std::get_if<op::Map>(&op);
  std::vector<Value> operands = node.operands;
  for (Value& operand : operands) {
    if (map ? is_half(operand.dtype())
            : is_float(operand.dtype()) && bits_of(operand.dtype()) < 32) {
      operand = to_f32(operand);
    }
  }
  if (operands == node.operands) return {};
  if (map) widen(map->program);
  if (auto* layer = std::get_if<op::Recurrent>(&op))
    std::ranges::for_each(layer->activations, widen);
  return node.graph->add_all(std::move(op), std::move(operands));
}

std::vector<Value> narrowed(std::vector<Value> values, const Node& node) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = cast(values[i], node.results[i].dtype);
  return values;
}

Value unrounded(Value x) {
  const std::vector<Value> rounded = match(without_broadcast(x), Opcode::Cast);
  const bool was_f32 = is_half(x.dtype()) && !rounded.empty() && rounded[0].dtype() == DType::F32;
  return was_f32 ? broadcast(rounded[0], x.shape()) : cast(x, DType::F32);
}

void compute_in_f32(Graph& graph) {
  rewrite(graph, [&](const Node& node, const Uses&) -> std::vector<Value> {
    if (node.as<op::Broadcast>()) return {};
    return narrowed(widened(node, unrounded), node);
  });
}

}  // namespace sanderling
