// Tensors that stand for (values - zero) * scale.
#pragma once

#include "graph/build.h"

namespace sanderling {

/// The scale is F32. It and the zero point broadcast to the shape of the values.
struct Quantized {
  Value values, scale, zero;
};

/// As F32, and in a form that `match_dequantized` finds again, even if the values are constant.
Value dequantize(Quantized x);
/// The same from plain Maps, which fold and fuse as any others do.
Value dequantize_in_pieces(const Quantized& x);
/// What `dequantize` was given to make `x`, each part in x's shape.
std::optional<Quantized> match_dequantized(Value x);
/// The results of an op::Quantize, from simpler ops.
Quantized quantize_in_pieces(Value x);

/// The `bits`-wide fields of U8 bytes, the lowest first, along a new last axis.
Value fields_of(Value bytes, int bits);
/// The reverse, for a last axis that holds whole bytes' worth of small U8 numbers.
Value packed_fields(Value fields, int bits);
/// Integers of `bits` bits as U8. Signed ones are raised by half their range.
Value as_codes(Value x, int bits);

/// An op and its operands.
struct Making {
  const Op* op;
  std::vector<Value> operands;
};
/// What makes a value, which for a constant that was folded is its recipe.
Making making_of(Value x);

/// (a - a.zero) times (b - b.zero) as I32, with the shapes of numpy.matmul. The scales are not
/// used. No zero point varies along the axis that is summed.
Value integer_matmul(Quantized a, Quantized b);

}  // namespace sanderling
