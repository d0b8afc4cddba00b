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

/// The way from a float to a byte, which is taken whole or not at all.
std::optional<Levels> take_levels(Front& front) {
  // Within this, a scale that is folded into another does not overflow it.
  constexpr float kWidest = 0x1p40;
  Front onward = front;
  float least = -INFINITY, most = INFINITY, divisor = 1, zero = 0, low = 0, high = 0;
  onward.take_number(Opcode::Max, least);
  onward.take_number(Opcode::Min, most);
  onward.take_number(Opcode::Div, divisor);
  if (!onward.is(Opcode::Round) || divisor < 1 / kWidest || divisor > kWidest) return {};
  onward.take();
  onward.take_number(Opcode::Add, zero);
  if (!onward.take_number(Opcode::Max, low) || !onward.take_number(Opcode::Min, high)) return {};
  const bool is_signed = onward.is_cast_to(DType::I8);
  const auto is_byte = [&](float x) {
    return x == std::clamp<float>(std::trunc(x), is_signed ? INT8_MIN : 0,
                                  is_signed ? INT8_MAX : UINT8_MAX);
  };
  if (!is_signed && !onward.is_cast_to(DType::U8)) return {};
  if (!is_byte(zero) || !is_byte(low) || !is_byte(high) || low > high) return {};
  onward.take();
  front = std::move(onward);
  const auto level = [&](float x) { return std::clamp(x / divisor, low - zero, high - zero); };
  return Levels{1 / divisor, level(least), level(most), zero};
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
  Front front(spec.epilogue.empty() ? copy_program(computed) : spec.epilogue, views);
  if (ability == Finishes) take_finish(front);
  if (computed == DType::I32) take_rescaling(front);
  if (rescaling_) views[0].dtype = front.type();
  rest_bytes_ = views[0].element_bytes();

  const std::optional<int64_t> stride = row_stride_of(views.back());
  if ((ability != OnlyScratch || rescaling_) && front.is_spent() && stride) {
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
  Front onward = front;
  std::optional<Front::Input> bias = onward.input_of(Opcode::Add);
  if (bias && bias->row_stride == 0 && bias->column_stride == 1) onward.take();
  if (!onward.is_cast_to(DType::F32)) return;
  if (bias) integer_bias_operand_ = last_own_ + bias->number;
  front = std::move(onward);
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
  how.levels = take_levels(front);
  take_residual(front);
}

void Epilogue::take_residual(Front& front) {
  Front onward = front;
  float zero = 0, scale = 1;
  if (rescaling_->levels) {
    if (!onward.is_cast_to(DType::F32)) return;
    onward.take();
    onward.take_number(Opcode::Sub, zero);
    onward.take_number(Opcode::Mul, scale);
  }
  const std::optional<Front::Dequantized> other = onward.dequantized_of(Opcode::Add);
  if (!other || other->bytes.column_stride != 1) return;
  onward.take();
  const std::optional<Levels> levels = take_levels(onward);
  const uint8_t flip = flip_to_unsigned(other->type);
  const float constant = -zero * scale - (other->zero + static_cast<float>(flip)) * other->scale;
  if (!levels || !std::isfinite(UINT8_MAX * (std::abs(scale) + std::abs(other->scale)) + constant))
    return;
  rescaling_->residual = {
      {nullptr, other->bytes.row_stride, 1}, flip, scale, other->scale, constant, *levels};
  residual_operand_ = last_own_ + other->bytes.number;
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
    how.zero = target.zero;
    how.column_sums = target.column_sums;
    if (integer_bias_operand_)
      how.integer_bias = call.operand<int32_t>(*integer_bias_operand_) + part.column;
    if (how.residual) {
      Plane& bytes = how.residual->bytes;
      bytes.data = call.operands[residual_operand_] + part.row * bytes.row_stride + part.column;
    }
    rescale_(how, computed, rest_ ? rescaled : result_plane(call, part), part.rows, part.columns);
  } else if (target.column_sums) {
    for (int64_t row = 0; row < part.rows; ++row) {
      auto* sums = reinterpret_cast<uint32_t*>(computed.at(row, 0));
      const auto zero = static_cast<uint32_t>(target.zero);
      for (int64_t i = 0, end = part.columns; i < end; ++i) sums[i] -= zero * target.column_sums[i];
    }
  }
  if (rest_)
    rest_->run(part, call.operands.subspan(last_own_), call.results[0], scratch, &rescaled);
}

}  // namespace sanderling::cpu
