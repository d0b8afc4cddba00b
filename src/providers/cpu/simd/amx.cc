#include "providers/cpu/simd/amx.h"

#if SANDERLING_AMX

#include <sys/syscall.h>
#include <unistd.h>

#include "providers/cpu/simd/targets.h"

namespace sanderling::cpu::amx {
namespace {

constexpr int64_t kWord = 4, kRowBytes = kSide * kWord;

/// Up to two by two registers of sums, with two for the rows and two for the columns.
template <bool kTall, bool kWide>
void multiply_block(const Tile& tile, int64_t row, int64_t column) {
  constexpr int kUpper = 4, kLower = 5, kFirst = 6, kSecond = 7;
  const int64_t a_stride = tile.a[1] - tile.a[0];
  const int64_t b_stride = tile.b_stride * kWord, c_stride = tile.c_stride * kWord;
  const std::byte* a = tile.a[row] + tile.a_offset;
  const std::byte* b = tile.b + column * kWord;
  const auto for_each_sums = [c = tile.c + row * c_stride + column * kWord, c_stride](auto visit) {
    visit.template operator()<0>(c);
    if constexpr (kWide) visit.template operator()<1>(c + kRowBytes);
    if constexpr (kTall) visit.template operator()<2>(c + kSide * c_stride);
    if constexpr (kTall && kWide) visit.template operator()<3>(c + kSide * c_stride + kRowBytes);
  };

  for_each_sums([&]<int kSums>(std::byte* c) {
    tile.accumulate ? load<kSums>(c, c_stride) : clear<kSums>();
  });
  for (int64_t left = tile.depth; left > 0; left -= kSide, a += kRowBytes, b += kSide * b_stride) {
    load<kUpper>(a, a_stride);
    load<kFirst>(b, b_stride);
    add_product<0, kUpper, kFirst>();
    if constexpr (kWide) {
      load<kSecond>(b + kRowBytes, b_stride);
      add_product<1, kUpper, kSecond>();
    }
    if constexpr (kTall) {
      load<kLower>(a + kSide * a_stride, a_stride);
      add_product<2, kLower, kFirst>();
    }
    if constexpr (kTall && kWide) add_product<3, kLower, kSecond>();
  }
  for_each_sums([&]<int kSums>(std::byte* c) { store<kSums>(c, c_stride); });
}

}  // namespace

bool is_usable() {
  if ((usable_targets() & kAmx) == 0) return false;
  // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which the oldest headers that we build with lack.
  constexpr int kRequest = 0x1023, kRegisters = 18;
  static const bool kIsGranted = syscall(SYS_arch_prctl, kRequest, kRegisters) == 0;
  return kIsGranted;
}

Registers::Registers(const std::array<Shape, 8>& shapes) {
  struct alignas(64) {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t row_bytes[16] = {};
    uint8_t rows[16] = {};
  } configuration;
  for (size_t i = 0; i < shapes.size(); ++i) {
    configuration.row_bytes[i] = shapes[i].words * kWord;
    configuration.rows[i] = shapes[i].rows;
  }
  asm volatile("ldtilecfg %0" ::"m"(configuration));
}

// While they are in use, every switch of threads saves 8 KB, and the core cannot sleep deeply.
Registers::~Registers() { asm volatile("tilerelease"); }

void multiply_bytes(const Tile& tile) {
  constexpr int64_t kBlock = 2 * int64_t{kSide};
  constexpr Registers::Shape kAll = {kSide, kSide};
  const Registers registers({kAll, kAll, kAll, kAll, kAll, kAll, kAll, kAll});
  for (int64_t row = 0; row < tile.rows; row += kBlock) {
    for (int64_t column = 0; column < tile.b_stride; column += kBlock) {
      const bool is_tall = row + kSide < tile.rows, is_wide = column + kSide < tile.b_stride;
      const auto multiply =
          is_tall ? (is_wide ? multiply_block<true, true> : multiply_block<true, false>)
                  : (is_wide ? multiply_block<false, true> : multiply_block<false, false>);
      multiply(tile, row, column);
    }
  }
}

}  // namespace sanderling::cpu::amx

#endif
