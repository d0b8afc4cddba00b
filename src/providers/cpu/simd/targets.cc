#include "providers/cpu/simd/targets.h"

#include <hwy/detect_targets.h>
#if HWY_ARCH_ARM_A64 && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace sanderling::cpu {
namespace {

/// Each set needs all that Highway lets the compiler use for it.
int64_t detect_targets() {
  int64_t targets = HWY_STATIC_TARGET;
#if defined(HWY_COMPILE_ONLY_STATIC)
  // No other has been compiled.
#elif HWY_ARCH_X86
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3")) return targets;
  targets |= HWY_AVX2;
  if (!__builtin_cpu_supports("x86-64-v4")) return targets;
  targets |= HWY_AVX3;
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bitalg") &&
      __builtin_cpu_supports("avx512vpopcntdq") && __builtin_cpu_supports("gfni")) {
    targets |= HWY_AVX3_DL;
  }
#elif HWY_ARCH_ARM_A64 && defined(__linux__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) targets |= HWY_NEON;
#endif
  return targets;
}

}  // namespace

int64_t& usable_targets() {
  static int64_t targets = detect_targets();
  return targets;
}

}  // namespace sanderling::cpu
