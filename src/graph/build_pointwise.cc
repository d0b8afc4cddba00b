// The part of build.h that makes Maps.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "graph/build.h"

namespace sanderling {
namespace {

/// The Scalar that every element of `x` is, if the host knows it.
std::optional<Dim> immediate_of(Value x) {
  x = without_views(x);
  if (const auto* symbolic = x.as<op::Literal>()) {
    const std::vector<Dim>& elements = symbolic->elements;
    if (elements.empty()) return std::nullopt;
    const bool uniform = std::ranges::count(elements, elements[0]) == std::ssize(elements);
    return uniform ? std::optional(elements[0]) : std::nullopt;
  }
  if (!uniform_value(x)) return std::nullopt;
  return load_scalar(x.dtype(), x.constant()->resident.bytes().data());
}

/// One opcode as a Map.
Value map(Opcode opcode, DType type, const std::vector<Value>& arguments) {
  Shape shape;
  for (const Value argument : arguments) shape = broadcast_shapes(shape, argument.shape());

  Program program;
  std::vector<Value> operands;
  Instruction result{opcode, type};
  for (size_t i = 0; i < arguments.size(); ++i) {
    result.args[i] = static_cast<int>(i);
    if (const std::optional<Dim> immediate = immediate_of(arguments[i])) {
      program.push_back({Opcode::Immediate, arguments[i].dtype(), {}, *immediate});
      continue;
    }
    program.push_back({Opcode::Input, arguments[i].dtype(), {}, std::ssize(operands)});
    operands.push_back(arguments[i]);
  }
  program.push_back(result);
  return mapped(arguments[0].graph(), {std::move(program), shape}, std::move(operands));
}

Value value_of(const Term& term, Value beside) {
  if (term.value) return term.value;
  if (!beside) fail(ErrorCode::Internal, "two numbers have no type to take");
  Graph& graph = beside.graph();
  return term.fraction ? real(graph, beside.dtype(), *term.fraction)
                       : integer(graph, beside.dtype(), term.whole);
}

/// `x` itself, where the other operand is the opcode's neutral element.
Value without_neutral(Opcode opcode, Value x, Value other, bool other_is_second) {
  const bool scales = opcode == Opcode::Mul ||
                      (other_is_second && (opcode == Opcode::Div || opcode == Opcode::Pow));
  const bool shifts = opcode == Opcode::Add || (other_is_second && opcode == Opcode::Sub);
  if ((!scales && !shifts) || x.dtype() != other.dtype()) return {};
  const std::optional<double> number = uniform_value(other);
  if (number != (scales ? 1.0 : 0.0)) return {};
  // -0 + 0 is 0, so the zero that adds nothing to a float is the negative one.
  if (shifts && is_float(x.dtype()) && std::signbit(*number) != (opcode == Opcode::Add)) return {};
  return broadcast(x, broadcast_shapes(x.shape(), other.shape()));
}

}  // namespace

Value mapped(Graph& graph, op::Map map, std::vector<Value> operands) {
  const Shape shape = std::exchange(map.shape, Shape(map.shape.size(), 1));
  for (Value& operand : operands) {
    operand = without_broadcast(operand);
    map.shape = broadcast_shapes(map.shape, operand.shape());
  }
  for (Value& operand : operands) operand = broadcast(operand, map.shape);
  return broadcast(graph.add(std::move(map), std::move(operands)), shape);
}

Value apply(Opcode opcode, Value x) {
  const bool tests = opcode == Opcode::IsNan || opcode == Opcode::IsInf;
  return map(opcode, tests ? DType::Bool : x.dtype(), {x});
}

Value apply(Opcode opcode, const Term& a, const Term& b) {
  const Value first = value_of(a, b.value);
  const Value second = value_of(b, a.value);
  if (const Value same = without_neutral(opcode, first, second, true)) return same;
  if (const Value same = without_neutral(opcode, second, first, false)) return same;
  // Small whole powers are products, which are quicker and exact.
  if (opcode == Opcode::Pow && first.dtype() == second.dtype()) {
    const std::optional<double> exponent = uniform_value(second);
    if (exponent == 2.0 || exponent == 3.0) {
      const Value power = exponent == 2.0 ? first * first : first * first * first;
      return broadcast(power, broadcast_shapes(first.shape(), second.shape()));
    }
  }
  return map(opcode, opcode >= Opcode::Equal ? DType::Bool : first.dtype(), {first, second});
}

Value select(Value condition, const Term& if_true, const Term& if_false) {
  const Value yes = value_of(if_true, if_false.value);
  const Value no = value_of(if_false, if_true.value);
  const Value selected = map(Opcode::Select, yes.dtype(), {condition, yes, no});
  const std::optional<double> known = uniform_value(condition);
  return known ? broadcast(*known != 0 ? yes : no, selected.shape()) : selected;
}

Value cast(Value x, DType type) { return x.dtype() == type ? x : map(Opcode::Cast, type, {x}); }

Value bitcast(Value x, DType type) {
  return x.dtype() == type ? x : map(Opcode::Bitcast, type, {x});
}

Program program_of(Graph& graph, DType type, const std::function<Value(Value)>& function) {
  const Value argument = graph.add(op::Input{-1, {type, {}}}, {});
  Program program = copy_program(type);
  std::vector<std::pair<Value, int>> computed = {{argument, 0}};
  const std::function<int(Value)> emit = [&](Value value) {
    const auto known = std::ranges::find(computed, value, &std::pair<Value, int>::first);
    if (known != computed.end()) return known->second;
    if (const std::optional<Dim> immediate = immediate_of(value)) {
      program.push_back({Opcode::Immediate, value.dtype(), {}, *immediate});
      return static_cast<int>(program.size()) - 1;
    }
    const auto* step = value.as<op::Map>();
    if (!step) fail(ErrorCode::Internal, "{} is not pointwise", name_of(value.node->op));
    std::vector<int> inputs;
    for (const Value operand : value.node->operands) inputs.push_back(emit(operand));
    computed.emplace_back(value, append(program, step->program, inputs));
    return computed.back().second;
  };
  program.resize(emit(function(argument)) + 1);
  return program;
}

}  // namespace sanderling
