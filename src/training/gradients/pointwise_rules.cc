#include <numbers>

#include "training/gradients/backward.h"

namespace sanderling::training {
namespace {

using enum Opcode;
using Arguments = std::array<Value, 3>;

Value root(Value x) { return apply(Sqrt, x); }

/// Where it can, a slope comes from the result y, so that x need not be kept. Null if it is zero.
Value of_unary(Opcode opcode, Value x, Value y, Value dy) {
  using std::numbers::inv_sqrtpi;
  constexpr double kRootHalf = std::numbers::sqrt2 / 2;
  switch (opcode) {
    case Cast: return cast(dy, x.dtype());
    case Abs: return dy * apply(Sign, x);
    case Neg: return -dy;
    case Sqrt: return dy * 0.5 / y;
    case Exp: return dy * y;
    case Log: return dy / x;
    case Sin: return dy * apply(Cos, x);
    case Cos: return -dy * apply(Sin, x);
    case Tan: return dy * (1 + y * y);
    case Asin: return dy / root(1 - x * x);
    case Acos: return -dy / root(1 - x * x);
    case Atan: return dy / (1 + x * x);
    case Sinh: return dy * apply(Cosh, x);
    case Cosh: return dy * apply(Sinh, x);
    case Tanh: return dy * (1 - y * y);
    case Asinh: return dy / root(x * x + 1);
    case Acosh: return dy / root(x * x - 1);
    case Atanh: return dy / (1 - x * x);
    case Erf: return dy * apply(Exp, -x * x) * (2 * inv_sqrtpi);
    case Sigmoid: return dy * y * (1 - y);
    case Gelu: {
      const Value density = apply(Exp, x * x * -0.5) * (kRootHalf * inv_sqrtpi);
      return dy * (apply(Erf, x * kRootHalf) * 0.5 + 0.5 + x * density);
    }
    default: return {};
  }
}

/// On a tie Min and Max favour their second argument, so a Relu's slope at zero is zero.
Value of_binary(Opcode opcode, bool first, Value a, Value b, Value y, Value dy) {
  const auto chosen = [&](Value first_wins) {
    return first ? select(first_wins, dy, 0) : select(first_wins, 0, dy);
  };
  switch (opcode) {
    case Add: return dy;
    case Sub: return first ? dy : -dy;
    case Mul: return dy * (first ? b : a);
    case Div: return first ? dy / b : -(dy / b) * y;
    case Rem: return first ? dy : dy * apply(Round, (y - a) / b);
    case Pow:
      return first ? select(equal(b, 0), 0, dy * b * apply(Pow, a, b - 1))
                   : select(equal(a, 0), 0, dy * y * apply(Log, a));
    case Min: return chosen(less(y, b));
    case Max: return chosen(less(b, y));
    default: return {};
  }
}

Value of_argument(Opcode opcode, int which, const Arguments& x, Value y, Value dy) {
  if (opcode == Select) return which == 1 ? select(x[0], dy, 0) : select(x[0], 0, dy);
  return arity_of(opcode) == 1 ? of_unary(opcode, x[0], y, dy)
                               : of_binary(opcode, which == 0, x[0], x[1], y, dy);
}

Value computed(const Instruction& step, const Arguments& x) {
  if (step.opcode == Cast) return cast(x[0], step.type);
  if (step.opcode == Bitcast) return bitcast(x[0], step.type);
  if (step.opcode == Select) return select(x[0], x[1], x[2]);
  return arity_of(step.opcode) == 1 ? apply(step.opcode, x[0]) : apply(step.opcode, x[0], x[1]);
}

Arguments arguments_of(const Instruction& step, std::span<const Value> values) {
  Arguments arguments;
  for (int i = 0; i < arity_of(step.opcode); ++i) arguments[i] = values[step.args[i]];
  return arguments;
}

}  // namespace

std::vector<Value> spell_out(std::span<const Instruction> program, std::span<const Value> inputs,
                             Graph& graph, const Shape& shape) {
  std::vector<Value> values;
  for (const Instruction& step : program) {
    if (step.opcode == Input) {
      values.push_back(inputs[step.immediate.value()]);
    } else if (step.opcode == Immediate) {
      values.push_back(broadcast(literal(graph, step.type, {}, {step.immediate}), shape));
    } else {
      values.push_back(computed(step, arguments_of(step, values)));
    }
  }
  return values;
}

/// Passes the gradient through the last instruction. The tape comes to the others as Maps of their
/// own.
void differentiate(const op::Map& map, const Backward& back) {
  const std::vector<Value> values =
      spell_out(map.program, back.node.operands, back.graph(), map.shape);
  const Arguments arguments = arguments_of(map.program.back(), values);
  const Opcode last = map.program.back().opcode;
  if (last == Input) return back.tape.add(values.back(), back.dy);
  for (int i = 0; i < arity_of(last); ++i) {
    if (!back.tape.varies(arguments[i])) continue;
    if (const Value gradient = of_argument(last, i, arguments, back.y(), back.dy))
      back.tape.add(arguments[i], gradient);
  }
}

}  // namespace sanderling::training
