// The core ops: all that a provider has to know. Axes are never negative. Unless an op says
// otherwise, its operands and results share one element type. Any length may be zero at run time.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "graph/program.h"

namespace sanderling {

struct Constant;

struct TensorType {
  DType dtype = DType::Undefined;
  Shape shape;
  bool operator==(const TensorType&) const = default;
};

/// "float32[batch, 384]"
std::string describe(const TensorType& type);

namespace op {

// ---- Leaves. No provider sees these as steps.

struct Input {
  int index;
  TensorType type;
  bool operator==(const Input&) const = default;
};

struct Const {
  const Constant* constant;
  bool operator==(const Const&) const = default;
};

/// A small tensor that the host computes from symbols: the result of shape arithmetic.
struct Literal {
  TensorType type;            // its shape is constant
  std::vector<Dim> elements;  // each a Scalar
  bool operator==(const Literal&) const = default;
};

// ---- Views and Concat. The planner turns these into strides and copies; no provider sees them.

struct Reshape {
  Shape shape;
  bool operator==(const Reshape&) const = default;
};

/// Axis i of the result is axis order[i] of the operand.
struct Permute {
  std::vector<int> order;
  bool operator==(const Permute&) const = default;
};

/// Along `axis`, elements start, start + step, ..., all in range. The step may be negative.
struct Slice {
  int axis;
  Dim start, length;
  int64_t step;
  bool operator==(const Slice&) const = default;
};

/// Repeats axes of length 1. The rank stays.
struct Broadcast {
  Shape shape;
  bool operator==(const Broadcast&) const = default;
};

struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

// ---- Pointwise

/// Every operand has the result's shape; there may be none.
struct Map {
  Program program;
  Shape shape;
  bool operator==(const Map&) const = default;
};

/// 0, 1, ..., length - 1, as I32.
struct Iota {
  Dim length;
  bool operator==(const Iota&) const = default;
};

/// F32, uniform in [0, 1): a stream that the seed fixes and that goes on from run to run.
struct Random {
  Shape shape;
  uint64_t seed;
  bool operator==(const Random&) const = default;
};

// ---- Movement

/// Operands: x, and for Fill a scalar. Pads are not negative, and may exceed the axis.
struct Pad {
  enum Mode : uint8_t { Fill, Edge, Reflect, Wrap } mode;
  Shape before, after;
  bool operator==(const Pad&) const = default;
};

/// Operands: x, and I32 or I64 indices, whose shape replaces `axis`. A negative index counts from
/// the end; one out of range is an InvalidArgument error.
struct Gather {
  int axis;
  bool operator==(const Gather&) const = default;
};

enum class Combine : uint8_t { Replace, Sum, Product, Min, Max };

/// Operands: x [n, ...], indices [m] as for Gather, updates [m, ...]. The result is x with each
/// update combined into its row.
struct Scatter {
  Combine combine;
  bool operator==(const Scatter&) const = default;
};

// ---- Reductions. Floats narrower than F32 accumulate in F32.

/// Ascending axes, which stay in the result with length 1. Min and Max let NaN win; of nothing
/// they give the infinities, or the extremes of a type that has none.
struct Reduce {
  enum Kind : uint8_t { Sum, Mean, Product, Min, Max } kind;
  std::vector<int> axes;
  bool operator==(const Reduce&) const = default;
};

/// The I64 position of the largest or smallest element. The axis stays, with length 1.
struct ArgReduce {
  int axis;
  bool largest;
  bool last;  // which of equal elements
  bool operator==(const ArgReduce&) const = default;
};

/// The running Sum or Product, each element included.
struct Cumulative {
  int axis;
  Combine combine;
  bool operator==(const Cumulative&) const = default;
};

/// Results: the values in order, and their I64 positions. Of equals, the first comes first.
struct TopK {
  int axis;
  Dim k;
  bool largest;
  bool operator==(const TopK&) const = default;
};

/// x / sqrt(mean(x * x) + epsilon) over the ascending axes, after x has lost its mean if `center`.
/// A scale and a bias are its epilogue. With two operands, x is their sum in F32.
struct Norm {
  std::vector<int> axes;
  bool center;
  double epsilon;
  bool operator==(const Norm&) const = default;
};

/// F32 as U8, over its own range, which is first widened to hold zero. Results: the values, and as
/// scalars the F32 scale and the U8 zero point. A range of one point has the scale 1.
struct Quantize {
  bool operator==(const Quantize&) const = default;
};

// ---- Contractions. Floats narrower than F32 accumulate in F32.

/// a [..., m, k] times b, which is [k, n] or has the same leading axes as a.
struct MatMul {
  bool operator==(const MatMul&) const = default;
};

/// (a - a_zero) times (b - b_zero) as I32, which wraps. Operands: a and b as for MatMul, each U8 or
/// I8, then a_zero [..., m, 1] and b_zero [..., 1, n], of the types and leading axes of a and b.
struct QuantMatMul {
  bool operator==(const QuantMatMul&) const = default;
};

/// a [..., k] times weights that are quantised by blocks along k, which gives [..., n] in the type
/// of the scales. Operands: a; U8 codes [n, blocks, block * bits / 8], each byte's lowest field
/// first; float scales [n, blocks]; and with `zero_points` those, [n, blocks] as U8 or as the
/// scales. A weight is (code - zero point) * scale, where the default zero point is 2^(bits - 1).
struct BlockMatMul {
  int bits;       // 2, 4 or 8
  int64_t block;  // a multiple of 16
  bool zero_points = false;
  /// Whether the model allows a to be rounded to 8 bits, with a scale for each 32 elements.
  bool may_round = false;
  /// What is fused in front: a passes through `norm` along its last axis, and then through the
  /// prologue, whose inputs 1, 2, ... are further operands of a's shape.
  std::optional<Norm> norm;
  Program prologue;

