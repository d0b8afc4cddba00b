// What a warp multiplies on the tensor cores in one instruction: 16 rows by 8 columns.
//
// Lane 4 * g + t gives a word of row g, the same of row g + 8, and that of column g. The four values of
// t share the depth between them. It gets the sums of both rows for the columns 2 * t and 2 * t + 1.

// Of two halves in each word.
static void add_product(Quad& sums, u32 upper, u32 lower, u32 right) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) : "r"(upper), "r"(lower), "r"(right));
}

// Of four signed bytes.
static void add_product(Lanes<i32, 4>& sums, u32 upper, u32 lower, u32 right) {
  for (u32 half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(sums[2 * half]), "+r"(sums[2 * half + 1]) : "r"(half ? lower : upper), "r"(right));
  }
}

static u32 as_halves(f32 low, f32 high) { return to_half(low) | u32(to_half(high)) << 16; }
