#include "onnx/ops/quantization.h"

#include <algorithm>

#include "onnx/ops/common.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

Value scalar_if_single(Value x) { return decide_equal(x.size(), 1) ? reshape(x, {}) : x; }

Value read_scale(Context& node, int index) {
  if (!node.has(index)) return real(node.graph(), DType::F32, 1);
  return cast(scalar_if_single(node[index]), DType::F32);
}

Value read_zero(Context& node, int index, DType type) {
  if (!node.has(index)) return real(node.graph(), type, 0);
  require(node[index].dtype() == type, "the zero point should be {}, but is {}", name_of(type),
          name_of(node[index].dtype()));
  return scalar_if_single(node[index]);
}

// Shapes the parts so that the scale and the zero point broadcast, by the node's axis and
// block_size. The values may come back with that axis split.
Quantized aligned(Context& node, Quantized x) {
  if (x.scale.rank() == 0 && x.zero.rank() == 0) return x;
  const int rank = x.values.rank();
  const int axis = normalize_axis(node.integer("axis", 1), rank);
  const Dim length = x.values.dim(axis);
  const int64_t block = node.integer("block_size", 0);
  require(block >= 0 && block <= INT32_MAX, "a block_size of {} is out of range", block);
  Shape expected = {length};
  if (block > 0) {
    expected = x.values.shape();
    expected[axis] = ceil_div(length, block);
  }
  const bool whole_blocks = block > 0 && known_multiple(length, block);
  if (whole_blocks) x.values = split_axis(x.values, axis, {expected[axis], block});
  for (Value* part : {&x.scale, &x.zero}) {
    if (part->rank() == 0) continue;
    require(std::ranges::equal(part->shape(), expected, decide_equal),
            "the scale and the zero point should have one element or the shape {}",
            describe(to_shape(values_of(expected))));
    if (block == 0) {
      *part = along(*part, axis, rank);
    } else if (whole_blocks) {
      *part = unsqueeze(*part, axis + 1);
    } else {
      *part = gather(*part, iota(node.graph(), DType::I32, length) / block, axis);
    }
  }
  return x;
}

// What quantising `x` would give, if `x` only picks from integers that were dequantised alike.
Value requantized(Value x, Value scale, Value zero, int steps = 8) {
  const auto* pool = x.as<op::Pool>();
  const bool takes_largest = pool && pool->kind == op::Pool::Max && uniform_value(scale) > 0.0;
  if (steps > 0 && (is_view(x.node->op) || takes_largest)) {
    const Value source = requantized(x.node->operands[0], scale, zero, steps - 1);
    return source ? x.graph().add(x.node->op, {source}) : source;
  }
  const std::optional<Quantized> found = match_dequantized(x);
  const auto same = [](Value a, Value b) {
    return uniform_value(b) && uniform_value(a) == uniform_value(b);
  };
  const bool undoes = found && found->values.dtype() == zero.dtype() && is_integer(zero.dtype()) &&
                      bits_of(zero.dtype()) <= 16 && same(found->scale, scale) &&
                      same(found->zero, zero);
  return undoes ? found->values : Value();
}

void dynamic_quantize(Context& node) {
  const Quantized y = quantize_dynamically(node[0]);
  node.give_all({y.values, y.scale, y.zero});
}

Quantized by_rows(Quantized a) {
  for (Value* part : {&a.scale, &a.zero}) {
    if (part->rank() == 1 && a.values.rank() > 1) *part = unsqueeze(*part, 1);
  }
  return a;
}

Value matmul_integer(Context& node) {
  return integer_matmul(by_rows(read_quantized(node, 0, kNoInput, 2)),
                        read_quantized(node, 1, kNoInput, 3));
}

Value linear_matmul(Context& node) {
  const Quantized a = by_rows(read_quantized(node, 0));
  const Quantized b = read_quantized(node, 3);
  const Quantized y = by_rows({a.values, read_scale(node, 6), scalar_if_single(node[7])});
  return round_to(cast(integer_matmul(a, b), DType::F32) * (a.scale * b.scale / y.scale), y.zero);
}

// The I32 sums, with the channels last as x has them.
Value integer_conv(Context& node, const Quantized& x, const Quantized& w) {
  require(x.zero.rank() == 0, "the input's zero point should have one element");
  return node.graph().add(
      read_conv(node, x.values, w.values),
      {x.values, conv_weights(w.values), x.zero, broadcast(w.zero, {w.values.dim(0)})});
}