  int weight_operands() const { return zero_points ? 3 : 2; }
  bool operator==(const BlockMatMul&) const = default;
};

/// Each row of a [..., k] times the weights of the expert that it chose, which gives [..., n]. No
/// other expert's weights are read. Operands: a; the weights; I64 choices [...] that are in range;
/// and if `biased` a bias [experts, n].
struct ExpertMatMul {
  /// The weights are this product's, each with an axis of experts in front, and its prologue's
  /// operands come last. With 0 bits they are one operand, floats [experts, n, k].
  BlockMatMul product;
  bool biased = false;

  bool is_quantized() const { return product.bits != 0; }
  int choices_operand() const { return 1 + (is_quantized() ? product.weight_operands() : 1); }
  int first_prologue_operand() const { return choices_operand() + 1 + biased; }
  bool operator==(const ExpertMatMul&) const = default;
};

/// How a window moves over the spatial axes. Each member has an entry for each such axis.
struct Window {
  std::vector<int64_t> size, stride, dilation;
  Shape pad;     // before the first element; may be negative
  Shape output;  // the result's lengths, which imply the padding at the far end
  bool operator==(const Window&) const = default;
};

/// Channels last: x [batch, spatial..., c] and w [window..., c / groups, m] give
/// [batch, output..., m]. If x and w are 8-bit integers, x_zero [] and w_zero [m] follow them, the
/// padding holds x_zero, and the result is I32.
struct Conv {
  Window window;
  int64_t groups;
  bool operator==(const Conv&) const = default;
};

/// Operands as for a float Conv. Input position i and tap t add to position
/// i * stride + t * dilation - pad.
struct ConvTranspose {
  Window window;
  int64_t groups;
  bool operator==(const ConvTranspose&) const = default;
};

// ---- Spatial

/// Channels last. Max ignores the padding. Mean divides by the number of taps that fall inside the
/// input, once it is extended by `counted_before` and `counted_after`.
struct Pool {
  enum Kind : uint8_t { Max, Mean, Sum } kind;
  Window window;
  Shape counted_before, counted_after;
  bool operator==(const Pool&) const = default;
};

/// Resamples one axis. Operands: float x, I32 positions [length, taps] that are in range, and F32
/// weights [length, taps]. Element i is the sum of weights[i, t] * x[positions[i, t]].
struct Resize {
  int axis;
  bool operator==(const Resize&) const = default;
};

// ---- Composites

struct Softmax {
  int axis;
  bool log;
  bool operator==(const Softmax&) const = default;
};

/// softmax(scale * q k' + bias) v. Operands: q [batch, s, heads, d], k [batch, t, kv_heads, d],
/// v [batch, t, kv_heads, dv], optionally bias [batch, heads, s, t], and with `masked`, `ragged`
/// and `sinks` those. The result is [batch, s, heads, dv]. Neighbouring heads share a kv head.
struct Attention {
  double scale;
  /// If so, query i sees the keys up to i + causal_offset, and at most `most_keys` of them.
  bool causal = false;
  Dim causal_offset = 0;
  std::optional<int64_t> most_keys;
  /// If positive, tanh squashes the scaled products to within it before they meet the bias.
  double softcap = 0;
  /// Whether the last operand is [heads]: the score of one more key, whose value is zero.
  bool sinks = false;
  /// Whether a Bool of its shape follows the bias. Where that is false the score is the bias alone,
  /// whatever the product is.
  bool masked = false;
  /// Which of the queries whose softmax is NaN give zeros. A blind one is a query whose every score
  /// is minus infinity, or hidden.
  enum Zeroed : uint8_t { None, Blind, All } zeroed = Blind;
  /// Whether I32 [batch] says where each row's keys end, from 0 to t. What lies past that has no
  /// effect, even if it is NaN, and the row's causal offset is less by the keys that it lacks.
  bool ragged = false;

