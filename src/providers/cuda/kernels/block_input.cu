// One row of a BlockMatMul's input, after its norm and prologue. In each turn a thread has a piece.
static constexpr u32 kWarps = $threads / kWarp;

struct Input {
  Quad quads[$turns][4];
};

static u32 start_of(u32 thread, u32 turn, u32 quad) { return 16 * (thread + turn * $threads) + 4 * quad; }

// Calls work(value) on each of a thread's elements.
template <class Work>
static void for_each(Input& input, u32 thread, Work work) {
#pragma unroll
  for (u32 n = 0; n < 16 * $turns; ++n) {
    const u32 position = start_of(thread, n / 16, n / 4 % 4) + n % 4;
    if ($depth == 16 * $turns * $threads || position < $depth) work(input.quads[n / 16][n / 4 % 4][n % 4]);
  }
}

// Over the whole row. Each use has its own `sums`.
template <class Term>
static f32 mean_of(Input& input, u32 thread, f32 (&sums)[kWarps], Term term) {
  f32 sum = 0;
  for_each(input, thread, [&](f32 value) { sum += term(value); });
  sum = sum_among<kWarp>(sum);
  if (thread % kWarp == 0) sums[thread / kWarp] = sum;
  __syncthreads();
  sum = 0;
  for (const f32 part : sums) sum += part;
  return sum * (1.0f / $depth);
}

Input input_of(u32 row, u32 thread) {
  Input input;
#for i in others
  decltype(other$i(0, 0)) others$i[$turns][4];
#end
#pragma unroll
  for (u32 n = 0; n < 4 * $turns; ++n) {
    const u32 start = start_of(thread, n / 4, n % 4), inside = start < $depth ? start : 0;
    input.quads[n / 4][n % 4] = first(row, inside);
#for i in others
    others$i[n / 4][n % 4] = other$i(row, inside);
#end
  }
#if norm
  __shared__ f32 sums[2][kWarps];
  const f32 mean = $center ? mean_of(input, thread, sums[0], [](f32 x) { return x; }) : 0;
  const f32 variance = mean_of(input, thread, sums[1], [&](f32 x) { return (x - mean) * (x - mean); });
  const f32 factor = rsqrtf(variance + $epsilon);
  for_each(input, thread, [&](f32& value) { value = (value - mean) * factor; });
#end
#pragma unroll
  for (u32 n = 0; n < 16 * $turns; ++n) {
    const u32 turn = n / 16, quad = n / 4 % 4, lane = n % 4;
    f32& value = input.quads[turn][quad][lane];
    value = prologue(value
#for i in others
                     , others$i[turn][quad][lane]
#end
    );
    if ($depth != 16 * $turns * $threads && start_of(thread, turn, quad) + lane >= $depth) value = 0;
  }
  return input;
}
