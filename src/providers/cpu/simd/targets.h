// The instruction sets that the SIMD files are compiled for: each costs build time and size.
// Include this before Highway.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

// We choose among the sets ourselves, so that no package has to carry Highway's library.
#define HWY_HEADER_ONLY

#define SANDERLING_COMMON_TARGETS \
  (HWY_SSE2 | HWY_AVX2 | HWY_AVX3 | HWY_NEON_WITHOUT_AES | HWY_WASM | HWY_EMU128 | HWY_SCALAR)

#ifdef SANDERLING_WANTS_BYTE_DOT_PRODUCTS
// Highway has no set for the many Arm processors that have dot products and no more, so its NEON
// stands for those. Nothing uses the AES that it adds.
#define HWY_DISABLED_TARGETS (~(SANDERLING_COMMON_TARGETS | HWY_AVX3_DL | HWY_NEON))
#else
#define HWY_DISABLED_TARGETS (~SANDERLING_COMMON_TARGETS)
#endif

/// The function of this name for the best set that it was compiled for and that is usable.
#define SANDERLING_BEST(name)                                                             \
  best_of<decltype(&HWY_STATIC_DISPATCH(name))>({{HWY_AVX3_DL, HWY_CHOOSE_AVX3_DL(name)}, \
                                                 {HWY_AVX3, HWY_CHOOSE_AVX3(name)},       \
                                                 {HWY_AVX2, HWY_CHOOSE_AVX2(name)},       \
                                                 {HWY_NEON, HWY_CHOOSE_NEON(name)}},      \
                                                &HWY_STATIC_DISPATCH(name))

namespace sanderling::cpu {

/// What Highway has no set for, in bits that it leaves free.
constexpr int64_t kAvxVnni = 1, kArmByteMatrices = 2, kAmx = 4;

/// Those, and Highway's bits for the sets that this processor has. Tests take some away.
int64_t& usable_targets();

template <class Function>
Function best_of(std::initializer_list<std::pair<int64_t, Function>> choices, Function baseline) {
  for (const auto& [target, function] : choices) {
    if (function && (usable_targets() & target) != 0) return function;
  }
  return baseline;
}

}  // namespace sanderling::cpu
