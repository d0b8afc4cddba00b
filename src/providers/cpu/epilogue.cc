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

/// Takes steps off the front of a program, for as long as each is the only reader of the last.
class Epilogue::Front {
 public:
  /// A step's other argument, as an input whose rows are evenly spaced.
  struct Input {
    int number;
    int64_t row_stride, column_stride;
  };

  Front(Program program, const std::vector<View>& views)
      : program(std::move(program)), views_(&views) {
    if (std::ranges::count_if(this->program, is_computed_value) != 1) return;
    while (!is_computed_value(this->program[value_])) ++value_;
    next_ = only_reader(this->program, value_);
  }

  DType type() const { return program[value_].type; }
  bool is(Opcode opcode) const { return next_ >= 0 && program[next_].opcode == opcode; }
  bool is_cast_to(DType to) const { return is(Opcode::Cast) && program[next_].type == to; }

  std::optional<Input> input_of(Opcode opcode) const {
    const Instruction* other = other_of(opcode, Opcode::Input);
    if (!other) return {};
    const auto number = static_cast<int>(other->immediate.value());
    View view = (*views_)[number];
    if (merge_axes({&view, 1}, 0, view.rank() - 1) > 1) return {};
    return Input{number, view.shape[0] == 1 ? 0 : view.strides[0],
                 view.shape[1] == 1 ? 1 : view.strides[1]};
  }

  /// Never NaN.
  std::optional<float> number_of(Opcode opcode) const {
    const Instruction* other = other_of(opcode, Opcode::Immediate);
    if (!other || std::isnan(to_real(other->immediate.value()))) return {};
    return static_cast<float>(to_real(other->immediate.value()));
  }

  /// The next step's result becomes input 0.
  void take() {
    program[next_] = {Opcode::Input, program[next_].type};
    value_ = next_;
    next_ = only_reader(program, value_);
  }

  bool take_number(Opcode opcode, float& number) {
    const std::optional<float> found = number_of(opcode);
    if (!found) return false;
    number = *found;
    take();
    return true;
  }

  Program program;

 private:
  const Instruction* other_of(Opcode opcode, Opcode kind) const {
    if (!is(opcode)) return nullptr;
    const auto [a, b, c] = program[next_].args;
    if (opcode == Opcode::Div && a != value_) return nullptr;  // the others commute
    const Instruction& other = program[a == value_ ? b : a];
    return other.opcode == kind ? &other : nullptr;
  }

  const std::vector<View>* views_;
  int value_ = 0, next_ = -1;
};

bool Epilogue::fits(const Spec& spec, std::span<const int> column_axes) {
  return !arranged_views(spec, column_axes, DType::F32).empty();
}

Epilogue::Epilogue(const Spec& spec, DType computed, Ability ability)
    : Epilogue(spec, std::array{spec.results[0].rank() - 1}, computed, ability) {}

Epilogue::Epilogue(const Spec& spec, std::span<const int> column_axes, DType computed,
                   Ability ability)
    : last_own_(spec.own_operands - 1), computed_bytes_(static_cast<int64_t>(size_of(computed))) {
  std::vector<View> views = arranged_views(spec, column_axes, computed);
  Front front(spec.epilogue.empty() ? copy_program(computed) : spec.epilogue, views);
  if (ability == Finishes) take_finish(front);
  if (computed == DType::I32 && front.is_cast_to(DType::F32)) take_rescaling(front);
  if (rescaling_) views[0].dtype = front.type();
  rest_bytes_ = views[0].element_bytes();

  const std::optional<int64_t> stride = row_stride_of(views.back());
  if ((ability != OnlyScratch || rescaling_) && is_computed_value(front.program.back()) && stride) {
    result_stride_ = *stride;
  } else {
    rest_.emplace(front.program, std::move(views));
  }
}

void Epilogue::take_finish(Front& front) {
  for (Finish::Term& term : finish_.terms) {
    const std::optional<Front::Input> input = front.input_of(Opcode::Add);
    if (!input || input->column_stride != 1) break;
    term.stride = input->row_stride;
    ++finish_.term_count;
    term_operands_.push_back(last_own_ + input->number);
    front.take();
  }
  front.take_number(Opcode::Max, finish_.low);
  front.take_number(Opcode::Min, finish_.high);
}

void Epilogue::take_rescaling(Front& front) {
  front.take();
  Rescaling& how = rescaling_.emplace();
  const auto take_factors = [&](int which, Opcode opcode, Rescaling::Factors& factors) {
    if (front.take_number(opcode, factor_numbers_[which])) return;
    const std::optional<Front::Input> input = front.input_of(opcode);
    if (!input || input->row_stride != 0) return;
    if (input->column_stride != 0 && input->column_stride != 1) return;
    factors.stride = input->column_stride;
    factor_operands_[which] = last_own_ + input->number;
    front.take();
  };
  take_factors(0, Opcode::Mul, how.scale);
  take_factors(1, Opcode::Add, how.bias);

  // The way to bytes is taken whole or not at all.
  Front onward = front;
  if (!onward.take_number(Opcode::Div, how.divisor) || !onward.is(Opcode::Round)) return;
  onward.take();
  onward.take_number(Opcode::Add, how.zero);
  if (!onward.take_number(Opcode::Max, how.low) || !onward.take_number(Opcode::Min, how.high))
    return;
  if (!onward.is_cast_to(DType::U8) && !onward.is_cast_to(DType::I8)) return;
  if (std::abs(how.low) > UINT8_MAX || std::abs(how.high) > UINT8_MAX) return;
  onward.take();
  how.to_bytes = true;
  front = std::move(onward);
}

Epilogue::Target Epilogue::target(const Call& call, const Rectangle& part, std::byte* buffer,
                                  int64_t width) const {
  Finish finish = finish_;
  for (int i = 0; i < finish.term_count; ++i) {
    finish.terms[i].data = call.operand<float>(term_operands_[i]);
  }
  finish.move_by(part.row, part.column);
  if (!is_direct()) return {buffer, width, finish};
  return {result_plane(call, part).data, result_stride_, finish};
}

Plane Epilogue::result_plane(const Call& call, const Rectangle& part) const {
  const Plane whole = {call.results[0], result_stride_ * rest_bytes_, rest_bytes_};
  return whole.from(part.row, part.column);
}

void Epilogue::complete(const Call& call, const Rectangle& part, const Target& target,
                        std::byte* scratch) const {
  const Plane computed = {target.data, target.stride * computed_bytes_, computed_bytes_};
  const Plane rescaled = {computed.data, computed.row_stride, rest_bytes_};
  if (rescaling_) {
    Rescaling how = *rescaling_;
    const auto locate = [&](int which, Rescaling::Factors& factors) {
      const std::optional<int> operand = factor_operands_[which];
      factors.data = operand ? call.operand<float>(*operand) + part.column * factors.stride
                             : &factor_numbers_[which];
    };
    locate(0, how.scale);
    locate(1, how.bias);
    rows_->rescale_sums(how, computed, rest_ ? rescaled : result_plane(call, part), part.rows,
                        part.columns);
  }
  if (rest_)
    rest_->run(part, call.operands.subspan(last_own_), call.results[0], scratch, &rescaled);
}

}  // namespace sanderling::cpu
