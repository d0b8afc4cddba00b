#include "graph/shape_arithmetic.h"

#include <cmath>

#include "base/buffer.h"

namespace sanderling {
namespace {

using Elements = std::vector<Dim>;
using Lengths = std::vector<int64_t>;

/// What the opcode gives as a plain expression, which later decisions can see through.
std::optional<Dim> algebraic(Opcode opcode, DType result, DType operand, Dim a, Dim b, Dim c) {
  if (opcode == Opcode::Select) return decide_equal(a, 0) ? c : b;
  if (!is_index(operand) || (!is_index(result) && result != DType::Bool)) return std::nullopt;
  switch (opcode) {
    case Opcode::Cast: return result == DType::Bool ? Dim(!decide_equal(a, 0)) : a;
    case Opcode::Neg: return -a;
    case Opcode::Abs: return max(a, -a);
    case Opcode::Add: return a + b;
    case Opcode::Sub: return a - b;
    case Opcode::Mul: return a * b;
    case Opcode::Min: return min(a, b);
    case Opcode::Max: return max(a, b);
    case Opcode::Equal: return decide_equal(a, b);
    case Opcode::Less: return decide_less(a, b);
    case Opcode::LessEqual: return decide_less_equal(a, b);
    case Opcode::Div:
    case Opcode::Rem:
      if (decide_less(a, 0) || !decide_less(0, b)) return std::nullopt;
      return opcode == Opcode::Div ? floor_div(a, b) : floor_mod(a, b);
    default: return std::nullopt;
  }
}

Dim compute(Opcode opcode, DType result, DType operand, Dim a, Dim b = 0, Dim c = 0) {
  if (!a.is_constant() || !b.is_constant() || !c.is_constant()) {
    const std::optional<Dim> plain = algebraic(opcode, result, operand, a, b, c);
    if (plain && (result != DType::I32 ||
                  (decide_less_equal(INT32_MIN, *plain) && decide_less_equal(*plain, INT32_MAX)))) {
      return *plain;
    }
  }
  const auto evaluate_packed = [](int64_t id, int64_t x, int64_t y, int64_t z) {
    return evaluate(static_cast<Opcode>(id & 255), static_cast<DType>(id >> 8 & 255),
                    static_cast<DType>(id >> 16), x, y, z);
  };
  const int id =
      static_cast<int>(opcode) | static_cast<int>(result) << 8 | static_cast<int>(operand) << 16;
  return opaque(evaluate_packed, id, {a, b, c});
}

Dim run(const Program& program, std::span<const op::Literal> operands, size_t element) {
  Elements results;
  for (const Instruction& step : program) {
    if (step.opcode == Opcode::Input) {
      results.push_back(operands[step.immediate.value()].elements[element]);
    } else if (step.opcode == Opcode::Immediate) {
      results.push_back(step.immediate);
    } else {
      const auto arg = [&](int i) { return i < arity_of(step.opcode) ? results[step.args[i]] : 0; };
      results.push_back(
          compute(step.opcode, step.type, program[step.args[0]].type, arg(0), arg(1), arg(2)));
    }
  }
  const DType type = program.back().type;
  const bool needs_rounding = is_float(type) && bits_of(type) < 32;
  return needs_rounding ? compute(Opcode::Cast, type, type, results.back()) : results.back();
}

Lengths pinned(const Shape& shape) {
  Lengths lengths;
  for (const Dim length : shape) lengths.push_back(pin(length));
  return lengths;
}

Lengths position_of(int64_t element, const Lengths& shape) {
  Lengths position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
    position[axis] = element % shape[axis];
  }
  return position;
}

int64_t element_at(const Lengths& position, const Shape& shape) {
  int64_t element = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    element = element * shape[axis].value() + position[axis];
  }
  return element;
}

/// The element at `position`, but at `index` along `axis`. The index may be a loop's counter, so
/// where the axis is short the choice stays in the expression and costs no compile.
Dim picked(const op::Literal& x, Lengths position, int axis, Dim index) {
  const auto element = [&](int64_t along) {
    position[axis] = along;
    return x.elements[element_at(position, x.type.shape)];
  };
  const int64_t length = x.type.shape[axis].value();
  if (index.is_constant() || length > kMaxLiteralElements) return element(pin(index));
  const auto choose = [](int64_t along, int64_t wanted, int64_t here, int64_t elsewhere) {
    return along == wanted ? here : elsewhere;
  };
  Dim chosen = element(0);
  for (int64_t along = 1; along < length; ++along) {
    chosen = opaque(choose, along, {index, element(along), chosen});
  }
  return chosen;
}

