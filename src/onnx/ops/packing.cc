// Codes that are packed into bytes or words. All is core ops, so packed weights stay packed.
#include <algorithm>
#include <bit>

#include "onnx/file/utf8.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

using enum DType;

Value shift_left(Value x, const Term& bits) { return apply(Opcode::ShiftLeft, x, bits); }
Value shift_right(Value x, const Term& bits) { return apply(Opcode::ShiftRight, x, bits); }

// ---- Pack and Unpack

Value with_zeros_after(Value rows, Dim count) {
  return pad(rows, op::Pad::Fill, {0, 0}, {0, count});
}

// Reads each row of fields of `from` bits as `count` fields of `to` bits, the lowest bits first.
Value regroup(Value rows, int from, int to, Dim count) {
  const DType type = std::max(from, to) > 32 ? U64 : U32;
  const int parts = (to + from - 2) / from + 1;
  require_countable((count + parts) * (to + from));
  const Value first_bit = positions(rows.graph(), count, 0, 2) * to;
  const Value sources = first_bit / from + iota(rows.graph(), I32, parts);
  const Value fields = cast(gather(with_zeros_after(rows, parts), sources, 1), type);
  const Value left = sources * from - first_bit;
  const Value placed =
      shift_left(shift_right(fields, cast(maximum(-left, 0), type)), cast(maximum(left, 0), type));
  return squeeze(reduce(op::Reduce::Sum, placed, {2}), 2) & ((uint64_t{1} << to) - 1);
}

/// Each group of codes is one number, with the codes as its digits.
struct Digits {
  explicit Digits(Context& node) {
    if (node.has("bits")) {
      const int64_t given = node.integer("bits");
      require(given >= 1 && given <= 8, "bits should be from 1 to 8, but is {}", given);
      radix = 1 << given;
    } else {
      radix = node.integer("radix");
      count = node.integer("group_size");
    }
    require(radix >= 2 && radix <= 256 && count >= 1, "the radix or group_size is out of range");
    std::vector<Dim> powers;
    int64_t power = 1;
    for (; std::ssize(powers) < count; power *= radix) {
      require(power <= INT64_MAX / radix, "a group should fit 63 bits");
      powers.emplace_back(power);
    }
    bits = std::bit_width(static_cast<uint64_t>(power - 1));
    weights = literal(node.graph(), bits > 32 ? U64 : U32, {count}, std::move(powers));
  }
  int64_t radix, count = 1;
  int bits;
  Value weights;
};

// The input as a matrix whose rows run along the node's axis, and the way back.
Value rows_of(Context& node) {
  const Value x = move_axis(node[0], node.integer("axis", -1), -1);
  return merge_axes(x, 0, x.rank() - 1);
}

Value like_input(Context& node, Value rows, DType type) {
  const int64_t axis = node.integer("axis", -1);
  Shape shape = move_axis(node[0], axis, -1).shape();
  shape.back() = rows.dim(1);
  return move_axis(reshape(cast(rows, type), shape), -1, axis);
}

int word_bits(DType type) {
  require(type == U8 || type == U32, "the words should be uint8 or uint32");
  return bits_of(type);
}

Value pack(Context& node) {
  const Digits digits(node);
  const DType type = node.dtype("output_type", U8);
  Value codes = rows_of(node);
  const Dim groups = ceil_div(codes.dim(1), digits.count);
  codes = with_zeros_after(codes, groups * digits.count - codes.dim(1));
  codes = cast(split_axis(codes, 1, {groups, digits.count}), digits.weights.dtype());
  const Value numbers = squeeze(reduce(op::Reduce::Sum, codes * digits.weights, {2}), 2);
  const Dim words = ceil_div(groups * digits.bits, word_bits(type));
  return like_input(node, regroup(numbers, digits.bits, word_bits(type), words), type);
}

Value unpack(Context& node) {
  const Digits digits(node);
  const Value words = rows_of(node);
  const Dim count = node.dim(1);
  require(decide_less_equal(0, count), "the count should not be negative");
  require_countable(count);
  const Dim groups = ceil_div(count, digits.count);
  const int bits = word_bits(words.dtype());
  require(decide_equal(words.dim(1), ceil_div(groups * digits.bits, bits)),
          "{} words are not what {} codes take", words.dim(1).value(), count.value());
  const Value numbers = unsqueeze(regroup(words, bits, digits.bits, groups), 2);
  const Value codes = apply(Opcode::Rem, numbers / digits.weights, digits.radix);
  return like_input(node, slice(merge_axes(codes, 1), 1, 0, count), U8);
}

// ---- DequantizePacked

