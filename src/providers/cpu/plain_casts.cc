#include "providers/cpu/plain_casts.h"

#include <algorithm>
#include <cmath>

#include "providers/cpu/element_loops.h"
#include "providers/cpu/view.h"

namespace sanderling::cpu {
namespace {

/// As cast_scalar, for which every float is a double.
template <class To, class From>
To converted(From x, From /*unused*/) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::abs(x) < From(0x1p63)) return static_cast<To>(static_cast<int64_t>(x));
    return static_cast<To>(cast_scalar(from_real(x), DType::F64, dtype_of<To>()));
  } else if constexpr (std::is_floating_point_v<To> && sizeof(From) == 8) {
    return static_cast<To>(static_cast<double>(x));
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <class From>
int32_t truncated_in_range(From x) {
  return static_cast<int32_t>(x);
}

/// Only the conversion of floats that fit 32 bits has vector instructions.
template <class From>
void truncate_to_32_bits(Stream a, Stream /*b*/, const Stream& c, std::byte* result,
                         int64_t count) {
  for (int64_t first = 0; first < count; first += kChunk) {
    const From* x = a.at<From>(first);
    auto* whole = reinterpret_cast<int32_t*>(result) + first;
    int large = 0;
    for (int i = 0; i < kChunk; ++i) large |= !(std::abs(static_cast<float>(x[i])) < 0x1p31f);
    if (large == 0) {
      fill_chunk<truncated_in_range<From>>(whole, x);
    } else {
      const Stream chunk = {reinterpret_cast<const std::byte*>(x), -1};
      one_by_one<From, converted<int32_t, From>>(chunk, chunk, c,
                                                 reinterpret_cast<std::byte*>(whole), kChunk);
    }
  }
}

template <class From>
uint8_t is_nonzero(From x, From /*unused*/) {
  return x != 0;
}

template <class From>
Loop find_from(DType to) {
  if (to == DType::F32) return by_chunks<From, converted<float, From>>;
  if (to == DType::F64) return by_chunks<From, converted<double, From>>;
  if constexpr (std::is_floating_point_v<From>) {
    if (to == DType::Bool) return by_chunks<From, is_nonzero<From>>;
    if (to == DType::U64) return one_by_one<From, converted<uint64_t, From>>;
    if (to == DType::I64) return one_by_one<From, converted<int64_t, From>>;
    return size_of(to) == 4 ? truncate_to_32_bits<From> : nullptr;
  } else {
    using Bits = std::make_unsigned_t<From>;  // the sign matters only on the way to a wider type
    if (to == DType::Bool) return by_chunks<Bits, is_nonzero<Bits>>;
    return by_size(to, []<class To>(To) -> Loop {
      using Read = std::conditional_t<(sizeof(To) > sizeof(From)), From, Bits>;
      return by_chunks<Read, converted<To, Read>>;
    });
  }
}

float rounded_to_odd(double x, double /*unused*/) {
  const auto nearest = static_cast<float>(x);
  const uint32_t truncated = std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(x));
  return std::bit_cast<float>(truncated | (nearest != x));
}

/// A float narrower than F32. Its codes count up from zero to `largest`, and then come infinity
/// or NaN, if it has them.
struct Format {
  int bits, mantissa_bits, bias;
  int32_t largest;
  int32_t overflow, nan;  // the codes that such a positive number gets
  bool has_minus_zero = true;

  constexpr int32_t sign() const { return 1 << (bits - 1); }
  constexpr int lost_bits() const { return 23 - mantissa_bits; }
  constexpr int32_t infinity() const {
    return largest < overflow && overflow < nan ? overflow : -1;
  }
  /// The bits of the F32 that is 2^power times the smallest normal number.
  constexpr int32_t normal(int power = 0) const { return (128 - bias + power) << 23; }
};

constexpr int32_t kInfinityBits = 0x7f800000;
constexpr int32_t kNanBits = 0x7fc00000;

float real_of(int32_t bits) { return std::bit_cast<float>(bits); }
int32_t bits_in(float real) { return std::bit_cast<int32_t>(real); }

