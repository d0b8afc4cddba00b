#include "codegen/expression.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace sanderling::codegen {
namespace {

int64_t f32_bits(int64_t, int64_t scalar, int64_t, int64_t) {
  return std::bit_cast<uint32_t>(static_cast<float>(to_real(scalar)));
}

int64_t high_bits(int64_t, int64_t scalar, int64_t, int64_t) { return scalar >> 32; }

bool is_computable(DType type) {
  return type == DType::F32 || type == DType::F16 || type == DType::BF16 || type == DType::Bool ||
         is_integer(type);
}

Opcode opcode_of(op::Combine combine, DType type) {
  if (combine == op::Combine::Sum) return type == DType::Bool ? Opcode::Max : Opcode::Add;
  if (combine == op::Combine::Product) return Opcode::Mul;
  return combine == op::Combine::Min ? Opcode::Min : Opcode::Max;
}

Scalar identity_of(Opcode opcode, DType type) {
  if (opcode == Opcode::Min) return is_float(type) ? from_real(INFINITY) : highest_of(type);
  if (opcode == Opcode::Max) return is_float(type) ? from_real(-INFINITY) : lowest_of(type);
  return cast_scalar(opcode == Opcode::Mul ? 1 : 0, DType::I64, type);
}

bool is_zero_or_not_finite(const Instruction& step) {
  if (step.opcode != Opcode::Immediate || !step.immediate.is_constant()) return false;
  const auto number = static_cast<float>(to_real(step.immediate.value()));
  return number == 0 || !std::isfinite(number);
}

/// A shader compiler may take floats to be finite, and make 0 of x * 0 and of x - x. So it is not
/// shown such an operand: the bits pass through a variable that holds zero.
bool must_hide(const Program& program, const Instruction& step, int operand) {
  if (!is_float(step.type) || step.opcode < Opcode::Add || step.opcode > Opcode::Pow) return false;
  const bool cancels = step.opcode == Opcode::Sub || step.opcode == Opcode::Div;
  return is_zero_or_not_finite(program[step.args[operand]]) ||
         (cancels && operand == 1 && step.args[0] == step.args[1]);
}

std::string hidden(const Language& language, const std::string& value, const std::string& zero) {
  const std::string bits = language.operation(Opcode::Bitcast, DType::U32, DType::F32, {&value, 1});
  const std::string same = language.operation(Opcode::Xor, DType::U32, DType::U32, {{bits, zero}});
  return language.operation(Opcode::Bitcast, DType::F32, DType::U32, {&same, 1});
}

}  // namespace

std::string function_of(const Language& language, const std::string& name, const Program& program,
                        std::span<const DType> inputs, const WordOf& word_of,
                        const WordOf& variable_of) {
  // Each layer of a quantised model has scales of its own. As variables they let layers share code.
  const bool has_scales = std::ranges::any_of(program, [](const Instruction& step) {
    return step.opcode == Opcode::Round || step.type == DType::U8 || step.type == DType::I8;
  });
  const auto value_of = [&](const Instruction& step) {
    if (step.opcode == Opcode::Input) return text("in{}", step.immediate.value());
    if (step.opcode == Opcode::Immediate) {
      return language.immediate(step.type, step.immediate,
                                has_scales && is_float(step.type) ? variable_of : word_of);
    }
    std::vector<std::string> arguments;
    for (int i = 0; i < arity_of(step.opcode); ++i) {
      const std::string argument = text("v{}", step.args[i]);
      arguments.push_back(must_hide(program, step, i) ? hidden(language, argument, variable_of(0))
                                                      : argument);
    }
    return language.operation(step.opcode, step.type, program[step.args[0]].type, arguments);
  };
  std::string body;
  for (size_t i = 0; i < program.size(); ++i) {
    const std::string variable = text("v{}", i), value = value_of(program[i]);
    body += vtext(language.definition, fmt::make_format_args(variable, value));
  }
  body += text("  return v{};\n", program.size() - 1);
  const std::string parameters = comma_list(
      inputs.size(), [&](size_t i) { return language.parameter(text("in{}", i), inputs[i]); });
  const std::string type = language.type(program.back().type);
  return vtext(language.function, fmt::make_format_args(name, parameters, type, body));
}

std::optional<DType> foreign_type(const Node& node) {
  std::vector<DType> types;
  for (const Value operand : node.operands) types.push_back(operand.dtype());
  for (const TensorType& result : node.results) types.push_back(result.dtype);
  const op::Map* map = node.as<op::Map>();
  for (const Instruction& step : map ? map->program : node.epilogue) types.push_back(step.type);
  for (const DType type : types) {
    if (!is_computable(type)) return type;
  }
  return std::nullopt;
}

DType first_input_type(const Program& epilogue) {
  for (const Instruction& step : epilogue) {
    if (step.opcode == Opcode::Input && step.immediate == 0) return step.type;
  }
  fail(ErrorCode::Internal, "an epilogue ignores its op's result");
}

Dim f32_word(Dim scalar) { return opaque(f32_bits, 0, {scalar, 0, 0}); }
Dim high_word(Dim scalar) { return opaque(high_bits, 0, {scalar, 0, 0}); }

Combination::Combination(op::Combine combine, DType type)
    : opcode(opcode_of(combine, type)), nothing(identity_of(opcode, type)) {}

op::Combine combine_of(op::Reduce::Kind kind) {
  if (kind == op::Reduce::Product) return op::Combine::Product;
  if (kind == op::Reduce::Min) return op::Combine::Min;
  return kind == op::Reduce::Max ? op::Combine::Max : op::Combine::Sum;
}

std::string comma_list(size_t count, const std::function<std::string(size_t)>& part) {
  std::string list;
  for (size_t i = 0; i < count; ++i) list += (i == 0 ? "" : ", ") + part(i);
  return list;
}

}  // namespace sanderling::codegen