Dim gathered(const op::Gather& gather, const op::Literal& x, const op::Literal& indices,
             Lengths position) {
  const auto first = position.begin() + gather.axis;
  const auto last = first + std::ssize(indices.type.shape);
  const Dim index = indices.elements[element_at({first, last}, indices.type.shape)];
  const int64_t length = x.type.shape[gather.axis].value();
  if (decide_less(index, -length) || !decide_less(index, length)) {
    fail(ErrorCode::InvalidArgument, "index {} is out of range for an axis of length {}",
         index.value(), length);
  }
  position.insert(position.erase(first, last), 0);
  return picked(x, std::move(position), gather.axis, floor_mod(index, length));
}

Dim reduced(const op::Reduce& reduce, const op::Literal& x, const Lengths& position) {
  using enum op::Reduce::Kind;
  const DType type = x.type.dtype;
  const Opcode opcode = reduce.kind == Product ? Opcode::Mul
                        : reduce.kind == Min   ? Opcode::Min
                        : reduce.kind == Max   ? Opcode::Max
                                               : Opcode::Add;
  std::optional<Dim> total;
  for (int64_t element = 0; element < std::ssize(x.elements); ++element) {
    Lengths target = position_of(element, values_of(x.type.shape));
    for (const int axis : reduce.axes) target[axis] = 0;
    if (target != position) continue;
    total = total ? compute(opcode, type, type, *total, x.elements[element]) : x.elements[element];
  }
  if (total) return *total;
  if (reduce.kind == Min || reduce.kind == Max) {
    if (!is_float(type)) return reduce.kind == Min ? highest_of(type) : lowest_of(type);
    return from_real(reduce.kind == Min ? INFINITY : -INFINITY);
  }
  return cast_scalar(reduce.kind == Product, DType::I64, type);
}

Dim compute_element(const Op& op, std::span<const op::Literal> operands, int64_t element,
                    const Lengths& shape) {
  if (const auto* map = std::get_if<op::Map>(&op)) return run(map->program, operands, element);
  if (std::holds_alternative<op::Iota>(op)) return element;
  const op::Literal* x = operands.data();
  if (std::holds_alternative<op::Reshape>(op)) return x->elements[element];

  Lengths position = position_of(element, shape);
  if (const auto* gather = std::get_if<op::Gather>(&op)) {
    return gathered(*gather, *x, operands[1], position);
  }
  if (const auto* reduce = std::get_if<op::Reduce>(&op)) return reduced(*reduce, *x, position);
  if (const auto* slice = std::get_if<op::Slice>(&op)) {
    return picked(*x, position, slice->axis, slice->start + position[slice->axis] * slice->step);
  }
  if (const auto* permute = std::get_if<op::Permute>(&op)) {
    const Lengths permuted = position;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      position[permute->order[axis]] = permuted[axis];
  } else if (const auto* concat = std::get_if<op::Concat>(&op)) {
    int64_t& along = position[concat->axis];
    for (; along >= x->type.shape[concat->axis].value(); ++x) {
      along -= x->type.shape[concat->axis].value();
    }
  } else {  // Broadcast
    for (size_t axis = 0; axis < shape.size(); ++axis)
      position[axis] %= x->type.shape[axis].value();
  }
  return x->elements[element_at(position, x->type.shape)];
}

}  // namespace

bool is_shape_arithmetic(const Op& op) {
  const auto* reduce = std::get_if<op::Reduce>(&op);
  return is_view(op) || std::holds_alternative<op::Map>(op) ||
         std::holds_alternative<op::Concat>(op) || std::holds_alternative<op::Gather>(op) ||
         std::holds_alternative<op::Iota>(op) || (reduce && reduce->kind != op::Reduce::Mean);
}

std::vector<Dim> compute_on_host(const Op& op, std::span<const op::Literal> operands,
                                 const TensorType& result) {
  for (const op::Literal& operand : operands) pinned(operand.type.shape);
  const Lengths shape = pinned(result.shape);
  Elements elements(element_count(shape));
  for (int64_t element = 0; element < std::ssize(elements); ++element) {
    elements[element] = compute_element(op, operands, element, shape);
  }
  return elements;
}

std::vector<Dim> elements_of(const Tensor& tensor) {
  const std::span bytes = tensor.bytes();
  Elements elements;
  for (size_t offset = 0; offset < bytes.size(); offset += size_of(tensor.dtype())) {
    elements.emplace_back(load_scalar(tensor.dtype(), &bytes[offset]));
  }
  return elements;
}

Tensor tensor_of(const op::Literal& literal) {
  const DType type = literal.type.dtype;
  Tensor tensor = uninitialized_tensor(type, values_of(literal.type.shape));
  std::byte* next = tensor.bytes().data();
  for (const Dim element : literal.elements) {
    store_scalar(type, element.value(), next);
    next += size_of(type);
  }
  return tensor;
}

}  // namespace sanderling