/// Fields of `bits` from byte `at` on. Each run of `run` bytes gives its lowest fields first.
struct Fields {
  uint8_t at, bits, run;
};

/// In the main, a weight is scale * (code - zero), where a code's high bits may lie apart.
struct Format {
  const char* name;
  int16_t elements, bytes;
  uint8_t scale_at;
  Fields low, high = {};
  uint8_t zero = 0;
  /// What is particular to it.
  enum Kind : uint8_t { Plain, Offset, Bytes, Signs, Trits, K2, K3, K4, K6, K8, Nl, Xs, Mx, Nv };
  Kind kind = Plain;
};

constexpr Format kFormats[] = {
    {"q1_0", 128, 18, 0, {2, 1, 1}, {}, 0, Format::Signs},
    {"q2_0", 64, 18, 0, {2, 2, 1}, {}, 1},
    {"q4_0", 32, 18, 0, {2, 4, 16}, {}, 8},
    {"q4_1", 32, 20, 0, {4, 4, 16}, {}, 0, Format::Offset},
    {"q5_0", 32, 22, 0, {6, 4, 16}, {2, 1, 1}, 16},
    {"q5_1", 32, 24, 0, {8, 4, 16}, {4, 1, 1}, 0, Format::Offset},
    {"q8_0", 32, 34, 0, {2, 8, 1}, {}, 0, Format::Bytes},
    {"q8_1", 32, 36, 0, {4, 8, 1}, {}, 0, Format::Bytes},
    {"q2_k", 256, 84, 80, {16, 2, 32}, {}, 0, Format::K2},
    {"q3_k", 256, 110, 108, {32, 2, 32}, {0, 1, 32}, 4, Format::K3},
    {"q4_k", 256, 144, 0, {16, 4, 32}, {}, 0, Format::K4},
    {"q5_k", 256, 176, 0, {48, 4, 32}, {16, 1, 32}, 0, Format::K4},
    {"q6_k", 256, 210, 208, {0, 4, 64}, {128, 2, 32}, 32, Format::K6},
    {"q8_k", 256, 292, 0, {4, 8, 1}, {}, 0, Format::K8},
    {"iq4_nl", 32, 18, 0, {2, 4, 16}, {}, 0, Format::Nl},
    {"iq4_xs", 256, 136, 0, {8, 4, 16}, {}, 0, Format::Xs},
    {"tq1_0", 256, 54, 52, {0, 1, 1}, {}, 0, Format::Trits},
    {"tq2_0", 256, 66, 64, {0, 2, 32}, {}, 1},
    {"mxfp4", 32, 17, 0, {1, 4, 16}, {}, 0, Format::Mx},
    {"nvfp4", 64, 36, 0, {4, 4, 8}, {}, 0, Format::Nv},
};

using Levels = std::array<int8_t, 16>;
constexpr Levels kUneven = {-127, -104, -83, -65, -49, -35, -22, -10,
                            1,    13,   25,  38,  53,  69,  89,  113};
constexpr Levels kTwiceE2M1 = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

Value as_float(Value x) { return cast(x, F32); }
Value as_signed(Value bytes) { return as_float(apply(Opcode::Xor, bytes, 128)) - 128; }

Value look_up(const Levels& levels, Value codes) {
  const std::vector<float> table(levels.begin(), levels.end());
  return gather(constant(codes.graph(), Tensor::copy_of(table, {16})), cast(codes, I32), 0);
}

// Each of a row's few factors meets its share of the row of x.
Value by_shares(Opcode opcode, Value x, Value factors) {
  const Value shares = split_axis(x, 1, {factors.dim(1), floor_div(x.dim(1), factors.dim(1))});
  return merge_axes(apply(opcode, shares, unsqueeze(factors, 2)), 1);
}

/// Every value here has a row for each block.
struct Blocks {
  Value all;

  Value bytes(int at, int count = 1) const { return cast(slice(all, 1, at, count), U32); }
  Value word(int at) const { return bytes(at) + bytes(at + 1) * 256; }
  Value half(int at) const { return as_float(bitcast(cast(word(at), U16), F16)); }

  Value fields(Fields where, int count) const {
    const int size = count * where.bits / 8;
    const Value runs = split_axis(bytes(where.at, size), 1, {size / where.run, 1, where.run});
    const Value shifts = unsqueeze(iota(all.graph(), U32, 8 / where.bits), 1) * where.bits;
    return merge_axes(shift_right(runs, shifts) & ((1 << where.bits) - 1), 1);
  }

  Value codes(Fields low, Fields high, int count) const {
    const Value lows = fields(low, count);
    return high.bits == 0 ? lows : lows + shift_left(fields(high, count), low.bits);
  }

