#include <cmath>
#include <cstdlib>

#include "base/string_tensors.h"
#include "onnx/file/utf8.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

std::string to_string(Scalar value, DType type) {
  if (type == DType::U64) return text("{}", static_cast<uint64_t>(value));
  if (!is_float(type)) return text("{}", value);
  const double number = to_real(value);
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
  return type == DType::F64 ? text("{}", number) : text("{:.8g}", number);
}

Scalar to_number(const std::string& string, DType type) {
  const char* start = string.c_str();
  char* stop = nullptr;
  if (is_integer(type)) {  // a double would lose the low bits of a large one
    const auto whole = is_signed(type) ? std::strtoll(start, &stop, 10)
                                       : static_cast<Scalar>(std::strtoull(start, &stop, 10));
    if (stop != start && *stop == 0) return whole;
  }
  const double number = std::strtod(start, &stop);
  require(stop != start, "'{}' is not a number", as_text(string));
  return cast_scalar(from_real(number), DType::F64, type);
}

Value print(Value x) {
  return host("Cast", {x}, {DType::String, x.shape()}, [](std::span<const Tensor> in) {
    const DType type = in[0].dtype();
    constexpr uint64_t kLongest = 24;
    return make_strings(in[0].shape(), in[0].size() * kLongest, [&](size_t i) {
      return to_string(load_scalar(type, &in[0].bytes()[i * size_of(type)]), type);
    });
  });
}

Value parse(Value x, DType type) {
  return host("Cast", {x}, {type, x.shape()}, [type](std::span<const Tensor> in) {
    const StringViews strings(in[0]);
    Tensor numbers(type, in[0].shape());
    for (size_t i = 0; i < strings.size(); ++i) {
      store_scalar(type, to_number(std::string(strings[i]), type),
                   &numbers.bytes()[i * size_of(type)]);
    }
    return numbers;
  });
}

// An E8M0 is the exponent of a float32, rounded in one of three ways.
Value to_power_of_two(Context& node, Value x) {
  constexpr int kFraction = 23;
  constexpr int kNan = 255;
  constexpr std::array kCarries = {(1 << kFraction) - 1, 0, 1 << (kFraction - 1)};
  const int carry = kCarries[node.choice("round_mode", {"up", "down", "nearest"})];
  const Value bits = bitcast(cast(x, DType::F32), DType::U32) & INT32_MAX;
  const Value exponent = apply(Opcode::ShiftRight, bits, kFraction);
  const Value rounded = apply(Opcode::ShiftRight, bits + carry, kFraction);
  const Value limited = minimum(rounded, node.flag("saturate", true) ? kNan - 1 : kNan);
  return bitcast(cast(maximum(exponent, limited), DType::U8), DType::F8E8M0);
}

Value cast_to(Context& node, DType type) {
  Value x = node[0];
  if (x.dtype() == type) return x;
  if (type == DType::String) return print(x);
  if (x.dtype() == DType::String) x = parse(x, is_float(type) ? DType::F64 : type);
  if (type == DType::F8E8M0) return to_power_of_two(node, x);
  return convert(x, type, node.flag("saturate", true));
}

Value reinterpret(Context& node) {
  const DType type = node.dtype("to");
  require(type != DType::String && node[0].dtype() != DType::String, "strings have no bits");
  // A Bool must hold 0 or 1.
  if (type == DType::Bool) return cast(bitcast(node[0], DType::U8), type);
  return bitcast(node[0], type);
}

constexpr Operator kRows[] = {
    {"BitCast", 1, reinterpret},
    {"Cast", 1, [](Context& node) { return cast_to(node, node.dtype("to")); }},
    {"CastLike", 2, [](Context& node) { return cast_to(node, node[1].dtype()); }},
};

}  // namespace

extern const Family kCasts{"Casts", "", kRows};

}  // namespace sanderling::onnx
