#include "base/scalar.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace sanderling {
namespace {

enum class Family : uint8_t { None, Unsigned, Signed, Float, Bool, String };

/// Which codes of a narrow float are not numbers.
enum class Specials : uint8_t { Ieee, TopIsNan, MinusZeroIsNan, None };

struct TypeInfo {
  const char* name = "undefined";
  Family family = Family::None;
  int bits = 0;
  int mantissa_bits = 0, bias = 0;
  Specials specials = Specials::Ieee;
};

const TypeInfo& info(DType type) {
  static constexpr auto kTypes = [] {
    std::array<TypeInfo, 32> types;
    auto set = [&](DType dtype, TypeInfo entry) { types[static_cast<size_t>(dtype)] = entry; };
    using enum Family;
    set(DType::Bool, {"bool", Bool, 8});
    set(DType::String, {"string", String, 64});
    set(DType::U2, {"uint2", Unsigned, 2});
    set(DType::U4, {"uint4", Unsigned, 4});
    set(DType::U8, {"uint8", Unsigned, 8});
    set(DType::U16, {"uint16", Unsigned, 16});
    set(DType::U32, {"uint32", Unsigned, 32});
    set(DType::U64, {"uint64", Unsigned, 64});
    set(DType::I2, {"int2", Signed, 2});
    set(DType::I4, {"int4", Signed, 4});
    set(DType::I8, {"int8", Signed, 8});
    set(DType::I16, {"int16", Signed, 16});
    set(DType::I32, {"int32", Signed, 32});
    set(DType::I64, {"int64", Signed, 64});
    set(DType::F64, {"float64", Float, 64, 52, 1023});
    set(DType::F32, {"float32", Float, 32, 23, 127});
    set(DType::F16, {"float16", Float, 16, 10, 15});
    set(DType::BF16, {"bfloat16", Float, 16, 7, 127});
    set(DType::F8E5M2, {"float8_e5m2", Float, 8, 2, 15});
    set(DType::F8E5M2FNUZ, {"float8_e5m2fnuz", Float, 8, 2, 16, Specials::MinusZeroIsNan});
    set(DType::F8E4M3FN, {"float8_e4m3fn", Float, 8, 3, 7, Specials::TopIsNan});
    set(DType::F8E4M3FNUZ, {"float8_e4m3fnuz", Float, 8, 3, 8, Specials::MinusZeroIsNan});
    set(DType::F8E8M0, {"float8_e8m0fnu", Float, 8, 0, 127, Specials::TopIsNan});
    set(DType::F4E2M1, {"float4_e2m1fn", Float, 4, 1, 1, Specials::None});
    set(DType::F6E2M3, {"float6_e2m3fn", Float, 6, 3, 1, Specials::None});
    set(DType::F6E3M2, {"float6_e3m2fn", Float, 6, 2, 3, Specials::None});
    return types;
  }();
  const auto index = static_cast<size_t>(type);
  return kTypes[index < kTypes.size() ? index : 0];
}

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

uint64_t sign_bit(const TypeInfo& type) { return uint64_t{1} << (type.bits - 1); }

uint64_t largest_code(const TypeInfo& type) {
  const uint64_t top = sign_bit(type) - 1;
  if (type.specials == Specials::Ieee) return top - (uint64_t{1} << type.mantissa_bits);
  return type.specials == Specials::TopIsNan ? top - 1 : top;
}

double decode_float(const TypeInfo& type, uint64_t code) {
  if (type.specials == Specials::MinusZeroIsNan && code == sign_bit(type)) return kNan;
  const uint64_t magnitude = code & (sign_bit(type) - 1);
  const uint64_t implicit_one = uint64_t{1} << type.mantissa_bits;
  const uint64_t mantissa = magnitude & (implicit_one - 1);
  const int exponent = static_cast<int>(magnitude >> type.mantissa_bits);
  double value = std::ldexp(static_cast<double>(exponent ? implicit_one + mantissa : mantissa),
                            std::max(exponent, 1) - type.bias - type.mantissa_bits);
  if (magnitude > largest_code(type)) value = mantissa == 0 ? kInfinity : kNan;
  return code & sign_bit(type) ? -value : value;
}

uint64_t encode_float(const TypeInfo& type, double value) {
  const uint64_t sign = std::signbit(value) ? sign_bit(type) : 0;
  const uint64_t largest = largest_code(type);
  uint64_t magnitude = largest + 1;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - type.bias);
    // A mantissa that rounds up to the next power of two carries into the exponent by itself.
    const double steps = std::nearbyint(std::ldexp(std::abs(value), type.mantissa_bits - exponent));
    magnitude = (static_cast<uint64_t>(exponent + type.bias - 1) << type.mantissa_bits) +
                static_cast<uint64_t>(steps);
  }
  switch (type.specials) {
    case Specials::Ieee:
      if (std::isnan(value)) return sign | magnitude | uint64_t{1} << (type.mantissa_bits - 1);
      [[fallthrough]];
    case Specials::TopIsNan: return sign | std::min(magnitude, largest + 1);
    case Specials::MinusZeroIsNan:
      if (magnitude > largest) return sign_bit(type);
      return magnitude == 0 ? 0 : sign | magnitude;
    case Specials::None: break;
  }
  return std::isnan(value) ? sign ^ sign_bit(type) : sign | std::min(magnitude, largest);
}

