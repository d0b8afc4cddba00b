// One of Winograd's three transforms: of the weights, of the input's patches, or of the products.
// A thread does one square of one channel, first along each line and then down each column.
#include slabs

using Line = Lanes<f32, 6>;

#if weights
static constexpr u32 kRead = 3, kWritten = 6;

static Line transform(Line g) {
  const f32 near = (g[0] + g[2]) * (-1.0f / 6), far = g[0] * (1.0f / 24) + g[2] * (1.0f / 6);
  return {{g[0] / 4, near - g[1] * (1.0f / 6), near + g[1] * (1.0f / 6), far + g[1] * (1.0f / 12),
           far - g[1] * (1.0f / 12), g[2] / 4}};
}

void compute(u32 input, u32 output, u32) {
  transform_square([&](u32 i, u32 j) { return w(3 * i + j, input, output); },
                   [&](u32 i, u32 j, f32 value) { points(6 * i + j, input, output, value); });
}
#else
u32 batch_of(u32 tile) { return tile / $tiles_across / $tiles_down; }
u32 top_of(u32 tile) { return tile / $tiles_across % $tiles_down * 4; }
u32 left_of(u32 tile) { return tile % $tiles_across * 4; }

f32 in_patch(u32 tile, u32 channel, u32 i, u32 j) {
  // A place before the start wraps to a large one.
  const u32 row = top_of(tile) + i - $pad_top, column = left_of(tile) + j - $pad_left;
  return row < $x_height && column < $x_breadth ? x(batch_of(tile), row, column, channel) : 0;
}
#end

#if patches
static constexpr u32 kRead = 6, kWritten = 6;

static Line transform(Line d) {
  const f32 even[] = {d[4] - 4 * d[2], d[4] - d[2]}, odd[] = {d[3] - 4 * d[1], 2 * (d[3] - d[1])};
  return {{4 * d[0] - 5 * d[2] + d[4], even[0] + odd[0], even[0] - odd[0], even[1] + odd[1],
           even[1] - odd[1], 4 * d[1] - 5 * d[3] + d[5]}};
}

void compute(u32 tile, u32 channel, u32) {
  transform_square([&](u32 i, u32 j) { return in_patch(tile, channel, i, j); },
                   [&](u32 i, u32 j, f32 value) { points(6 * i + j, tile, channel, value); });
}
#end

#if products
static constexpr u32 kRead = 6, kWritten = 4;

static Line transform(Line m) {
  const f32 sums[] = {m[1] + m[2], m[3] + m[4]}, gaps[] = {m[1] - m[2], m[3] - m[4]};
  return {{m[0] + sums[0] + sums[1], gaps[0] + 2 * gaps[1], sums[0] + 4 * sums[1],
           gaps[0] + 8 * gaps[1] + 4 * m[5]}};
}

// A line of the tile, each window by itself.
Quad convolve(u32 tile, u32 channel, u32 i) {
  Quad sums = {};
#pragma unroll 1
  for (u32 tap = 0; tap < 9; ++tap) {
#pragma unroll 4
    for (u32 k = 0; k < $channels; ++k) {
      const f32 weight = w(tap, k, channel);
      for (u32 j = 0; j < 4; ++j) sums[j] += in_patch(tile, k, i + tap / 3, j + tap % 3) * weight;
    }
  }
  return sums;
}

// A warp has one tile, and finds out together whether it is sound (graph/winograd.h).
void compute(u32 tile, u32 slot, u32) {
  // Threads past the last channel repeat earlier ones, so that the warp still looks at many.
  const u32 channel = slot < $outputs ? slot : slot - kWarp;
  f32 pixels[16];
  u32 peak = 0;  // as integers, the sizes of floats keep their order, and NaN is the largest
  transform_square(
      [&](u32 i, u32 j) {
        const f32 product = points(6 * i + j, tile, channel);
        peak = Max(peak, bit_cast<u32>(fabsf(product)));
        return product;
      },
      [&](u32 i, u32 j, f32 value) { pixels[4 * i + j] = value; });
  for (u32 bits = 1; bits < kWarp; bits *= 2) peak = Max(peak, partners(peak, bits));
  const f32 largest = bit_cast<f32>(peak), least = largest * $least_share;

  const auto is_inside = [&](u32 n) { return top_of(tile) + n / 4 < $height && left_of(tile) + n % 4 < $breadth; };
  const auto put = [&](u32 n, f32 value) {
    if (is_inside(n)) result(batch_of(tile), top_of(tile) + n / 4, left_of(tile) + n % 4, channel, value);
  };
  bool sound = largest < $largest_product;
#pragma unroll
  for (u32 n = 0; n < 16; ++n) sound &= __any_sync(~0u, fabsf(pixels[n]) >= least) || !is_inside(n);
  if (slot >= $outputs) return;
  if (sound) {
#pragma unroll
    for (u32 n = 0; n < 16; ++n) put(n, pixels[n]);
    return;
  }
#pragma unroll 1
  for (u32 i = 0; i < 4; ++i) {
    const Quad line = convolve(tile, channel, i);
    for (u32 j = 0; j < 4; ++j) put(4 * i + j, line[j]);
  }
}
#end

template <class Get, class Put>
static void transform_square(Get get, Put put) {
  Line lines[kRead] = {};
#pragma unroll
  for (u32 i = 0; i < kRead; ++i) {
#pragma unroll
    for (u32 j = 0; j < kRead; ++j) lines[i][j] = get(i, j);
    lines[i] = transform(lines[i]);
  }
#pragma unroll
  for (u32 j = 0; j < kWritten; ++j) {
    Line column = {};
    for (u32 i = 0; i < kRead; ++i) column[i] = lines[i][j];
    column = transform(column);
#pragma unroll
    for (u32 i = 0; i < kWritten; ++i) put(i, j, column[i]);
  }
}
