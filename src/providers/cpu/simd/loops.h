// The precompiled loops that the Map interpreter strings together.
#pragma once

#include <cstddef>
#include <span>

#include "base/scalar.h"

namespace sanderling {
enum class Opcode : uint8_t;
}

namespace sanderling::cpu {

/// Loops work on whole chunks of this many elements, so none has a tail.
constexpr int64_t kChunk = 16;

/// An operand of a loop. With a mask of 2^n - 1, its first 2^n elements repeat; zero repeats one
/// chunk.
struct Stream {
  const std::byte* data;
  int64_t mask;

  template <class T>
  const T* at(int64_t index) const {
    return reinterpret_cast<const T*>(data) + (index & mask);
  }
};

/// The operands are copies, so that the compiler knows that no store changes them.
using Loop = void (*)(Stream a, Stream b, const Stream& c, std::byte* result, int64_t count);

/// One step of F32 arithmetic on a value that stays in registers from step to step.
struct Link {
  enum Kind : uint8_t {
    Add,
    Subtract,
    SubtractFrom,
    Multiply,
    Divide,
    DivideInto,
    AtLeast,  // the operand is not NaN
    AtMost,
    Round,     // these two ignore the operand
    FromInts,  // the value's bits are an I32
    // Only first, where the value is in bytes.
    FromUnsigned,
    FromSigned,
    // Only last: round, add the operand, and saturate to a byte.
    ToUnsigned,
    ToSigned,
  } kind;
  int operand;  // the number of a stream
};

/// A rectangle of elements. The strides are in bytes.
struct Plane {
  std::byte* data;
  int64_t row_stride, column_stride;

  std::byte* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  Plane from(int64_t row, int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  Plane transposed() const { return {data, column_stride, row_stride}; }
};

struct LoopKernels {
  /// Null if there is no vector loop. `operand` is the type of the last argument.
  Loop (*find)(Opcode opcode, DType result, DType operand);
  /// Takes streams[first] through the links.
  void (*chain)(const Stream* streams, int first, std::span<const Link> links, std::byte* result,
                int64_t count);
  /// Copies elements of `size` bytes.
  void (*copy)(const Plane& from, const Plane& to, int64_t rows, int64_t columns, int64_t size);
};

/// The best for this processor.
const LoopKernels& loop_kernels();

}  // namespace sanderling::cpu
