#include "providers/cpu/program_front.h"

#include <algorithm>
#include <cmath>

namespace sanderling::cpu {
namespace {

bool is_computed_value(const Instruction& instruction) {
  return instruction.opcode == Opcode::Input && instruction.immediate.value() == 0;
}

/// The one instruction that reads `value`, and reads it once. Negative if there is no such.
int only_reader(const Program& program, int value) {
  int reader = -1;
  for (int i = value + 1; i < std::ssize(program); ++i) {
    for (int arg = 0; arg < arity_of(program[i].opcode); ++arg) {
      if (program[i].args[arg] != value) continue;
      if (reader >= 0) return -1;
      reader = i;
    }
  }
  return reader;
}

bool read_number(const Instruction* instruction, float& number) {
  if (!instruction || instruction->opcode != Opcode::Immediate) return false;
  const double value = to_real(instruction->immediate.value());
  if (!std::isnan(value)) number = static_cast<float>(value);
  return !std::isnan(value);
}

}  // namespace

Front::Front(Program program, const std::vector<View>& views)
    : program(std::move(program)), views_(&views) {
  if (std::ranges::count_if(this->program, is_computed_value) != 1) return;
  while (!is_computed_value(this->program[value_])) ++value_;
  next_ = only_reader(this->program, value_);
}

bool Front::is_spent() const { return is_computed_value(program.back()); }

const Instruction* Front::other_of(Opcode opcode) const {
  if (!is(opcode)) return nullptr;
  const auto [a, b, c] = program[next_].args;
  const bool commutes = opcode != Opcode::Div && opcode != Opcode::Sub;
  return a == value_ ? &program[b] : commutes ? &program[a] : nullptr;
}

std::optional<Front::Input> Front::as_input(const Instruction* instruction) const {
  if (!instruction || instruction->opcode != Opcode::Input) return {};
  const auto number = static_cast<int>(instruction->immediate.value());
  View view = (*views_)[number];
  if (number == 0 || merge_axes({&view, 1}, 0, view.rank() - 1) > 1) return {};
  return Input{number, view.shape[0] == 1 ? 0 : view.strides[0],
               view.shape[1] == 1 ? 1 : view.strides[1]};
}

std::optional<Front::Input> Front::input_of(Opcode opcode) const {
  return as_input(other_of(opcode));
}

std::optional<Front::Dequantized> Front::dequantized_of(Opcode opcode) const {
  const Instruction* at = other_of(opcode);
  if (!at) return {};
  Dequantized found{};
  for (const auto& [step, number] :
       {std::pair(Opcode::Mul, &found.scale), {Opcode::Sub, &found.zero}}) {
    if (at->opcode == step && read_number(&program[at->args[1]], *number))
      at = &program[at->args[0]];
  }
  if (at->opcode != Opcode::Cast) return {};
  const std::optional<Input> bytes = as_input(&program[at->args[0]]);
  found.type = program[at->args[0]].type;
  if (!bytes || (found.type != DType::U8 && found.type != DType::I8)) return {};
  found.bytes = *bytes;
  return found;
}

void Front::take() {
  program[next_] = {Opcode::Input, program[next_].type};
  value_ = next_;
  next_ = only_reader(program, value_);
}

bool Front::take_number(Opcode opcode, float& number) {
  if (!read_number(other_of(opcode), number)) return false;
  take();
  return true;
}

}  // namespace sanderling::cpu
