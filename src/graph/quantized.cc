#include "graph/quantized.h"

#include <numeric>

#include "base/fail.h"

namespace sanderling {
namespace {

Program dequantizing(DType values, DType zero) {
  using enum Opcode;
  constexpr DType kReal = DType::F32;
  return {{Input, values, {}, 0}, {Input, kReal, {}, 1}, {Input, zero, {}, 2}, {Cast, kReal, {0}},
          {Cast, kReal, {2}},     {Sub, kReal, {3, 4}},  {Mul, kReal, {5, 1}}};
}

/// The op as a recipe, if its operands are constants. Folding would compute a small one at once,
/// which loses where it came from, and leave a large one to the stage that happens to trace it.
Value as_recipe(const op::Map& map, std::span<const Value> operands) {
  Graph& graph = operands[0].graph();
  const Shape shape = to_shape(values_of(map.shape));
  std::vector<const Constant*> sources;
  for (const Value operand : operands) {
    const Constant* source = without_broadcast(operand).constant();
    if (!source || operand.shape() != shape) return {};
    if (!operand.constant()) {
      source = graph.constants.derive(op::Broadcast{shape}, {source}, {&operand.type(), 1})[0];
    }
    sources.push_back(source);
  }
  const TensorType result{DType::F32, shape};
  return constant(graph, graph.constants.derive(op::Map{map.program, shape}, std::move(sources),
                                                {&result, 1})[0]);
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
  const std::vector operands = {in_bytes(x.values), broadcast(x.scale, shape),
                                broadcast(in_bytes(x.zero), shape)};
  const op::Map map{dequantizing(operands[0].dtype(), operands[2].dtype()), shape};
  const Value recipe = as_recipe(map, operands);
  return recipe ? recipe : x.values.graph().add(map, operands);
}

Value dequantize_in_pieces(const Quantized& x) {
  return (cast(x.values, DType::F32) - cast(x.zero, DType::F32)) * x.scale;
}

Quantized quantize_in_pieces(Value x) {
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const auto extreme = [&](op::Reduce::Kind kind) { return reshape(reduce(kind, x, axes), {}); };
  const Value low = minimum(extreme(op::Reduce::Min), 0);
  const Value high = maximum(extreme(op::Reduce::Max), 0);
  const Value scale = select(equal(low, high), 1, (high - low) / UINT8_MAX);
  const auto level = [](Value scaled, Value zero) {
    return minimum(maximum(apply(Opcode::Round, scaled) + zero, 0), UINT8_MAX);
  };
  const Value zero = level(-low / scale, real(x.graph(), DType::F32, 0));
  return {cast(level(x / scale, zero), DType::U8), scale, cast(zero, DType::U8)};
}

Value fields_of(Value bytes, int bits) {
  if (bytes.dtype() != DType::U8) {
    fail(ErrorCode::InvalidArgument, "packed values should be uint8, not {}",
         name_of(bytes.dtype()));
  }
  bytes = unsqueeze(bytes, -1);
  if (bits == 8) return bytes;
  const Value shifts = iota(bytes.graph(), DType::U8, 8 / bits) * bits;
  return apply(Opcode::ShiftRight, bytes, shifts) & ((1 << bits) - 1);
}

Value packed_fields(Value fields, int bits) {
  const int per_byte = 8 / bits;
  const Dim count = floor_div(fields.dim(-1), per_byte);
  Value bytes = slice(fields, -1, 0, count, per_byte);
  for (int i = 1; i < per_byte; ++i) {
    bytes = bytes | apply(Opcode::ShiftLeft, slice(fields, -1, i, count, per_byte), i * bits);
  }
  return bytes;
}

Value as_codes(Value x, int bits) {
  if (!is_signed(x.dtype())) return cast(x, DType::U8);
  return bitcast(cast(x, DType::I8), DType::U8) + (1 << (bits - 1));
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
