// Weights that are packed a few bits each and scaled by blocks.
#include "onnx/ops/block_weights.h"

#include <algorithm>

#include "graph/quantized.h"
#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"
#include "onnx/ops/normalizations.h"
#include "onnx/ops/quantization.h"

namespace sanderling::onnx {
namespace {

int64_t positive(std::string_view name, int64_t value) {
  require(value > 0 && value <= INT32_MAX, "{} should be positive, and is {}", name, value);
  return value;
}

int64_t read_length(Context& node, std::string_view name) {
  return positive(name, node.integer(name));
}

int read_bits(Context& node) {
  const int64_t bits = node.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "bits should be 2, 4 or 8, but is {}", bits);
  return static_cast<int>(bits);
}

// The first `count` fields along the last axis.
Value unpack(Value bytes, int bits, Dim count) {
  return slice(merge_axes(fields_of(bytes, bits), bytes.rank() - 1), -1, 0, count);
}

/// Where an operator has the parts of one MatMulNBits.
struct Projection {
  const char* columns;
  int codes, scales, bias;
  int zeros = kNoInput, groups = kNoInput;
};

Value project(Context& node, Value a, const Projection& at) {
  const int64_t depth = read_length(node, "K");
  const int64_t columns = read_length(node, at.columns);
  const int64_t block = read_length(node, "block_size");
  const int bits = read_bits(node);
  require(block % 8 == 0, "block_size should be a multiple of 8, but is {}", block);
  require(decide_equal(a.dim(-1), depth), "the input's last axis should have {} elements", depth);
  const int64_t blocks = (depth + block - 1) / block;
  const Value codes = shaped(node[at.codes], {columns, blocks, block * bits / 8}, "the weights");
  const Value scales = cast(shaped(node[at.scales], {columns, blocks}, "the scales"), a.dtype());
  Value zeros = node.optional(at.zeros);
  if (zeros && is_float(zeros.dtype())) {
    zeros = cast(shaped(zeros, {columns, blocks}, "the zero points"), a.dtype());
  } else if (zeros) {
    zeros = unpack_zero_points(zeros, bits, {columns, blocks});
  }

  Value y;
  if (block % 16 == 0 && !node.has(at.groups)) {
    std::vector<Value> operands = {a, codes, scales};
    if (zeros) operands.push_back(zeros);
    const bool may_round = node.integer("accuracy_level", 0) == 4;
    y = node.graph().add(op::BlockMatMul{bits, block, !!zeros, may_round}, std::move(operands));
  } else {
    const Value block_of = node.has(at.groups) ? slice(merge_axes(node[at.groups], 0), 0, 0, depth)
                                               : iota(node.graph(), DType::I32, depth) / block;
    const Value weights = dequantize_in_pieces(
        {unpack(merge_axes(codes, 1), bits, depth), gather(cast(scales, DType::F32), block_of, 1),
         zeros ? gather(zeros, block_of, 1) : real(node.graph(), DType::U8, 1 << (bits - 1))});
    y = matmul(a, swap_axes(cast(weights, a.dtype()), 0, 1));
  }
  return node.has(at.bias) ? y + shaped(node[at.bias], {columns}, "the bias") : y;
}

Value matmul_n_bits(Context& node) {
  return project(node, node[0],
                 {.columns = "N", .codes = 1, .scales = 2, .bias = 5, .zeros = 3, .groups = 4});
}

/// Inputs 0 and 1, summed and normalised with the scale at 2. The sum is the output `sum`.
Value normalized_input(Context& node, int sum, float default_epsilon) {
  const float epsilon = node.real("epsilon", default_epsilon);
  const DType type = node[0].dtype();
  const Value x = wide_sum(node[0], node.optional(1), {});
  node.give(sum, cast(x, type));
  if (!node.has(2)) return cast(x, type);
  return scale_and_shift(norm(widen(x), {-1}, false, epsilon), node.input(2, 1), {}, type);
}

void project_qkv(Context& node) {
  const Value a = normalized_input(node, 3, 1e-6F);
  for (int i = 0; i < 3; ++i) {
    node.give(i, project(node, a, {i == 0 ? "Nq" : "Nkv", 3 + 3 * i, 4 + 3 * i, 5 + 3 * i}));
  }
}

void project_gated(Context& node) {
  const Value a = normalized_input(node, 1, 1e-5F);
  const Value gate = project(node, a, {"N", 3, 4, 5});
  const int kind = node.choice("activation", {"silu", "gelu"});
  node.give(
      0, (kind == 0 ? silu(gate) : apply(Opcode::Gelu, gate)) * project(node, a, {"N", 6, 7, 8}));
}

Value in_bytes(Value x) {
  require(is_integer(x.dtype()) && bits_of(x.dtype()) <= 8, "it does not take {}",
          name_of(x.dtype()));
  return cast(x, is_signed(x.dtype()) ? DType::I8 : DType::U8);
}

// Rows of a table. Integers narrower than a byte, which would take one each, stay packed in it.
Value gather_integers(Value table, Value indices, int axis) {
  const int bits = bits_of(table.dtype());
  if (!is_integer(table.dtype()) || bits >= 8 || !table.constant() || axis == table.rank() - 1 ||
      !known_multiple(table.dim(-1), 8 / bits)) {
    return gather(in_bytes(table), indices, axis);
  }
  const Value bytes = gather(packed_fields(as_codes(table, bits), bits), indices, axis);
  const Value codes = unpack(bytes, bits, table.dim(-1));
  return is_signed(table.dtype()) ? cast(codes, DType::I8) - (1 << (bits - 1)) : codes;
}

Value gather_block_quantized(Context& node) {
  const Value data = node[0];
  const int rank = data.rank();
  const int picked = normalize_axis(node.integer("gather_axis", 0), rank);
  const int blocked = normalize_axis(node.integer("quantize_axis", 1), rank);
  const int64_t block = positive("block_size", node.integer("block_size", 128));
  const bool packed = data.dtype() == DType::U8;
  const int bits = packed ? read_bits(node) : 8;
  require(bits == 8 || (blocked == rank - 1 && picked != blocked),
          "packed values should be quantised along their last axis, and gathered along another");

  const Dim length = data.dim(blocked) * (8 / bits);
  Shape expected = data.shape();
  const Dim blocks = expected[blocked] = ceil_div(length, block);
  const Value scales = shaped(node[2], expected, "the scales");
  expected[blocked] = ceil_div(blocks * bits, 8);

  // Where the blocked axis is in the result.
  const Value indices = node[1];
  const int axis = blocked > picked ? blocked + indices.rank() - 1 : blocked;
  const Value block_of = iota(node.graph(), DType::I32, length) / block;
  const bool whole_blocks = picked != blocked && known_multiple(length, block);
  const auto for_each_value = [&](Value by_block, int field_bits) {
    if (picked == blocked) return gather(by_block, gather(block_of, indices, 0), picked);
    Value rows = gather(by_block, indices, picked);
    if (field_bits < 8) rows = unpack(rows, field_bits, blocks);
    return whole_blocks ? unsqueeze(rows, axis + 1) : gather(rows, block_of, axis);
  };
  Value values = gather_integers(data, indices, picked);
  if (bits < 8) values = unpack(values, bits, length);
  const Shape shape = values.shape();
  if (whole_blocks) values = split_axis(values, axis, {blocks, block});
  const Value zero =
      node.has(3) ? for_each_value(in_bytes(shaped(node[3], expected, "the zero points")), bits)
                  : real(node.graph(), DType::U8, packed ? 1 << (bits - 1) : 0);
  const Value scale = cast(for_each_value(scales, 8), DType::F32);
  return reshape(cast(dequantize_in_pieces({values, scale, zero}), scales.dtype()), shape);
}

// What the 16 codes of bitsandbytes stand for: FP4, and the quantiles of a normal distribution.
std::vector<float> code_book(int64_t kind) {
  require(kind == 0 || kind == 1, "quant_type should be 0 or 1, but is {}", kind);
  if (kind == 1) {
    return {-1.0F,        -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
            -0.09105004F, 0.0F,        0.0795803F,   0.1609302F,  0.2461123F,   0.33791524F,
            0.44070983F,  0.562617F,   0.72295684F,  1.0F};
  }
  std::vector<float> book;
  for (const float sign : {1.0F, -1.0F}) {
    for (const float twelfths : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F}) {
      book.push_back(sign * twelfths / 12);
    }
  }
  return book;
}

