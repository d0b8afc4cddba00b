// Weights that are packed a few bits each and scaled by blocks.
#include <algorithm>

#include "graph/quantized.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

/// A run dequantises no more weights than this at a time.
constexpr int64_t kMostWeightsAtOnce = int64_t{8} << 20;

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

Value shaped(Value x, const Shape& shape, const char* what) {
  require(decide_equal(x.size(), product(shape)), "{} should have the shape {}", what,
          describe(to_shape(values_of(shape))));
  return reshape(x, shape);
}

// The fields of each byte, lowest first, along a new axis after `axis`.
Value fields_of(Value bytes, int bits, int axis) {
  require(bytes.dtype() == DType::U8, "packed values should be uint8, not {}",
          name_of(bytes.dtype()));
  if (bits == 8) return unsqueeze(bytes, axis + 1);
  const Value shifts = iota(bytes.graph(), DType::U8, 8 / bits) * bits;
  const Value shifted = apply(Opcode::ShiftRight, unsqueeze(bytes, axis + 1),
                              along(shifts, axis + 1, bytes.rank() + 1));
  return shifted & ((1 << bits) - 1);
}

// The first `count` fields along `axis`.
Value unpack(Value bytes, int bits, int axis, Dim count) {
  return slice(merge_axes(fields_of(bytes, bits, axis), axis, axis + 2), axis, 0, count);
}

// `a` times [depth, columns] weights, which `weights` makes for a range of the columns.
Value multiply_in_parts(Value a, int64_t depth, int64_t columns,
                        const std::function<Value(int64_t start, int64_t count)>& weights) {
  require(decide_equal(a.dim(-1), depth), "the input's last axis should have {} elements", depth);
  constexpr int64_t kAlignment = 64;
  const int64_t step = std::max(kMostWeightsAtOnce / depth / kAlignment, int64_t{1}) * kAlignment;
  std::vector<Value> parts;
  for (int64_t start = 0; start < columns; start += step) {
    parts.push_back(matmul(a, cast(weights(start, std::min(step, columns - start)), a.dtype())));
  }
  return concat(std::move(parts), -1);
}

// [blocks, columns]
Value zero_points_by_block(Context& node, int bits, int64_t blocks, int64_t columns) {
  const bool packed = !is_float(node[3].dtype());
  const Dim stored = packed ? ceil_div(blocks * bits, 8) : blocks;
  const Value zeros = swap_axes(shaped(node[3], {columns, stored}, "the zero points"), 0, 1);
  return packed ? unpack(zeros, bits, 0, blocks) : zeros;
}

Value matmul_n_bits(Context& node) {
  const int64_t depth = read_length(node, "K");
  const int64_t columns = read_length(node, "N");
  const int64_t block = read_length(node, "block_size");
  const int bits = read_bits(node);
  require(block % 8 == 0, "block_size should be a multiple of 8, but is {}", block);
  const int64_t blocks = (depth + block - 1) / block;
  // With the columns last, the weights come out as a matrix product likes to read them.
  const Value bytes = shaped(node[1], {columns, blocks, block * bits / 8}, "the weights");
  const Value scales = swap_axes(shaped(node[2], {columns, blocks}, "the scales"), 0, 1);
  const Value zeros = node.has(3) ? zero_points_by_block(node, bits, blocks, columns) : Value();

  const Value y = multiply_in_parts(node[0], depth, columns, [&](int64_t start, int64_t count) {
    const Value fields = fields_of(move_axis(slice(bytes, 0, start, count), 0, -1), bits, 1);
    const auto rows = [&](Value x) { return slice(merge_axes(x, 0, 3), 0, 0, depth); };
    const auto spread = [&](Value by_block) {
      by_block = slice(by_block, 1, start, count);
      if (!node.has(4)) return reshape(by_block, {blocks, 1, 1, count});
      return gather(by_block, slice(merge_axes(node[4], 0), 0, 0, depth), 0);
    };
    const Value scale = spread(cast(scales, DType::F32));
    const Value zero = zeros ? spread(zeros) : real(node.graph(), DType::U8, 1 << (bits - 1));
    return node.has(4) ? dequantize_in_pieces({rows(fields), scale, zero})
                       : rows(dequantize_in_pieces({fields, scale, zero}));
  });
  return node.has(5) ? y + shaped(node[5], {columns}, "the bias") : y;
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
  const auto for_each_value = [&](Value by_block, int field_bits) {
    if (picked == blocked) return gather(by_block, gather(block_of, indices, 0), picked);
    Value rows = gather(by_block, indices, picked);
    if (field_bits < 8) rows = unpack(rows, field_bits, axis, blocks);
    return gather(rows, block_of, axis);
  };
  const auto in_bytes = [](Value x) {
    require(is_integer(x.dtype()) && bits_of(x.dtype()) <= 8, "it does not take {}",
            name_of(x.dtype()));
    return cast(x, is_signed(x.dtype()) ? DType::I8 : DType::U8);
  };
  Value values = gather(in_bytes(data), indices, picked);
  if (bits < 8) values = unpack(values, bits, axis, length);
  const Value zero =
      node.has(3) ? for_each_value(in_bytes(shaped(node[3], expected, "the zero points")), bits)
                  : real(node.graph(), DType::U8, packed ? 1 << (bits - 1) : 0);
  const Value scale = cast(for_each_value(scales, 8), DType::F32);
  return cast(dequantize_in_pieces({values, scale, zero}), scales.dtype());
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
  const Value codes = merge_axes(flip(fields_of(bytes, 4, 0), 1), 0);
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
    {"MatMulNBits", {3, 6}, matmul_n_bits, 1, "Large weights are dequantised in each run."},
};

}  // namespace

extern const Family kBlockWeights{"Weights quantised by blocks", "com.microsoft", kRows};

}  // namespace sanderling::onnx