  /// The bytes are fractions of 256, and these are their first digits in base 3.
  Value trits(int at, int count, int digits) const {
    const Value powers = literal(all.graph(), U32, {5, 1}, {1, 3, 9, 27, 81});
    const Value moved = unsqueeze(bytes(at, count), 1) * slice(powers, 0, 0, digits);
    return merge_axes(as_float((moved & 255) * 3 / 256) - 1, 1);
  }

  /// Eight numbers of six bits: four in bytes of their own, and four in what those leave.
  Value sixes(int at, int nibble) const {
    const Value rest = (shift_right(bytes(12, 4), 4 * nibble) & 15) + bytes(at, 4) / 64 * 16;
    return as_float(concat({bytes(at, 4) & 63, rest}, 1));
  }
};

Value decode(const Format& format, const Blocks& in) {
  const Value codes = in.codes(format.low, format.high, format.elements);
  Value steps = as_float(codes) - format.zero;
  Value scales = in.half(format.scale_at);
  Value offsets;
  switch (format.kind) {
    case Format::Plain: break;
    case Format::Offset: offsets = in.half(2); break;
    case Format::K8: scales = bitcast(in.word(0) + in.word(2) * 65536, F32); [[fallthrough]];
    case Format::Bytes: steps = as_signed(codes); break;
    case Format::Signs: steps = steps * 2 - 1; break;
    case Format::Trits:
      steps = concat({in.trits(0, 32, 5), in.trits(32, 16, 5), in.trits(48, 4, 4)}, 1);
      break;
    case Format::K2:
      scales = scales * as_float(in.bytes(0, 16) & 15);
      offsets = -in.half(82) * as_float(in.bytes(0, 16) / 16);
      break;
    case Format::K3:
      scales = scales * (as_float(in.codes({96, 4, 8}, {104, 2, 4}, 16)) - 32);
      break;
    case Format::K4:
      scales = scales * in.sixes(4, 0);
      offsets = -in.half(2) * in.sixes(8, 1);
      break;
    case Format::K6: scales = scales * as_signed(in.bytes(192, 16)); break;
    case Format::Xs:
      scales = scales * (as_float(in.codes({4, 4, 1}, {2, 2, 1}, 8)) - 32);
      [[fallthrough]];
    case Format::Nl: steps = look_up(kUneven, codes); break;
    case Format::Mx: {  // half of an E8M0
      const Value power = in.bytes(0);
      scales =
          bitcast(select(less(power, 2), (power + 1) * (1 << 21), (power - 1) * (1 << 23)), F32);
      steps = look_up(kTwiceE2M1, codes);
      break;
    }
    case Format::Nv: {  // half of an E4M3 without a sign
      const Value code = in.bytes(0, 4) & 127;
      const Value normal = bitcast((code + 119 * 8) * (1 << 20), F32);
      scales = select(less(code, 8), as_float(code) / 1024, normal);
      scales = select(equal(in.bytes(0, 4), 127), 0, scales);
      steps = look_up(kTwiceE2M1, codes);
    }
  }
  const Value scaled = by_shares(Opcode::Mul, steps, scales);
  return offsets ? by_shares(Opcode::Add, scaled, offsets) : scaled;
}

Value dequantize_packed(Context& node) {
  const std::string name = node.string("format");
  const auto* format = std::ranges::find_if(
      kFormats, [&](const Format& known) { return name == text("gguf:{}", known.name); });
  if (format == std::end(kFormats)) {
    fail(ErrorCode::Unsupported, "the format '{}' is not supported", as_text(name));
  }
  const Value bytes = node.input(0, 1);
  const std::vector<int64_t> shape = node.integers("shape");
  require(bytes.dtype() == U8, "the input should be uint8");
  require(!shape.empty() && shape.back() % format->elements == 0,
          "the shape should end in a multiple of {}", format->elements);
  const Dim blocks = floor_div(product(to_shape(shape)), format->elements);
  require(decide_equal(bytes.dim(0), blocks * format->bytes), "this shape should take {} bytes",
          (blocks * format->bytes).value());
  const Value weights = decode(*format, {reshape(bytes, {blocks, format->bytes})});
  return cast(reshape(weights, to_shape(shape)), node.dtype("output_dtype", F32));
}

constexpr Operator kRows[] = {
    {"DequantizePacked", 1, dequantize_packed, 1,
     "Not the formats with large codebooks: IQ1, IQ2 and IQ3."},
    {"Pack", 1, pack},
    {"Unpack", 2, unpack},
};

}  // namespace

extern const Family kPacking{"Packed codes", "", kRows};

}  // namespace sanderling::onnx
