// Building graphs as one would write NumPy: operands broadcast, axes may be negative, and a view
// that changes nothing is not made. Each function throws an Error that says what did not fit.
// Ops that have no function here are added with Graph::add.
#pragma once

#include <type_traits>

#include "graph/graph.h"

namespace sanderling {

/// From [-rank, rank) to [0, rank).
int normalize_axis(int64_t axis, int rank);
Shape broadcast_shapes(const Shape& a, const Shape& b);

// ---- Leaves

Value constant(Graph& graph, const Constant* constant);
Value constant(Graph& graph, Tensor tensor);
/// Each element is a Scalar of `type`.
Value literal(Graph& graph, DType type, Shape shape, std::vector<Dim> elements);
/// Scalars of any numeric type.
Value real(Graph& graph, DType type, double value);
Value integer(Graph& graph, DType type, Dim value);
/// 0, 1, ..., length - 1.
Value iota(Graph& graph, DType type, Dim length);

/// The number, if every element of `x` is plainly the same constant.
std::optional<double> uniform_value(Value x);

// ---- Views

Value reshape(Value x, Shape shape);
Value permute(Value x, std::vector<int> order);
Value swap_axes(Value x, int64_t a, int64_t b);
Value move_axis(Value x, int64_t from, int64_t to);
/// The elements must be in range.
Value slice(Value x, int64_t axis, Dim start, Dim length, int64_t step = 1);
Value flip(Value x, int64_t axis);
Value broadcast(Value x, const Shape& shape);
/// What `x` repeats if it is a Broadcast, else `x`.
Value without_broadcast(Value x);
/// What `x` reshapes if it is a Reshape, else `x`.
Value without_reshape(Value x);
/// The first value under `x` that is no view.
Value without_views(Value x);
Value squeeze(Value x, int64_t axis);
/// `axis` is the new axis's place in the result.
Value unsqueeze(Value x, int64_t axis);
/// The order that undoes `order`.
std::vector<int> inverse(const std::vector<int>& order);

// ---- Pointwise

/// A value, or a number that takes the type of the values beside it.
struct Term {
  Term(Value value) : value(value) {}  // NOLINT(google-explicit-constructor)
  Term(Dim whole) : whole(whole) {}    // NOLINT(google-explicit-constructor)
  template <class T>
    requires std::is_arithmetic_v<T>
  Term(T number) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_integral_v<T>) {
      whole = static_cast<int64_t>(number);
    } else {
      fraction = number;
    }
  }
  Value value;
  Dim whole;
  std::optional<double> fraction;
};

/// A Map that is computed only along the axes on which some operand varies, and broadcast along the
/// rest.
Value mapped(Graph& graph, op::Map map, std::vector<Value> operands);
Value apply(Opcode opcode, Value x);
/// At least one term is a value.
Value apply(Opcode opcode, const Term& a, const Term& b);
Value select(Value condition, const Term& if_true, const Term& if_false);
Value cast(Value x, DType type);
Value bitcast(Value x, DType type);

template <class A, class B>
concept EitherIsValue = std::is_same_v<A, Value> || std::is_same_v<B, Value>;

#define SANDERLING_BINARY(function, opcode) \
  template <class A, class B>               \
    requires EitherIsValue<A, B>            \
  Value function(A a, B b) {                \
    return apply(Opcode::opcode, a, b);     \
  }
SANDERLING_BINARY(operator+, Add)
SANDERLING_BINARY(operator-, Sub)
SANDERLING_BINARY(operator*, Mul)
SANDERLING_BINARY(operator/, Div)
SANDERLING_BINARY(operator&, And)
SANDERLING_BINARY(operator|, Or)
SANDERLING_BINARY(minimum, Min)
SANDERLING_BINARY(maximum, Max)
SANDERLING_BINARY(equal, Equal)
SANDERLING_BINARY(less, Less)
SANDERLING_BINARY(less_equal, LessEqual)
#undef SANDERLING_BINARY

inline Value operator-(Value x) { return apply(Opcode::Neg, x); }
inline Value operator~(Value x) { return apply(Opcode::Not, x); }

/// The program of a pointwise function of one value, such as a Recurrent op's activation.
Program program_of(Graph& graph, DType type, const std::function<Value(Value)>& function);

// ---- The rest

Value concat(std::vector<Value> parts, int64_t axis);
/// Negative pads crop. `fill` is a scalar for Pad::Fill, and zero if it is null.
Value pad(Value x, op::Pad::Mode mode, Shape before, Shape after, Value fill = {});
Value gather(Value x, Value indices, int64_t axis);
/// The axes stay, with length 1.
Value reduce(op::Reduce::Kind kind, Value x, const std::vector<int64_t>& axes);
Value norm(Value x, const std::vector<int64_t>& axes, bool center, double epsilon);
Value softmax(Value x, int64_t axis, bool log = false);
/// As numpy.matmul.
Value matmul(Value a, Value b);

}  // namespace sanderling
