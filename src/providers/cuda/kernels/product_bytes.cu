// A product of 8-bit integers. Unsigned ones are moved into the signed range, zero points too.
using Words = Lanes<u32, 4>;
using Sums = Lanes<i32, 4>;
static constexpr u32 kOnes = 0x01010101;

// `read` gives a piece's bytes if they come whole, and else one at a time.
template <bool kWhole, class Read>
Words piece_of(u32 number, u32 middle, Read read) {
  Words words = {};
  if constexpr (kWhole) {
    if (16 * number >= $depth) return words;
    words = read(16 * number);
    for (u32& word : words.lanes) word ^= middle * kOnes;
  } else {
    // Unrolled, these reads would take seconds to compile.
#pragma unroll 1
    for (u32 k = 16 * number; k < Min(16 * number + 16, $depth); ++k) {
      const u32 byte = u32(u8(read(k) - middle)) << k % 4 * 8;
#pragma unroll
      for (u32 n = 0; n < 4; ++n) words[n] |= n == k / 4 % 4 ? byte : 0;
    }
  }
  return words;
}

Words left_piece(u32 batch, u32 row, u32 number) {
  return piece_of<$a_in_pieces>(number, $a_middle, [&](u32 k) { return a(batch, row, k); });
}

Words right_piece(u32 batch, u32, u32 column, u32 number) {
  return piece_of<$b_in_pieces>(number, $b_middle, [&](u32 k) { return b(batch, column, k); });
}

bool is_empty(u32) { return false; }

#include product_matrices
