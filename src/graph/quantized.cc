#include "graph/quantized.h"

#include "base/fail.h"

namespace sanderling {
namespace {

Program dequantizing(DType values, DType zero) {
  using enum Opcode;
  constexpr DType kReal = DType::F32;
  return {{Input, values, {}, 0}, {Input, kReal, {}, 1}, {Input, zero, {}, 2}, {Cast, kReal, {0}},
          {Cast, kReal, {2}},     {Sub, kReal, {3, 4}},  {Mul, kReal, {5, 1}}};
}

/// Work on a constant in memory is done at once, which loses where the result came from. Work on a
/// recipe stays a recipe.
Value as_recipe(Value x) {
  if (!x.constant() || !x.constant()->resident) return x;
  const op::Reshape same{x.shape()};
  return constant(x.graph(), x.graph().constants.derive(same, {x.constant()}, {&x.type(), 1})[0]);
}

/// Integers narrower than a byte as bytes, which is what the kernels multiply.
Value in_bytes(Value x) {
  if (!is_integer(x.dtype()) || bits_of(x.dtype()) >= 8) return x;
  return cast(x, is_signed(x.dtype()) ? DType::I8 : DType::U8);
}

Shape with_length(Shape shape, int from_end, Dim length) {
  shape.end()[from_end] = length;
  return shape;
}

}  // namespace

Value dequantize(Quantized x) {
  const Shape shape = x.values.shape();
  const Value values = as_recipe(in_bytes(x.values));
  const Value zero = broadcast(in_bytes(x.zero), shape);
  return values.graph().add(op::Map{dequantizing(values.dtype(), zero.dtype()), shape},
                            {values, broadcast(x.scale, shape), zero});
}

Value dequantize_in_pieces(const Quantized& x) {
  return (cast(x.values, DType::F32) - cast(x.zero, DType::F32)) * x.scale;
}

Making making_of(Value x) {
  const Constant* folded = x.constant();
  if (!folded || !folded->recipe) return {&x.node->op, x.node->operands};
  Making making{&*folded->recipe};
  for (const Constant* operand : folded->operands) {
    const bool repeats = operand->recipe && std::holds_alternative<op::Broadcast>(*operand->recipe);
    const Value source = constant(x.graph(), repeats ? operand->operands[0] : operand);
    making.operands.push_back(broadcast(source, to_shape(operand->shape)));
  }
  return making;
}

std::optional<Quantized> match_dequantized(Value x) {
  if (x.dtype() != DType::F32) return std::nullopt;
  const auto [op, in] = making_of(x);
  const auto* map = std::get_if<op::Map>(op);
  if (!map || in.size() != 3 || map->program != dequantizing(in[0].dtype(), in[2].dtype())) {
    return std::nullopt;
  }
  return Quantized{in[0], in[1], in[2]};
}

Value integer_matmul(Quantized a, Quantized b) {
  if (a.values.rank() == 0 || b.values.rank() == 0) {
    fail(ErrorCode::InvalidArgument, "a matrix product does not take scalars");
  }
  if (b.values.rank() == 1) {
    b.values = unsqueeze(b.values, 1);
    return squeeze(integer_matmul(a, b), -1);
  }
  if (a.values.rank() == 1) {
    a.values = unsqueeze(a.values, 0);
    return squeeze(integer_matmul(a, b), -2);
  }
  const auto leading = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const Shape batch = broadcast_shapes(leading(a.values), leading(b.values));
  const auto batched = [&](Value x) {
    Shape shape = batch;
    shape.insert(shape.end(), {x.dim(-2), x.dim(-1)});
    return broadcast(x, shape);
  };
  const Value left = batched(a.values);
  const Value right = b.values.rank() == 2 ? b.values : batched(b.values);
  return left.graph().add(op::QuantMatMul{},
                          {left, right, broadcast(a.zero, with_length(left.shape(), -1, 1)),
                           broadcast(b.zero, with_length(right.shape(), -2, 1))});
}

}  // namespace sanderling