Value matmul_bnb4(Context& node) {
  const int64_t depth = read_length(node, "K");
  const int64_t columns = read_length(node, "N");
  const int64_t block = read_length(node, "block_size");
  const int64_t count = depth * columns;
  const Dim blocks = ceil_div(count, block);
  const Value book =
      constant(node.graph(), Tensor::copy_of(code_book(node.integer("quant_type")), {16}));
  // Here the high half of a byte comes first.
  const Value bytes = shaped(node[1], {ceil_div(count, 2)}, "the weights");
  const Value codes = merge_axes(flip(fields_of(bytes, 4), 1), 0);
  const Value whole = pad(codes, op::Pad::Fill, {0}, {blocks * block - codes.dim(0)});
  const Value levels = gather(book, cast(reshape(whole, {blocks, block}), DType::I32), 0);
  const Value scaled = levels * cast(shaped(node[2], {blocks, 1}, "absmax"), DType::F32);
  const Value flat = slice(merge_axes(cast(scaled, node[0].dtype()), 0), 0, 0, count);
  const Value weights = reshape(flat, {columns, depth});
  return matmul(node[0], node.flag("transB", true) ? swap_axes(weights, 0, 1) : weights);
}

constexpr Operator kRows[] = {
    {"GatherBlockQuantized", {3, 4}, gather_block_quantized},
    {"MatMulBnb4", 3, matmul_bnb4, 1, "Large weights are dequantised in each run."},
    {"MatMulNBits",
     {3, 6},
     matmul_n_bits,
     1,
     "With g_idx, large weights are dequantised in each run."},
    {"MatMulNBitsMlp", {8, 9}, project_gated, 2},
    {"MatMulNBitsQkv", {11, 12}, project_qkv, 4},
};

}  // namespace

Value shaped(Value x, const Shape& shape, const char* what) {
  require(decide_equal(x.size(), product(shape)), "{} should have the shape {}", what,
          describe(to_shape(values_of(shape))));
  return reshape(x, shape);
}

Value unpack_weights(Value bytes, int bits) {
  require(bytes.dtype() == DType::U8, "packed numbers should be uint8, not {}",
          name_of(bytes.dtype()));
  // A field at a time, as one step that made four times its input would not be folded.
  std::vector<Value> fields;
  for (int shift = 0; shift < 8; shift += bits) {
    fields.push_back(apply(Opcode::ShiftRight, bytes, shift) & ((1 << bits) - 1));
  }
  return merge_axes(stack(std::move(fields), -1), bytes.rank() - 1);
}

Value unpack_zero_points(Value bytes, int bits, Shape shape) {
  const Dim count = std::exchange(shape.back(), ceil_div(shape.back() * bits, 8));
  return slice(unpack_weights(shaped(bytes, shape, "the zero points"), bits), -1, 0, count);
}

extern const Family kBlockWeights{"Weights quantised by blocks", "com.microsoft", kRows};

}  // namespace sanderling::onnx