Value conv_integer(Context& node) {
  Quantized x = read_quantized(node, 0, kNoInput, 2);
  x.values = channels_last(x.values);
  return channels_first(integer_conv(node, x, read_quantized(node, 1, kNoInput, 3)));
}

constexpr Operator kRows[] = {
    {"ConvInteger", {2, 4}, conv_integer},
    {"DequantizeLinear", {2, 3}, dequantize_linear},
    {"DynamicQuantizeLinear", 1, dynamic_quantize, 3},
    {"MatMulInteger", {2, 4}, matmul_integer},
    {"QLinearConv", {8, 9}, linear_conv},
    {"QLinearMatMul", 8, linear_matmul},
    {"QuantizeLinear", {2, 3}, quantize_linear},
};

}  // namespace

Quantized read_quantized(Context& node, int values, int scale, int zero) {
  return {node[values], read_scale(node, scale), read_zero(node, zero, node[values].dtype())};
}

Value round_to(Value scaled, Value zero, bool saturate) {
  const DType type = zero.dtype();
  if (is_float(type)) return convert(scaled + cast(zero, DType::F32), type, saturate);
  require(is_integer(type) && bits_of(type) <= 32, "it cannot quantise to {}", name_of(type));
  // The highest value without the low bits that F32 would round up.
  const int lost = std::max(bits_of(type) - 24, 0);
  const Value shifted = apply(Opcode::Round, scaled) + cast(zero, DType::F32);
  return cast(clamp(shifted, lowest_of(type), highest_of(type) >> lost << lost), type);
}

Value dequantized_matmul(Quantized a, Quantized b) {
  a = by_rows(a);
  return cast(integer_matmul(a, b), DType::F32) * (a.scale * b.scale);
}

Quantized quantize_dynamically(Value x) {
  require(is_float(x.dtype()), "it takes floats");
  x = cast(x, DType::F32);
  // A constant's pieces fold.
  if (x.constant()) return quantize_in_pieces(x);
  const std::vector<Value> y = x.graph().add_all(op::Quantize{}, {x});
  return {y[0], y[1], y[2]};
}

Value quantize_linear(Context& node) {
  const DType implied = node.has(2) ? node[2].dtype() : DType::U8;
  const DType type = node.integer("output_dtype", 0) != 0 ? node.dtype("output_dtype") : implied;
  const Quantized x = aligned(node, {node[0], read_scale(node, 1), read_zero(node, 2, type)});
  const bool narrows = node.integer("precision", 0) != 0;
  if (const Value same = narrows ? Value() : requantized(node[0], x.scale, x.zero)) return same;

  const bool has_half_scale = node[1].dtype() == DType::F16 || node[1].dtype() == DType::BF16;
  const DType usual = has_half_scale ? node[1].dtype() : DType::F32;
  const DType precision = narrows ? node.dtype("precision") : usual;
  require(is_float(precision), "the precision should be a float type");
  // Only a Cast is sure to round.
  const auto rounded = [&](Value value) { return cast(cast(value, precision), DType::F32); };
  const Value scaled = rounded(rounded(x.values) / rounded(x.scale));
  return reshape(round_to(scaled, x.zero, node.flag("saturate", true)), node[0].shape());
}

Value dequantize_linear(Context& node) {
  require(is_integer(node[0].dtype()) || is_float(node[0].dtype()), "it takes numbers");
  const DType implied = node[1].dtype() == DType::F8E8M0 ? DType::F32 : node[1].dtype();
  const DType type = node.integer("output_dtype", 0) != 0 ? node.dtype("output_dtype") : implied;
  require(is_float(type), "the result should be a float, not {}", name_of(type));
  return reshape(cast(dequantize(aligned(node, read_quantized(node, 0))), type), node[0].shape());
}

Value linear_conv(Context& node) {
  const bool last = node.flag("channels_last");
  Quantized x = read_quantized(node, 0);
  if (!last) x.values = channels_last(x.values);
  const Quantized w = read_quantized(node, 3);
  Value sums = integer_conv(node, x, w);
  const Shape filters = {sums.dim(-1)};
  if (node.has(8)) sums = sums + broadcast(node.input(8, 1), filters);
  require(x.scale.rank() == 0, "the input's scale should have one element");
  const Value scale = x.scale * w.scale / read_scale(node, 6);
  const Value y = round_to(cast(sums, DType::F32) * broadcast(scale, filters), node.scalar(7));
  return last ? y : channels_first(y);
}

extern const Family kQuantization{"Quantisation", "", kRows};

}  // namespace sanderling::onnx
