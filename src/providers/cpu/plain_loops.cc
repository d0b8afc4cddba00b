#include "providers/cpu/plain_loops.h"

#include <cstring>

#include "graph/program.h"

namespace sanderling::cpu {
namespace {

using enum Opcode;

/// Integers come as unsigned where they may wrap.
template <Opcode kOpcode, class T>
auto compute(T a, T b) {
  if constexpr (kOpcode == Cast) return a;
  if constexpr (kOpcode == Not) return !a;
  if constexpr (kOpcode == Add) return a + b;
  if constexpr (kOpcode == Sub) return a - b;
  if constexpr (kOpcode == Mul) return a * b;
  if constexpr (kOpcode == Div) return a / b;
  if constexpr (kOpcode == Min) return a < b ? a : b;
  if constexpr (kOpcode == Max) return a < b ? b : a;
  if constexpr (kOpcode == And) return a & b;
  if constexpr (kOpcode == Or) return a | b;
  if constexpr (kOpcode == Xor) return a ^ b;
  if constexpr (kOpcode == ShiftLeft) return b < 8 * sizeof(T) ? a << b : 0;
  if constexpr (kOpcode == ShiftRight) return b < 8 * sizeof(T) ? a >> b : 0;
  if constexpr (kOpcode == Equal) return a == b;
  if constexpr (kOpcode == Less) return a < b;
  if constexpr (kOpcode == LessEqual) return a <= b;
}

/// Each chunk goes through a local array, which tells the compiler that it may vectorise.
template <Opcode kOpcode, class Result, class T>
void loop(Stream a, Stream b, const Stream& c, std::byte* result, int64_t count) {
  for (int64_t first = 0; first < count; first += kChunk) {
    Result chunk[kChunk];
    for (int i = 0; i < kChunk; ++i) {
      if constexpr (kOpcode == Select) {
        chunk[i] = a.at<uint8_t>(first)[i] ? b.at<T>(first)[i] : c.at<T>(first)[i];
      } else {
        chunk[i] = static_cast<Result>(compute<kOpcode>(a.at<T>(first)[i], b.at<T>(first)[i]));
      }
    }
    std::memcpy(result + first * sizeof(Result), chunk, sizeof(chunk));
  }
}

struct Entry {
  Opcode opcode;
  DType result, operand;
  Loop loop;
};

/// `Held` is the C++ type that operands are read as.
template <Opcode kOpcode, class Result, class T = Result, class Held = T>
constexpr Entry kEntry = {kOpcode, dtype_of<Result>(), dtype_of<T>(), loop<kOpcode, Result, Held>};

constexpr Entry kEntries[] = {
    kEntry<Not, bool, bool, uint8_t>,
    kEntry<And, bool, bool, uint8_t>,
    kEntry<Or, bool, bool, uint8_t>,
    kEntry<Xor, bool, bool, uint8_t>,
    kEntry<Equal, bool, bool, uint8_t>,
    kEntry<And, uint8_t>,
    kEntry<Or, uint8_t>,
    kEntry<ShiftLeft, uint8_t>,
    kEntry<ShiftRight, uint8_t>,
    kEntry<Add, int64_t, int64_t, uint64_t>,
    kEntry<Sub, int64_t, int64_t, uint64_t>,
    kEntry<Mul, int64_t, int64_t, uint64_t>,
    kEntry<Min, int64_t>,
    kEntry<Max, int64_t>,
    kEntry<Equal, bool, int64_t>,
    kEntry<Less, bool, int64_t>,
    kEntry<LessEqual, bool, int64_t>,
    kEntry<Add, double>,
    kEntry<Sub, double>,
    kEntry<Mul, double>,
    kEntry<Div, double>,
    kEntry<Cast, int64_t, bool, uint8_t>,
    kEntry<Cast, int64_t, int32_t>,
    kEntry<Cast, bool, int64_t>,
    kEntry<Cast, int32_t, int64_t>,
    kEntry<Cast, float, int64_t>,
    kEntry<Cast, float, double>,
    kEntry<Cast, double, float>,
};

}  // namespace

Loop find_plain_loop(Opcode opcode, DType result, DType operand) {
  if (opcode == Bitcast) {  // moves the bits, so that a NaN keeps its payload
    if (size_of(result) == 1) return loop<Cast, uint8_t, uint8_t>;
    if (size_of(result) == 2) return loop<Cast, uint16_t, uint16_t>;
    return size_of(result) == 4 ? loop<Cast, uint32_t, uint32_t> : loop<Cast, uint64_t, uint64_t>;
  }
  if (opcode == Select && size_of(result) == 1) return loop<Select, uint8_t, uint8_t>;
  if (opcode == Select && size_of(result) == 8) return loop<Select, uint64_t, uint64_t>;
  for (const Entry& entry : kEntries) {
    if (entry.opcode == opcode && entry.result == result && entry.operand == operand) {
      return entry.loop;
    }
  }
  return nullptr;
}

}  // namespace sanderling::cpu
