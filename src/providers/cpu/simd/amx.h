// Intel's matrix unit. It has eight registers of up to 16 rows by 64 bytes, and multiplies two of
// them into a third, which holds 16 by 16 sums. The right operand's rows are words, as in Panels.
#pragma once

#include <array>

#include "providers/cpu/simd/tiles.h"

#if defined(__x86_64__) && defined(__linux__)
#define SANDERLING_AMX 1
#else
#define SANDERLING_AMX 0
#endif

namespace sanderling::cpu::amx {

/// The most rows in a register, and words in a row.
constexpr int kSide = 16;

#if SANDERLING_AMX
/// The first call asks Linux for it, which makes the process's signal frames larger.
bool is_usable();
#else
constexpr bool is_usable() { return false; }
#endif

/// Gives this thread's registers their shapes, for as long as it lives.
class Registers {
 public:
  struct Shape {
    uint8_t rows = 0, words = 0;
  };
  explicit Registers(const std::array<Shape, 8>& shapes);
  Registers(const Registers&) = delete;
  ~Registers();
};

/// As TileKernels::multiply_bytes, for any number of rows that are evenly spaced. It reads and
/// writes them up to a multiple of kSide, which the depth must be too.
void multiply_bytes(const Tile& tile);

// The compilers' intrinsics take no register that is a template's parameter.
#if SANDERLING_AMX
template <int kTo>
void clear() {
  asm volatile("tilezero %%tmm%c0" ::"i"(kTo));
}

template <int kTo>
void load(const void* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" ::"r"(from), "r"(stride), "i"(kTo) : "memory");
}

template <int kFrom>
void store(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" ::"r"(to), "r"(stride), "i"(kFrom) : "memory");
}

/// The right operand's bytes are signed.
template <int kSums, int kLeft, int kRight, bool kLeftIsSigned = false>
void add_product() {
  if constexpr (kLeftIsSigned) {
    asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kLeft), "i"(kRight));
  } else {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kLeft), "i"(kRight));
  }
}
#endif

}  // namespace sanderling::cpu::amx