  bool is_biased(int operands) const { return operands - sinks - ragged > 3; }
  int ends_operand(int operands) const { return operands - sinks - 1; }
  bool operator==(const Attention&) const = default;
};

/// Attention through a matrix S [dk, dv] for each head. For each token, S's rows are multiplied by
/// exp(decay), then S += k' w, and the result is scale * q S. Here w is v, or if it `corrects`,
/// beta * (v - k S). Operands, floats of any types up to F32:
///   q and k [batch, s, some heads, dk], which neighbouring heads share;  v [batch, s, heads, dv];
///   the first S [batch, heads, dk, dv];
///   if it `decays`, decay [batch, s, heads, 1 or dk];  if it `corrects`, beta [batch, s, heads].
/// Results: [batch, s, heads, dv] in q's type, and the last S in the type of the first.
struct LinearAttention {
  double scale;
  bool decays, corrects;
  bool operator==(const LinearAttention&) const = default;
};

/// One direction of a recurrent layer, after its input projection. With g gates (Plain 1; Gru 3:
/// update, reset, candidate; Lstm 4: input, output, forget, cell) the operands are
///   x [steps, batch, g * h], projected and biased;  r [h, g * h];  state [batch, h];
///   lengths [batch] as I32;  for Gru the candidate's recurrent bias [h];
///   for Lstm the cell [batch, h] and peepholes [3 * h] (input, output, forget).
/// Results: all states [steps, batch, h], zero past a row's length; the last state; for Lstm the
/// last cell. If `reverse`, a row runs from its length - 1 down to 0.
struct Recurrent {
  enum Cell : uint8_t { Plain, Gru, Lstm } cell;
  bool reverse;
  bool linear_before_reset;  // Gru
  bool couple_forget;        // Lstm: forget = 1 - input
  std::vector<Program>
      activations;  // ONNX's f, g and h (as many as g - 1, or 1), clipping included
  bool operator==(const Recurrent&) const = default;
};

// ---- The rest

using HostFunction = std::function<std::vector<Tensor>(std::span<const Tensor>)>;

/// A callback on dense CPU tensors, for what is too rare to deserve kernels. If all its operands
/// come from constants and shapes, it counts as shape arithmetic and not as CPU fallback.
struct Host {
  std::string name;
  std::vector<TensorType> results;
  std::shared_ptr<const HostFunction> function;
  bool operator==(const Host&) const = default;
};

}  // namespace op

using Op = std::variant<op::Input, op::Const, op::Literal, op::Reshape, op::Permute, op::Slice,
                        op::Broadcast, op::Concat, op::Map, op::Iota, op::Random, op::Pad,
                        op::Gather, op::Scatter, op::Reduce, op::ArgReduce, op::Cumulative,
                        op::TopK, op::MatMul, op::QuantMatMul, op::BlockMatMul, op::ExpertMatMul,
                        op::Conv, op::ConvTranspose, op::Pool, op::Resize, op::Softmax, op::Norm,
                        op::Quantize, op::Attention, op::LinearAttention, op::Recurrent, op::Host>;

const char* name_of(const Op& op);
bool is_leaf(const Op& op);
bool is_view(const Op& op);
void for_each_dim(Op& op, const std::function<void(Dim&)>& visit);

/// The types of an op's results. Throws if the operands do not fit, and records the guards under
/// which they do.
std::vector<TensorType> infer(const Op& op, std::span<const TensorType> operands);

}  // namespace sanderling