// F8E8M0 is a bare exponent: it has no sign, no zero and no subnormals.
double decode_exponent(uint64_t code) {
  return code == 255 ? kNan : std::ldexp(1.0, static_cast<int>(code) - 127);
}

uint64_t encode_exponent(double value) {
  if (!std::isfinite(value) || value <= 0) return 255;
  const int exponent = std::ilogb(value);
  return std::clamp(exponent + 127 + (std::ldexp(value, -exponent) >= 1.5), 0, 255);
}

Scalar decode(DType dtype, uint64_t code) {
  const TypeInfo& type = info(dtype);
  const int unused = 64 - type.bits;
  if (type.family == Family::Signed) return static_cast<int64_t>(code << unused) >> unused;
  if (type.family == Family::Bool) return code != 0;
  if (type.family != Family::Float || dtype == DType::F64) {
    return static_cast<Scalar>(code << unused >> unused);
  }
  if (dtype == DType::F32) return from_real(std::bit_cast<float>(static_cast<uint32_t>(code)));
  return from_real(dtype == DType::F8E8M0 ? decode_exponent(code) : decode_float(type, code));
}

uint64_t encode(DType dtype, Scalar value) {
  const TypeInfo& type = info(dtype);
  if (type.family == Family::Bool) return value != 0;
  if (type.family != Family::Float || dtype == DType::F64) {
    return static_cast<uint64_t>(value) & ~uint64_t{0} >> (64 - type.bits);
  }
  const double real = to_real(value);
  if (dtype == DType::F32) return std::bit_cast<uint32_t>(static_cast<float>(real));
  return dtype == DType::F8E8M0 ? encode_exponent(real) : encode_float(type, real);
}

Scalar truncate(double value, DType to) {
  constexpr double kTwoTo63 = 0x1p63;
  if (std::isnan(value)) return 0;
  if (value < -kTwoTo63) return std::numeric_limits<int64_t>::min();
  if (value < kTwoTo63) return static_cast<int64_t>(value);
  if (to != DType::U64) return std::numeric_limits<int64_t>::max();
  return value < 2 * kTwoTo63 ? static_cast<Scalar>(static_cast<uint64_t>(value)) : -1;
}

}  // namespace

const char* name_of(DType type) { return info(type).name; }
size_t size_of(DType type) { return (info(type).bits + 7) / 8; }
int bits_of(DType type) { return info(type).bits; }
bool is_known(DType type) { return info(type).family != Family::None; }
bool is_float(DType type) { return info(type).family == Family::Float; }
bool is_signed(DType type) { return info(type).family == Family::Signed || is_float(type); }
bool is_integer(DType type) {
  return info(type).family == Family::Signed || info(type).family == Family::Unsigned;
}

static_assert(std::endian::native == std::endian::little);

Scalar load_scalar(DType type, const void* element) {
  uint64_t code = 0;
  std::memcpy(&code, element, size_of(type));
  return decode(type, code);
}

void store_scalar(DType type, Scalar value, void* element) {
  const uint64_t code = encode(type, value);
  std::memcpy(element, &code, size_of(type));
}

Scalar cast_scalar(Scalar value, DType from, DType to) {
  if (is_float(from) && !is_float(to)) {
    value = to == DType::Bool ? to_real(value) != 0 : truncate(to_real(value), to);
  } else if (is_float(to) && !is_float(from)) {
    value = from_real(from == DType::U64 ? static_cast<double>(static_cast<uint64_t>(value))
                                         : static_cast<double>(value));
  }
  return decode(to, encode(to, value));
}

Scalar highest_of(DType dtype) {
  const TypeInfo& type = info(dtype);
  if (dtype == DType::F8E8M0) return decode(dtype, 254);
  if (type.family == Family::Float) return decode(dtype, largest_code(type));
  return decode(dtype, type.family == Family::Signed ? sign_bit(type) - 1 : ~uint64_t{0});
}

Scalar lowest_of(DType dtype) {
  if (!is_signed(dtype) || dtype == DType::F8E8M0) return decode(dtype, 0);
  return is_float(dtype) ? from_real(-to_real(highest_of(dtype))) : -highest_of(dtype) - 1;
}

}  // namespace sanderling
