// Short names for numbers, and the instructions that CUDA C++ offers only through headers.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;
using f32 = float;

f32 from_half(u16 bits) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

u16 to_half(f32 value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// (bits & mask) | others, in one instruction even where both of those are constants.
u32 masked_or(u32 bits, u32 mask, u32 others) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(others));
  return bits;
}

// A kernel may start while the one before it still runs. Until it has waited for that one, it
// touches nothing but weights and uniforms.
void let_next_kernel_start() {
#if overlaps
  asm volatile("griddepcontrol.launch_dependents;");
#end
}

void wait_for_previous_kernel() {
#if overlaps
  asm volatile("griddepcontrol.wait;" ::: "memory");
#end
}
