#include "providers/cpu/simd/targets.h"

#include <hwy/detect_targets.h>
#if HWY_ARCH_X86 && !defined(HWY_COMPILE_ONLY_STATIC)
#include <cpuid.h>
#elif HWY_ARCH_ARM_A64 && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace sanderling::cpu {
namespace {

#if HWY_ARCH_X86 && !defined(HWY_COMPILE_ONLY_STATIC)
bool has_avx_vnni() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0;
}

bool has_amx() {
  constexpr unsigned kRegistersAndBytes = 3U << 24;  // which compilers name differently
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (~d & kRegistersAndBytes) == 0;
}
#endif

/// Each set needs all that Highway lets the compiler use for it.
int64_t detect_targets() {
  int64_t targets = HWY_STATIC_TARGET;
#if defined(HWY_COMPILE_ONLY_STATIC)
  // No other has been compiled.
#elif HWY_ARCH_X86
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3")) return targets;
  targets |= HWY_AVX2;
  if (has_avx_vnni()) targets |= kAvxVnni;
  if (!__builtin_cpu_supports("x86-64-v4")) return targets;
  targets |= HWY_AVX3;
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bitalg") &&
      __builtin_cpu_supports("avx512vpopcntdq") && __builtin_cpu_supports("gfni")) {
    targets |= HWY_AVX3_DL;
    if (has_amx()) targets |= kAmx;
  }
#elif HWY_ARCH_ARM_A64 && defined(__linux__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) targets |= HWY_NEON;
  constexpr unsigned long kI8mm = 1 << 13;
  if ((getauxval(AT_HWCAP2) & kI8mm) != 0) targets |= kArmByteMatrices;
#endif
  return targets;
}

}  // namespace

int64_t& usable_targets() {
  static int64_t targets = detect_targets();
  return targets;
}

}  // namespace sanderling::cpu
