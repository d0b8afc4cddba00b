// Single elements of any type.
#pragma once

#include <bit>
#include <cstdint>

#include "sanderling/tensor.h"

namespace sanderling {

bool is_known(DType type);
bool is_float(DType type);
/// Neither Bool nor String is an integer.
bool is_integer(DType type);
bool is_signed(DType type);
inline bool is_index(DType type) { return type == DType::I32 || type == DType::I64; }
/// The bits that carry the value: 4 for I4, 8 for Bool.
int bits_of(DType type);

/// An element widened to 64 bits: a double's bits for the float types, else the integer itself.
/// A String element is a `const std::string*`, null for the empty string.
using Scalar = int64_t;

inline Scalar from_real(double value) { return std::bit_cast<Scalar>(value); }
inline double to_real(Scalar value) { return std::bit_cast<double>(value); }

Scalar load_scalar(DType type, const void* element);
/// Floats round to nearest even, and overflow to infinity, else NaN, else the largest value,
/// whichever the type has. Integers wrap.
void store_scalar(DType type, Scalar value, void* element);
/// Converts as a store would. Floats become integers by truncation, saturating at 64 bits, and NaN
/// becomes zero.
Scalar cast_scalar(Scalar value, DType from, DType to);

/// The finite extremes.
Scalar lowest_of(DType type);
Scalar highest_of(DType type);

}  // namespace sanderling
