#pragma once

#include <cstdint>

namespace sanderling {

/// While it lives, this thread's arithmetic takes denormal floats for zero, or does not.
class Denormals {
 public:
#if defined(__x86_64__) || defined(__aarch64__)
  static constexpr bool kCanFlush = true;
#else
  static constexpr bool kCanFlush = false;
#endif

  explicit Denormals(bool flush) : earlier_(are_flushed()) { set(flush); }
  Denormals(const Denormals&) = delete;
  ~Denormals() { set(earlier_); }

  static bool are_flushed() { return (control() & kFlushBits) != 0; }
  /// For good.
  static void set(bool flush) {
    if (flush != are_flushed())
      set_control(flush ? control() | kFlushBits : control() & ~kFlushBits);
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlushBits = 0x8040;  // one for results, and one for operands
  static uint64_t control() { return __builtin_ia32_stmxcsr(); }
  static void set_control(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(bits)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushBits = 1 << 24;
  static uint64_t control() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr uint64_t kFlushBits = 0;
  static uint64_t control() { return 0; }
  static void set_control(uint64_t) {}
#endif

  bool earlier_;
};

}  // namespace sanderling
