// The instruction sets that the SIMD files are compiled for: each costs build time and size.
// Include this before Highway.
#pragma once

#define SANDERLING_COMMON_TARGETS \
  (HWY_SSE2 | HWY_AVX2 | HWY_AVX3 | HWY_NEON_WITHOUT_AES | HWY_WASM | HWY_EMU128 | HWY_SCALAR)

#ifdef SANDERLING_WANTS_BYTE_DOT_PRODUCTS
#define HWY_DISABLED_TARGETS (~(SANDERLING_COMMON_TARGETS | HWY_AVX3_DL))
#else
#define HWY_DISABLED_TARGETS (~SANDERLING_COMMON_TARGETS)
#endif
