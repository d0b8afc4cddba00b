#include "onnx/ops/expert_weights.h"

#include "graph/quantized.h"
#include "onnx/ops/block_weights.h"
#include "onnx/ops/movement.h"

namespace sanderling::onnx {
namespace {

enum QuantizedInput { kZeros = 11, kGlobalScales = 15 };

/// Whether the codes lie as CUDA's tensor cores read them. The attribute mostly leaves that to the
/// provider, and then only their shape [experts, k, n] tells.
bool is_prepacked(Context& node) {
  const int64_t said = node.integer("weights_prepacked", -1);
  if (said != -1) return said != 0;
  const auto is_turned = [&](int layer) {
    return !decide_equal(node.input(codes_input(layer), 3).dim(1),
                         node[codes_input(layer) + 1].dim(1));
  };
  if (!is_turned(0) && !is_turned(1)) return false;
  // Old models for the CPU have that shape too, but no blocks and no third projection.
  if (node.has("block_size") || node.has(codes_input(2))) return true;
  fail(ErrorCode::Unsupported,
       "weights of the shape [experts, k, n] may or may not be packed for CUDA: set "
       "weights_prepacked to 1 if they are, and else to 0");
}

/// From CUTLASS's order for sm_80 to [experts, n, k]. There, a few neighbouring columns take turns
/// with 64 codes each, and a word holds the codes that one thread of a tensor core takes.
Value undo_prepacking(Value bytes, int bits, Dim columns, Dim depth) {
  constexpr int64_t kRun = 64;
  const int64_t together = 16 / bits;  // columns, and pairs in a word
  require(decide_multiple(columns, together) && decide_multiple(depth, kRun),
          "prepacked weights should have a multiple of {} rows", kRun);
  const Shape stored = {bytes.dim(0) * floor_div(columns, together),
                        floor_div(depth, kRun),
                        together,
                        bits / 2,
                        4,
                        2,
                        together};
  const Value codes =
      permute(shaped(unpack_weights(bytes, bits), stored, "the weights"), {0, 2, 1, 3, 6, 4, 5});
  return packed_fields(reshape(codes, {bytes.dim(0), columns, depth}), bits);
}

/// Rows of 3-bit fields as so many of 4 bits, each with `raise` added.
Value in_nibbles(Value bytes, Dim count, int raise) {
  require(bytes.dtype() == DType::U8 && decide_equal(bytes.dim(2), ceil_div(3 * count, 8)),
          "a row of {} numbers of 3 bits has the wrong size or type", count.value());
  const Dim groups = ceil_div(count, 8);
  bytes = pad(bytes, op::Pad::Fill, Shape(3), {0, 0, 3 * groups - bytes.dim(2)});
  const auto field = [&](int index) {
    const auto byte = [&](int number) { return slice(bytes, 2, number, groups, 3); };
    const int first = 3 * index / 8, shift = 3 * index % 8;
    Value bits = apply(Opcode::ShiftRight, byte(first), shift);
    if (shift > 5) bits = bits | apply(Opcode::ShiftLeft, byte(first + 1), 8 - shift);
    return (bits & 7) + raise;
  };
  std::vector<Value> pairs;
  for (int i = 0; i < 8; i += 2)
    pairs.push_back(field(i) | apply(Opcode::ShiftLeft, field(i + 1), 4));
  return slice(merge_axes(stack(std::move(pairs), -1), 2), 2, 0, ceil_div(count, 2));
}

op::BlockMatMul read_integers(Context& node, int layer, std::vector<Value>& operands) {
  const int64_t wide = node.integer(text("fc{}_expert_weight_bits", layer + 1),
                                    node.integer("expert_weight_bits", 4));
  if (wide != 2 && wide != 3 && wide != 4 && wide != 8) {
    fail(ErrorCode::Unsupported, "weights of {} bits are not supported", wide);
  }
  const int bits = wide == 3 ? 4 : static_cast<int>(wide);
  const int64_t depth = pin(operands[0].dim(-1));
  Value scales = cast(node[codes_input(layer) + 1], operands[0].dtype());
  const bool by_column = scales.rank() == 2;
  if (by_column) scales = unsqueeze(scales, 2);
  require(scales.rank() == 3 && decide_less(0, scales.dim(2)),
          "the scales should have 2 or 3 axes");
  const int64_t blocks = pin(scales.dim(2));
  const int64_t block =
      blocks == 1 ? (depth + 15) / 16 * 16 : node.integer("block_size", depth / blocks);
  const Shape outputs = lengths_of(scales, 0, 2);

  Value codes = node.input(codes_input(layer), 3);
  Value zeros = node.optional(kZeros + layer);
  if (wide == 3) {
    require(!is_prepacked(node) && !by_column, "weights of 3 bits should be in plain blocks");
    codes = in_nibbles(codes, depth, zeros ? 0 : 4);
    if (zeros) zeros = in_nibbles(node.input(kZeros + layer, 3), blocks, 0);
  } else if (is_prepacked(node)) {
    codes = undo_prepacking(codes, bits, outputs[1], depth);
  }
  codes = shaped(codes, join({outputs, {depth * bits / 8}}), "the weights");
  require(block > 0 && block < depth + 16 && (depth + block - 1) / block == blocks,
          "{} blocks of {} do not make {} weights", blocks, block, depth);
  codes = pad(codes, op::Pad::Fill, Shape(3), {0, 0, (blocks * block - depth) * bits / 8});
  operands.push_back(shaped(codes, join({outputs, {blocks, block * bits / 8}}), "the weights"));
  operands.push_back(scales);
  if (zeros) {
    const Shape shape = by_column ? outputs : scales.shape();
    operands.push_back(reshape(unpack_zero_points(zeros, bits, shape), scales.shape()));
  }
  return {bits, block, node.has(kZeros + layer), node.integer("accuracy_level", 0) == 4};
}

/// Twice an FP4 number is an integer of at most 12, so codes of 8 bits hold it exactly.
op::BlockMatMul read_fp4(Context& node, int layer, bool is_nvidias, std::vector<Value>& operands) {
  const int64_t block = is_nvidias ? 16 : 32;
  require(layer < 2 && node.integer("expert_weight_bits", 4) == 4 &&
              node.integer("block_size", block) == block,
          "these weights should have 4 bits, blocks of {}, and no third projection", block);
  // In two exact steps, as one that made four times its input would not be folded.
  const Value scales = cast(cast(node.input(codes_input(layer) + 1, 3), DType::BF16), DType::F32);
  const Dim experts = scales.dim(0), columns = scales.dim(1), depth = operands[0].dim(-1);
  Value fields = unpack_weights(node.input(codes_input(layer), 3), 4);
  const bool is_by_column = node.integer("weights_prepacked", 0) == 1 && is_nvidias;
  if (!is_by_column)
    fields = swap_axes(shaped(fields, {experts, depth, columns}, "the weights"), 1, 2);
  const Value size = fields & 7;
  const Value twice = size + (maximum(size, 4) - 4) + (maximum(size, 6) - 6) * 2;
  const Value codes = select(less(fields, 8), twice + 128, 128 - twice);
  const Value overall = shaped(node[kGlobalScales + layer], {experts, 1, 1}, "the global scales");
  operands.push_back(shaped(codes, join({scales.shape(), {block}}), "the weights"));
  operands.push_back(cast(scales * (cast(overall, DType::F32) * 0.5), operands[0].dtype()));
  return {8, block};
}

}  // namespace

op::BlockMatMul read_expert_weights(Context& node, int layer, std::vector<Value>& operands) {
  const std::string type = node.string("quant_type", "int");
  if (type == "int") return read_integers(node, layer, operands);
  if (type == "fp4" || type == "nvfp4") return read_fp4(node, layer, type == "nvfp4", operands);
  fail(ErrorCode::Unsupported, "quant_type = {} is not supported", type);
}

}  // namespace sanderling::onnx
