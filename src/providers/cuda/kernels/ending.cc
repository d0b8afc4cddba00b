#include "providers/cuda/kernels/ending.h"

#include <algorithm>
#include <utility>

#include "providers/cuda/target.h"

namespace sanderling::cuda {
namespace {

bool is_bias(const Layout& layout) {
  for (size_t axis = 0; axis + 1 < layout.shape.size(); ++axis) {
    if (layout.strides[axis] != 0 && layout.shape[axis] != 1) return false;
  }
  return layout.strides.back() == 1;
}

bool is_own_result(const Instruction& step) {
  return step.opcode == Opcode::Input && step.immediate == 0;
}

/// Sorts the addends of one instruction into `terms`, and counts how often the op's result is one.
bool gather_addends(const Kernel& kernel, int at, Terms& terms, int& own) {
  const Instruction& step = kernel.node.epilogue[at];
  if (step.opcode == Opcode::Add) {
    return gather_addends(kernel, step.args[0], terms, own) &&
           gather_addends(kernel, step.args[1], terms, own);
  }
  const bool is_cast = step.opcode == Opcode::Cast;
  if (is_own_result(is_cast ? kernel.node.epilogue[step.args[0]] : step)) return ++own == 1;
  if (step.opcode != Opcode::Input) return false;
  const int input = static_cast<int>(step.immediate.value());
  const View operand = kernel.operand(kernel.node.own_operands + input - 1);
  std::optional<View>& place = is_bias(operand.layout) && !terms.bias ? terms.bias : terms.residual;
  return !std::exchange(place, operand);
}

/// The terms that give the result of one of the epilogue's instructions, by default the last.
/// Nothing if it is not of that form, or the epilogue computes in another type.
std::optional<Terms> terms_of(const Kernel& kernel, DType type, std::optional<int> at = {}) {
  const Program& program = kernel.node.epilogue;
  Terms terms;
  if (program.empty()) return terms;
  const auto fits = [&](const Instruction& step) {
    return step.type == type || is_own_result(step);
  };
  if (!std::ranges::all_of(program, fits)) return {};

  int sum = at.value_or(static_cast<int>(program.size()) - 1), own = 0;
  const Instruction& last = program[sum];
  for (int side = 0; side < 2 && last.opcode == Opcode::Max; ++side) {
    const Instruction& floor = program[last.args[side]];
    if (floor.opcode != Opcode::Immediate || floor.immediate != from_real(0)) continue;
    terms.relu = true;
    sum = last.args[1 - side];
  }
  if (!gather_addends(kernel, sum, terms, own)) return {};
  return terms;
}

}  // namespace

std::vector<View> Terms::after(std::vector<View> tensors) const {
  if (residual) tensors.push_back(*residual);
  if (bias) tensors.push_back(*bias);
  return tensors;
}

bool call_library(Kernel& kernel, const std::string& name, DType type, const Attempt& attempt) {
  const View result = kernel.result();
  const std::optional<Terms> terms = result.dtype == type ? terms_of(kernel, type) : std::nullopt;
  kernel.name = name;
  if (terms && attempt(result, *terms)) return true;

  // A map can work in place.
  const bool in_place = result.dtype == type && result.layout == Layout::dense(result.shape());
  const View plain = in_place ? result : kernel.scratch(type, result.shape());
  if (!attempt(plain, {})) {
    kernel.start_over();
    return false;
  }
  finish_result(kernel, plain);
  kernel.name += "+map";
  return true;
}

bool call_below_ceiling(Kernel& kernel, const std::string& name, const Attempt& attempt) {
  const Program& program = kernel.node.epilogue;
  const View result = kernel.result();
  const bool is_dense = result.layout == Layout::dense(result.shape());
  if (program.empty() || program.back().opcode != Opcode::Min || !is_dense) return false;
  for (int side = 0; side < 2; ++side) {
    const Instruction& ceiling = program[program.back().args[side]];
    if (ceiling.opcode != Opcode::Immediate) continue;
    const std::optional<Terms> terms =
        terms_of(kernel, result.dtype, program.back().args[1 - side]);
    if (!terms || !terms->relu || !attempt(result, *terms)) continue;
    map_result(kernel,
               {{Opcode::Input, result.dtype}, ceiling, {Opcode::Min, result.dtype, {0, 1}}});
    kernel.name = name + "+min";
    return true;
  }
  return false;
}

bool call_product(Kernel& kernel, const std::string& name, DType type, const Attempt& attempt) {
  const bool widens = type != DType::F32 && kernel.result().dtype == DType::F32;
  const std::optional<Terms> terms = widens ? terms_of(kernel, DType::F32) : std::nullopt;
  kernel.name = name;
  return (terms && attempt(kernel.result(), *terms)) || call_library(kernel, name, type, attempt);
}

}  // namespace sanderling::cuda
