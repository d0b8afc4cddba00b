// The least and the largest, of the types whose comparisons a compiler does not make vectors of.
#pragma once

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

/// NaN wins. A row is dense, and not empty.
using RowExtreme = void (*)(const std::byte* row, int64_t length, std::byte* extreme);
/// Where a row first has its extreme.
using RowPosition = int64_t (*)(const std::byte* row, int64_t length);

/// Each is null for another type or opcode, and in WebAssembly, where they are not worth their
/// download.
struct ExtremeKernels {
  /// Min and Max for F64 and I64, Sign for F64, and Abs for I64.
  Loop (*find_loop)(Opcode opcode, DType type);
  /// Min and Max, for F32, F64, I32 and I64.
  RowExtreme (*find_extreme)(Opcode opcode, DType type);
  RowPosition (*find_position)(Opcode opcode, DType type);
};

/// The best for this processor.
const ExtremeKernels& extreme_kernels();

}  // namespace sanderling::cpu
