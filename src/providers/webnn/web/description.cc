#include "providers/webnn/web/description.h"

#include <algorithm>

#include "graph/quantized.h"

namespace sanderling::webnn {
namespace {

using JsValue = js::Value;

/// How many views and casts of dequantised weights are looked through.
constexpr int kMaxSteps = 12;

/// WebNN's name for it, or none.
JsValue activation_of(const Program& program) {
  const Opcode opcode = program.back().opcode;
  if (program.size() == 2 && opcode == Opcode::Sigmoid) return "sigmoid";
  if (program.size() == 2 && opcode == Opcode::Tanh) return "tanh";
  return program.size() == 3 && opcode == Opcode::Max && program[1].immediate == 0 ? "relu" : "";
}

JsValue window_of(const op::Window& window) {
  return JsValue::record({{"size", JsValue::array(window.size)},
                          {"stride", JsValue::array(window.stride)},
                          {"dilation", JsValue::array(window.dilation)},
                          {"pad", lengths_of(window.pad)}});
}

JsValue attributes_of(const Op& op) {
  std::vector<js::Field> fields;
  const auto set = [&](const char* key, JsValue value) {
    fields.push_back({key, std::move(value)});
  };
  std::visit(
      [&](const auto& some) {
        if constexpr (requires { some.axis; }) set("axis", some.axis);
        if constexpr (requires { some.axes; }) set("axes", JsValue::array(some.axes));
        if constexpr (requires { some.order; }) set("axes", JsValue::array(some.order));
        if constexpr (requires { some.kind; }) set("kind", static_cast<int>(some.kind));
        if constexpr (requires { some.mode; }) set("kind", static_cast<int>(some.mode));
        if constexpr (requires { some.combine; }) set("kind", static_cast<int>(some.combine));
        if constexpr (requires { some.largest; }) set("flag", some.largest);
        if constexpr (requires { some.center; }) set("flag", some.center);
        if constexpr (requires { some.log; }) set("flag", some.log);
        if constexpr (requires { some.last; }) set("reverse", some.last);
        if constexpr (requires { some.step; }) set("step", some.step);
        if constexpr (requires { some.window; }) set("window", window_of(some.window));
        if constexpr (requires { some.groups; }) set("groups", some.groups);
        if constexpr (requires { some.epsilon; }) set("epsilon", some.epsilon);
        if constexpr (requires { some.bits; }) set("bits", some.bits);
      },
      op);
  if (const auto* pad = std::get_if<op::Pad>(&op)) {
    set("before", lengths_of(pad->before));
    set("after", lengths_of(pad->after));
  } else if (const auto* pool = std::get_if<op::Pool>(&op)) {
    set("before", lengths_of(pool->counted_before));
    set("after", lengths_of(pool->counted_after));
  } else if (const auto* layer = std::get_if<op::Recurrent>(&op)) {
    set("kind", static_cast<int>(layer->cell));
    set("flag",
        layer->cell == op::Recurrent::Gru ? layer->linear_before_reset : layer->couple_forget);
    set("reverse", layer->reverse);
    set("activations", JsValue::array(layer->activations, activation_of));
  }
  return JsValue::record(fields);
}

bool is_cast(const Op& op) {
  const auto* map = std::get_if<op::Map>(&op);
  return map && map->program.size() == 2 && map->program[1].opcode == Opcode::Cast;
}

/// Whether a constant is dequantised from others, and at most viewed and cast after that.
bool is_quantized(Value x) {
  for (int step = 0; step < kMaxSteps && x.constant() && x.constant()->recipe; ++step) {
    if (match_dequantized(x)) return true;
    const Making making = making_of(x);
    if (making.operands.empty() || !(is_view(*making.op) || is_cast(*making.op))) break;
    x = making.operands[0];
  }
  return false;
}

}  // namespace

JsValue lengths_of(const Shape& shape) {
  return JsValue::array(shape, [](Dim length) { return JsValue(pin(length)); });
}

std::vector<int> Description::add(const Node& node) {
  std::vector<int> results;
  if (const auto* map = node.as<op::Map>(); map && !match_dequantized(node.result())) {
    results = {add_program(map->program, node.operands, map->shape, *node.graph)};
  } else {
    results = {add_op(node.op, node.operands, node.results[0])};
  }
  for (int i = 1; i < std::ssize(node.results); ++i) {
    results.push_back(
        push("Result", node.results[i], {results[0]}, JsValue::record({{"axis", i}})));
  }
  for (int i = 0; i < std::ssize(results); ++i) {
    places_[{&node, i}] = results[i];
    // A copy is the operation that it copies.
    if (Value& value = operations[results[i]].value; !value) value = node.result(i);
  }
  return results;
}

JsValue Description::question(const std::vector<int>& results) const {
  const auto record_of = [](const Operation& operation) { return operation.record; };
  return JsValue::record({{"operations", JsValue::array(operations, record_of)},
                          {"results", JsValue::array(results)}});
}

int Description::place_of(Value value) {
  const auto known = places_.find({value.node, value.index});
  if (known != places_.end()) return known->second;
  if (is_view(value.node->op)) return add(*value.node)[0];
  int place = 0;
  if (!value.constant()) {
    inputs.push_back(value);
    place = push("Input", value.type(), {});
    operations[place].value = value;
  } else if (is_quantized(value) && takes_quantized(value)) {
    place = add_quantized(value);
  } else {
    const std::optional<double> number = uniform_value(value);
    place = push("Const", value.type(), {}, {}, number ? JsValue(*number) : JsValue());
    operations[place].value = value;
  }
  return places_[{value.node, value.index}] = place;
}

int Description::add_op(const Op& op, std::vector<Value> operands, const TensorType& type) {
  if (const auto* slice = std::get_if<op::Slice>(&op)) {
    // As an operand, it can change without a new graph.
    operands.push_back(integer(operands[0].graph(), DType::I32, slice->start));
  }
  std::vector<int> places;
  places.reserve(operands.size());
  for (const Value operand : operands) places.push_back(place_of(operand));
  return push(std::holds_alternative<op::Map>(op) ? "Dequantize" : name_of(op), type, places,
              attributes_of(op));
}

int Description::add_program(const Program& program, std::span<const Value> operands,
                             const Shape& shape, Graph& graph) {
  std::vector<int> places;
  for (const auto& [opcode, type, args, immediate] : program) {
    if (opcode == Opcode::Input) {
      places.push_back(place_of(operands[immediate.value()]));
    } else if (opcode == Opcode::Immediate) {
      places.push_back(place_of(broadcast(literal(graph, type, {}, {immediate}), shape)));
    } else {
      std::vector<int> arguments(arity_of(opcode));
      for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = places[args[i]];
      places.push_back(push(name_of(opcode), {type, shape}, arguments));
    }
  }
  return places.back();
}

int Description::add_quantized(Value constant) {
  const auto [op, operands] = making_of(constant);
  if (!is_cast(*op)) return add_op(*op, operands, constant.type());
  return add_program(std::get<op::Map>(*op).program, operands, constant.shape(), constant.graph());
}

bool Description::takes_quantized(Value constant) const {
  Description alone(bridge_);
  return !bridge_.call("objection", {alone.question({alone.add_quantized(constant)})}).exists();
}

int Description::push(const char* op, const TensorType& type, const std::vector<int>& operands,
                      const JsValue& attributes, const JsValue& number) {
  operations.push_back({JsValue::record({{"op", op},
                                         {"type", name_of(type.dtype)},
                                         {"shape", lengths_of(type.shape)},
                                         {"operands", JsValue::array(operands)},
                                         {"attributes", attributes},
                                         {"number", number}})});
  return static_cast<int>(operations.size()) - 1;
}

JsValue question_about(const Node& node, const JsValue& bridge) {
  Description description(bridge);
  return description.question(description.add(node));
}

}  // namespace sanderling::webnn
