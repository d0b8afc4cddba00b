#include "codegen/wgsl.h"

#include "base/fail.h"

namespace sanderling::codegen {
namespace {

bool is_wide(DType type) { return size_of(type) == 8; }

/// Brings a 32-bit result back into the range of a narrower integer.
std::string wrapped(DType type, const std::string& value) {
  if (is_float(type) || type == DType::Bool || bits_of(type) >= 32) return value;
  return text("extractBits({}, 0u, {}u)", value, bits_of(type));
}

/// How an opcode is written for each kind of operand, with {0} and {1} for its arguments.
struct Spelling {
  Opcode opcode;
  const char* real;
  const char* signed32 = nullptr;
  const char* unsigned32 = nullptr;
  const char* signed64 = nullptr;
  const char* unsigned64 = nullptr;

  const char* on(DType type) const {
    if (is_float(type)) return real;
    if (is_wide(type)) return is_signed(type) ? signed64 : unsigned64;
    return is_signed(type) ? signed32 : unsigned32;
  }
};

constexpr Spelling bitwise(Opcode opcode, const char* form) {
  return {opcode, nullptr, form, form, form, form};
}

constexpr Spelling arithmetic(Opcode opcode, const char* narrow, const char* wide) {
  return {opcode, narrow, narrow, narrow, wide, wide};
}

constexpr Spelling kSpellings[] = {
    {Opcode::Abs, "abs({0})", "abs({0})", "{0}", "abs_i64({0})", "{0}"},
    {Opcode::Neg, "-({0})", "(0i - {0})", "(0u - {0})", "neg_64({0})", "neg_64({0})"},
    {Opcode::Sign, "sign_f32({0})", "sign({0})", "min({0}, 1u)", "sign_i64({0})",
     "vec2u(u32(any({0} != vec2u())), 0u)"},
    bitwise(Opcode::Not, "~({0})"),
    {Opcode::Floor, "floor({0})"},
    {Opcode::Ceil, "ceil({0})"},
    {Opcode::Round, "round({0})"},
    {Opcode::Sqrt, "sqrt_f32({0})"},
    {Opcode::Exp, "exp_f32({0})"},
    {Opcode::Log, "log_f32({0})"},
    {Opcode::Sin, "sin_cos({0}).x"},
    {Opcode::Cos, "sin_cos({0}).y"},
    {Opcode::Tan, "tan_f32({0})"},
    {Opcode::Asin, "asin_f32({0})"},
    {Opcode::Acos, "acos_f32({0})"},
    {Opcode::Atan, "atan_f32({0})"},
    {Opcode::Sinh, "sinh_f32({0})"},
    {Opcode::Cosh, "cosh_f32({0})"},
    {Opcode::Tanh, "tanh_f32({0})"},
    {Opcode::Asinh, "asinh_f32({0})"},
    {Opcode::Acosh, "acosh_f32({0})"},
    {Opcode::Atanh, "atanh_f32({0})"},
    {Opcode::Erf, "erf_f32({0})"},
    {Opcode::Sigmoid, "sigmoid_f32({0})"},
    {Opcode::Gelu, "gelu_f32({0})"},
    {Opcode::IsNan, "u32(is_nan({0}))"},
    {Opcode::IsInf, "u32(is_inf({0}))"},
    arithmetic(Opcode::Add, "({0} + {1})", "add_64({0}, {1})"),
    arithmetic(Opcode::Sub, "({0} - {1})", "sub_64({0}, {1})"),
    arithmetic(Opcode::Mul, "({0} * {1})", "mul_64({0}, {1})"),
    {Opcode::Div, "div_f32({0}, {1})", "div_i32({0}, {1})", "div_u32({0}, {1})",
     "div_rem_i64({0}, {1}).xy", "div_rem_u64({0}, {1}).xy"},
    {Opcode::Rem, "rem_f32({0}, {1})", "rem_i32({0}, {1})", "({0} % {1})",
     "div_rem_i64({0}, {1}).zw", "div_rem_u64({0}, {1}).zw"},
    {Opcode::Pow, "pow_f32({0}, {1})", "i32(pow_i64(widen_i32({0}), widen_i32({1})).x)",
     "pow_u64(vec2u({0}, 0u), vec2u({1}, 0u)).x", "pow_i64({0}, {1})", "pow_u64({0}, {1})"},
    {Opcode::Min, "min_f32({0}, {1})", "min({0}, {1})", "min({0}, {1})",
     "select({0}, {1}, less_i64({1}, {0}))", "select({0}, {1}, less_u64({1}, {0}))"},
    {Opcode::Max, "max_f32({0}, {1})", "max({0}, {1})", "max({0}, {1})",
     "select({0}, {1}, less_i64({0}, {1}))", "select({0}, {1}, less_u64({0}, {1}))"},
    bitwise(Opcode::And, "({0} & {1})"),
    bitwise(Opcode::Or, "({0} | {1})"),
    bitwise(Opcode::Xor, "({0} ^ {1})"),
    {Opcode::ShiftLeft, nullptr, "i32(shift_left_32(u32({0}), u32({1})))",
     "shift_left_32({0}, {1})", "shift_left_64({0}, {1})", "shift_left_64({0}, {1})"},
    {Opcode::ShiftRight, nullptr, nullptr, "shift_right_32({0}, {1})", nullptr,
     "shift_right_64({0}, {1})"},
    {Opcode::Equal, "u32(ordered({0}, {1}) && {0} == {1})", "u32({0} == {1})", "u32({0} == {1})",
     "u32(all({0} == {1}))", "u32(all({0} == {1}))"},
    {Opcode::Less, "u32(ordered({0}, {1}) && {1} > {0})", "u32({1} > {0})", "u32({1} > {0})",
     "u32(less_i64({0}, {1}))", "u32(less_u64({0}, {1}))"},
    {Opcode::LessEqual, "u32(ordered({0}, {1}) && {1} >= {0})", "u32({1} >= {0})",
     "u32({1} >= {0})", "u32(!less_i64({1}, {0}))", "u32(!less_u64({1}, {0}))"},
};

std::string to_float(DType from, const std::string& value) {
  if (is_float(from)) return value;
  if (!is_wide(from)) return text("f32({})", value);
  return text("f32_of_{}64({})", is_signed(from) ? 'i' : 'u', value);
}

std::string to_wide(DType from, DType to, const std::string& value) {
  if (is_float(from)) return text("{}64_of_f32({})", to == DType::U64 ? 'u' : 'i', value);
  if (is_wide(from)) return value;
  return is_signed(from) ? text("widen_i32({})", value) : text("vec2u({}, 0u)", value);
}

}  // namespace

std::string wgsl_type(DType type, int width) {
  if (is_wide(type)) return width == 1 ? "vec2u" : "array<vec2u, 4>";
  const char kind = is_float(type) ? 'f' : is_signed(type) ? 'i' : 'u';
  return width == 1 ? text("{}32", kind) : text("vec4{}", kind);
}

std::string decode(DType type, const std::string& bits) {
  if (is_wide(type)) return bits;
  if (type == DType::F32) return text("float_of({})", bits);
  if (type == DType::F16) return text("unpack2x16float({}).x", bits);
  if (type == DType::BF16) return text("float_of(({}) << 16u)", bits);
  if (type == DType::Bool) return text("min(({}) & 255u, 1u)", bits);
  return wrapped(type, text("{}({})", wgsl_type(type), bits));
}

std::string encode(DType type, const std::string& value) {
  if (is_wide(type) || type == DType::Bool) return value;
  if (type == DType::F32) return text("bitcast<u32>({})", value);
  if (type == DType::F16) return text("f16_bits({})", value);
  if (type == DType::BF16) return text("bf16_bits({})", value);
  return wrapped(type, text("u32({})", value));
}

std::string convert(DType from, DType to, const std::string& value) {
  if (to == DType::F32) return to_float(from, value);
  if (is_float(to)) return decode(to, encode(to, to_float(from, value)));
  if (to == DType::Bool) {
    if (is_float(from)) return text("u32(magnitude_bits({}) != 0u)", value);
    return text("u32(any({} != vec2u()))", to_wide(from, to, value));
  }
  if (is_wide(to)) return to_wide(from, to, value);
  if (is_float(from) && size_of(to) == 1) return decode(to, text("byte_of_f32({})", value));
  const bool through_wide = is_float(from) || is_wide(from);
  return decode(to, through_wide ? to_wide(from, to, value) + ".x" : value);
}

std::string immediate(DType type, Dim scalar, const WordOf& word_of) {
  if (is_float(type)) {
    constexpr int64_t kExponent = 0x7f800000;
    const Dim bits = f32_word(scalar);
    const bool is_special = bits.is_constant() && (bits.value() & kExponent) == kExponent;
    return text("{}({})", is_special ? "unseen_float" : "float_of", word_of(bits));
  }
  if (!is_wide(type)) return text("{}({})", is_signed(type) ? "int_of" : "u32", word_of(scalar));
  return text("vec2u({}, {})", word_of(scalar), word_of(high_word(scalar)));
}

std::string operation(Opcode opcode, DType result, DType operand,
                      std::span<const std::string> arguments) {
  const std::string& a = arguments[0];
  const std::string& b = arguments.back();
  if (opcode == Opcode::Cast) return convert(operand, result, a);
  if (opcode == Opcode::Bitcast) return decode(result, encode(operand, a));
  if (opcode == Opcode::Select) return text("select({}, {}, {} != 0u)", b, arguments[1], a);
  if (opcode == Opcode::Not && operand == DType::Bool) return text("({} ^ 1u)", a);
  for (const Spelling& spelling : kSpellings) {
    if (spelling.opcode != opcode || !spelling.on(operand)) continue;
    return wrapped(result, vtext(spelling.on(operand), fmt::make_format_args(a, b)));
  }
  fail(ErrorCode::Internal, "{} has no meaning for {}", name_of(opcode), name_of(operand));
}

constinit const Language kWgsl = {
    .function = "fn {0}({1}) -> {2} {{\n{3}}}\n",
    .definition = "  let {} = {};\n",
    .type = [](DType type) { return wgsl_type(type); },
    .parameter = [](const std::string& name, DType type) { return name + ": " + wgsl_type(type); },
    .immediate = immediate,
    .operation = operation};

}  // namespace sanderling::codegen