/// The compiler would not vectorise a branch around float arithmetic.
int32_t either(bool condition, int32_t yes, int32_t no) {
  return no ^ ((yes ^ no) & -static_cast<int32_t>(condition));
}

template <class Code, Format kFormat>
inline Code encoded(float real, float /*unused*/) {
  const int32_t x = bits_in(real);
  constexpr int kLost = kFormat.lost_bits();
  const int32_t size = std::min(x & INT32_MAX, kInfinityBits);
  const int32_t to_even = (1 << (kLost - 1)) - 1 + (size >> kLost & 1);
  const int32_t normal = (size - kFormat.normal(-1) + to_even) >> kLost;
  // Adding this float leaves a subnormal's code in the low bits.
  constexpr int32_t kRounder = kFormat.normal(kLost);
  const int32_t subnormal = bits_in(real_of(size) + real_of(kRounder)) - kRounder;
  int32_t code = either(size < kFormat.normal(), subnormal, std::min(normal, kFormat.overflow));
  code = either((x & INT32_MAX) > kInfinityBits, kFormat.nan, code);
  const bool has_sign = kFormat.has_minus_zero || (code & (kFormat.sign() - 1)) != 0;
  return static_cast<Code>(code ^ either(has_sign, x >> 31 & kFormat.sign(), 0));
}

template <class Code, Format kFormat>
inline float decoded(Code code, Code /*unused*/) {
  const int32_t size = code & (kFormat.sign() - 1);
  const float step = real_of(kFormat.normal(-kFormat.mantissa_bits));
  int32_t bits =
      either(size >> kFormat.mantissa_bits == 0, bits_in(static_cast<float>(size) * step),
             (size << kFormat.lost_bits()) + kFormat.normal(-1));
  const bool is_infinite = size == kFormat.infinity();
  bits = either(size > kFormat.largest, either(is_infinite, kInfinityBits, kNanBits), bits);
  bits |= either((code & kFormat.sign()) != 0, INT32_MIN, 0);
  if constexpr (!kFormat.has_minus_zero) bits = either(code == kFormat.nan, kNanBits, bits);
  return real_of(bits);
}

template <class Code, Format kFormat>
Loop recoding(bool encodes) {
  return encodes ? by_chunks<float, encoded<Code, kFormat>>
                 : by_chunks<Code, decoded<Code, kFormat>>;
}

Loop find_recoding(DType narrow, bool encodes) {
  using enum DType;
  switch (narrow) {
    case F16: return recoding<uint16_t, Format{16, 10, 15, 0x7bff, 0x7c00, 0x7e00}>(encodes);
    case F8E5M2: return recoding<uint8_t, Format{8, 2, 15, 0x7b, 0x7c, 0x7e}>(encodes);
    case F8E5M2FNUZ: return recoding<uint8_t, Format{8, 2, 16, 0x7f, 0x80, 0x80, false}>(encodes);
    case F8E4M3FN: return recoding<uint8_t, Format{8, 3, 7, 0x7e, 0x7f, 0x7f}>(encodes);
    case F8E4M3FNUZ: return recoding<uint8_t, Format{8, 3, 8, 0x7f, 0x80, 0x80, false}>(encodes);
    case F4E2M1: return recoding<uint8_t, Format{4, 1, 1, 7, 7, 8}>(encodes);
    default: return nullptr;
  }
}

}  // namespace

Loop find_plain_cast(DType to, DType from) {
  if (is_narrow_float(from)) return to == DType::F32 ? find_recoding(from, false) : nullptr;
  if (is_narrow_float(to)) return from == DType::F32 ? find_recoding(to, true) : nullptr;
  if (from == DType::F32) return find_from<float>(to);
  if (from == DType::F64) return find_from<double>(to);
  return by_size_and_sign(from, [&]<class From>(From) { return find_from<From>(to); });
}

Loop cast_to_odd() { return by_chunks<double, rounded_to_odd>; }

}  // namespace sanderling::cpu
