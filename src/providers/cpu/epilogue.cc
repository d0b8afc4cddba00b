#include "providers/cpu/epilogue.h"

#include <cmath>

namespace sanderling::cpu {
namespace {

/// The views of the epilogue's inputs and of the result, with the columns last. Input 0 has no
/// layout of its own. Empty if the columns cannot be made one axis.
std::vector<View> arranged_views(const Spec& spec, std::span<const int> column_axes,
                                 DType computed) {
  const View& result = spec.results[0];
  std::vector<View> views = {{computed, result.shape, Lengths(result.rank(), 0)}};
  views.insert(views.end(), spec.operands.begin() + spec.own_operands, spec.operands.end());
  views.push_back(result);
  const std::vector<int> order = order_with_last(column_axes, result.rank());
  for (View& view : views) view = view.permuted(order);
  const int row_axes = result.rank() - static_cast<int>(column_axes.size());
  if (merge_axes(views, row_axes, result.rank()) > 1) return {};
  merge_axes(views, 0, row_axes);
  return views;
}

/// The distance between rows, if it is the same for all and each row is contiguous.
std::optional<int64_t> row_stride_of(View view) {
  if (!view.has_dense_rows() || merge_axes({&view, 1}, 0, view.rank() - 1) > 1) return {};
  return view.shape[0] == 1 ? 0 : view.strides[0];
}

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

}  // namespace

bool Epilogue::fits(const Spec& spec, std::span<const int> column_axes) {
  return !arranged_views(spec, column_axes, DType::F32).empty();
}

Epilogue::Epilogue(const Spec& spec, DType computed, Ability ability)
    : Epilogue(spec, std::array{spec.results[0].rank() - 1}, computed, ability) {}

Epilogue::Epilogue(const Spec& spec, std::span<const int> column_axes, DType computed,
                   Ability ability)
    : last_own_(spec.own_operands - 1), computed_bytes_(static_cast<int64_t>(size_of(computed))) {
  std::vector<View> views = arranged_views(spec, column_axes, computed);
  Program program = spec.epilogue.empty() ? copy_program(computed) : spec.epilogue;
  if (ability == Finishes) program = take_finish(std::move(program), views);
  const std::optional<int64_t> stride = row_stride_of(views.back());
  if (ability != OnlyScratch && is_computed_value(program.back()) && stride &&
      views.back().dtype == computed) {
    result_stride_ = *stride;
  } else {
    rest_.emplace(program, std::move(views));
  }
}

/// Moves the program's first steps into the Finish, and returns the rest.
Program Epilogue::take_finish(Program program, const std::vector<View>& views) {
  if (std::ranges::count_if(program, is_computed_value) != 1) return program;
  auto value = static_cast<int>(std::ranges::find_if(program, is_computed_value) - program.begin());
  for (int next = only_reader(program, value); next >= 0; next = only_reader(program, value)) {
    const Instruction& instruction = program[next];
    if (arity_of(instruction.opcode) != 2) break;
    const int other = instruction.args[instruction.args[0] == value ? 1 : 0];
    if (!take(instruction, program[other], views)) break;
    program[next] = program[value];
    value = next;
  }
  return program;
}

bool Epilogue::take(const Instruction& instruction, const Instruction& other,
                    const std::vector<View>& views) {
  const bool unclamped = finish_.low == Finish().low && finish_.high == Finish().high;
  if (instruction.opcode == Opcode::Add && other.opcode == Opcode::Input && unclamped) {
    const auto input = static_cast<int>(other.immediate.value());
    const std::optional<int64_t> stride = row_stride_of(views[input]);
    if (!stride || finish_.term_count == std::ssize(finish_.terms)) return false;
    finish_.terms[finish_.term_count++].stride = *stride;
    term_operands_.push_back(last_own_ + input);
    return true;
  }
  if (other.opcode != Opcode::Immediate) return false;
  const auto bound = static_cast<float>(to_real(other.immediate.value()));
  if (std::isnan(bound)) return false;
  if (instruction.opcode == Opcode::Max && bound <= finish_.high) {
    finish_.low = std::max(finish_.low, bound);
  } else if (instruction.opcode == Opcode::Min) {
    finish_.high = std::min(finish_.high, bound);
  } else {
    return false;
  }
  return true;
}

Epilogue::Target Epilogue::target(const Call& call, const Rectangle& part, std::byte* buffer,
                                  int64_t width) const {
  Finish finish = finish_;
  for (int i = 0; i < finish.term_count; ++i) {
    finish.terms[i].data = call.operand<float>(term_operands_[i]);
  }
  finish.move_by(part.row, part.column);
  if (rest_) return {buffer, width, finish};
  const int64_t offset = part.row * result_stride_ + part.column;
  return {call.results[0] + offset * computed_bytes_, result_stride_, finish};
}

void Epilogue::complete(const Call& call, const Rectangle& part, const Target& target,
                        std::byte* scratch) const {
  if (!rest_) return;
  const Plane computed = {target.data, target.stride * computed_bytes_, computed_bytes_};
  rest_->run(part, call.operands.subspan(last_own_), call.results[0], scratch, &computed);
}

}  // namespace sanderling::cpu
