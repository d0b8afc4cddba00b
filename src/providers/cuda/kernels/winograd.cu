// One of Winograd's three transforms: of the weights, of the input's patches, or of the products.
// A thread does one square of one channel, first along each line and then down each column.
#include slabs

using Line = Lanes<f32, 6>;

#if weights
static constexpr u32 kRead = 3, kWritten = 6;

static Line transform(Line g) {
  const f32 near = (g[0] + g[2]) * (-1.0f / 6), far = g[0] * (1.0f / 24) + g[2] * (1.0f / 6);
  return {{g[0] / 4, near - g[1] * (1.0f / 6), near + g[1] * (1.0f / 6), far + g[1] * (1.0f / 12),
           far - g[1] * (1.0f / 12), g[2]}};
}

f32 get(u32 input, u32 output, u32 i, u32 j) { return w(3 * i + j, input, output); }

void put(u32 input, u32 output, u32 i, u32 j, f32 value) { points(6 * i + j, input, output, value); }
#else
u32 batch_of(u32 tile) { return tile / $tiles_across / $tiles_down; }
u32 top_of(u32 tile) { return tile / $tiles_across % $tiles_down * 4; }
u32 left_of(u32 tile) { return tile % $tiles_across * 4; }
#end

#if patches
static constexpr u32 kRead = 6, kWritten = 6;

static Line transform(Line d) {
  const f32 even[] = {d[4] - 4 * d[2], d[4] - d[2]}, odd[] = {d[3] - 4 * d[1], 2 * (d[3] - d[1])};
  return {{4 * d[0] - 5 * d[2] + d[4], even[0] + odd[0], even[0] - odd[0], even[1] + odd[1],
           even[1] - odd[1], 4 * d[1] - 5 * d[3] + d[5]}};
}

f32 get(u32 tile, u32 channel, u32 i, u32 j) {
  // A place before the start wraps to a large one.
  const u32 row = top_of(tile) + i - $pad_top, column = left_of(tile) + j - $pad_left;
  return row < $height && column < $breadth ? x(batch_of(tile), row, column, channel) : 0;
}

void put(u32 tile, u32 channel, u32 i, u32 j, f32 value) { points(6 * i + j, tile, channel, value); }
#end

#if products
static constexpr u32 kRead = 6, kWritten = 4;

static Line transform(Line m) {
  const f32 sums[] = {m[1] + m[2], m[3] + m[4]}, gaps[] = {m[1] - m[2], m[3] - m[4]};
  return {{m[0] + sums[0] + sums[1], gaps[0] + 2 * gaps[1], sums[0] + 4 * sums[1],
           gaps[0] + 8 * gaps[1] + m[5]}};
}

f32 get(u32 tile, u32 channel, u32 i, u32 j) { return points(6 * i + j, tile, channel); }

void put(u32 tile, u32 channel, u32 i, u32 j, f32 value) {
  const u32 row = top_of(tile) + i, column = left_of(tile) + j;
  if (row < $height && column < $breadth) y(batch_of(tile), row, column, channel, value);
}
#end

void compute(u32 square, u32 channel, u32) {
  Line lines[kRead] = {};
#pragma unroll
  for (u32 i = 0; i < kRead; ++i) {
#pragma unroll
    for (u32 j = 0; j < kRead; ++j) lines[i][j] = get(square, channel, i, j);
    lines[i] = transform(lines[i]);
  }
#pragma unroll
  for (u32 j = 0; j < kWritten; ++j) {
    Line column = {};
    for (u32 i = 0; i < kRead; ++i) column[i] = lines[i][j];
    column = transform(column);
#pragma unroll
    for (u32 i = 0; i < kWritten; ++i) put(square, channel, i, j, column[i]);
  }
}
