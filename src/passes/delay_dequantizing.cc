#include <algorithm>

#include "graph/layout.h"
#include "graph/quantized.h"
#include "passes/passes.h"
#include "passes/projection.h"
#include "passes/rewrite.h"

namespace sanderling {
namespace {

/// How many views and casts are looked through.
constexpr int kMaxSteps = 12;
constexpr int kNoAxis = -1;
/// Dequantised weights above this size are made in each run, and not kept.
constexpr size_t kMaxKeptBytes = size_t{1} << 20;
/// So many products of bytes, each less its zero point, fit an I32 whatever they are.
constexpr int64_t kLongestIntegerSum = INT32_MAX / (255 * 255);

bool rounds_floats(const Making& making) {
  const auto* map = std::get_if<op::Map>(making.op);
  return map && map->program.size() == 2 && map->program[1].opcode == Opcode::Cast &&
         map->program[0].type == DType::F32 && is_float(map->program[1].type) &&
         bits_of(map->program[1].type) == 16 && making.operands.size() == 1;
}

/// The scalar or the vector that `x` repeats, if it varies along no axis but `axis`.
Value compact(Value x, int axis) {
  if (const std::optional<double> number = uniform_value(x)) {
    return real(x.graph(), x.dtype(), *number);
  }
  if (axis != kNoAxis && x.constant() && x.constant()->resident && x.size() != 0) {
    // The repeats of a tiny constant have been written out.
    const Value line = slice(reshape(move_axis(x, axis, -1), {x.size()}), 0, 0, x.dim(axis));
    return uniform_value(equal(move_axis(x, axis, -1), line)) == 1.0 ? line : Value();
  }
  const auto [base, layout] = view_of(x);
  if (base.size() == 1) return reshape(base, {});
  if (axis == kNoAxis || base.size() != x.dim(axis) || layout.strides[axis] != 1) return {};
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis && x.dim(other) != 1 && layout.strides[other] != 0) return {};
  }
  return reshape(base, {x.dim(axis)});
}

Quantized viewed_alike(Quantized x, const Op& view) {
  for (Value* part : {&x.values, &x.scale, &x.zero}) *part = part->graph().add(view, {*part});
  return x;
}

/// The bytes that `x` is dequantised from, arranged as it is.
std::optional<Quantized> find_bytes(Value x, int steps = kMaxSteps) {
  if (const std::optional<Quantized> found = match_dequantized(x)) {
    const DType type = found->values.dtype();
    const bool bytes = (type == DType::U8 || type == DType::I8) && found->zero.dtype() == type;
    return bytes ? found : std::nullopt;
  }
  const Making making = making_of(x);
  if (steps == 0 || !(is_view(*making.op) || rounds_floats(making))) return std::nullopt;
  const std::optional<Quantized> found = find_bytes(making.operands[0], steps - 1);
  if (!found || rounds_floats(making)) return found;
  return viewed_alike(*found, *making.op);
}

/// The same with a scale and a zero point that are scalars, or vectors along `axis`.
std::optional<Quantized> find_factor(Value x, int axis) {
  const std::optional<Quantized> found = find_bytes(x);
  if (!found) return std::nullopt;
  const Quantized factor{found->values, compact(found->scale, axis), compact(found->zero, axis)};
  return factor.scale && factor.zero ? std::optional(factor) : std::nullopt;
}

Value multiply_in_integers(const Node& node) {
  const auto* conv = node.as<op::Conv>();
  if (!conv && !node.as<op::MatMul>()) return {};
  const std::vector<Value>& in = node.operands;
  std::optional<Quantized> a = find_factor(in[0], conv ? kNoAxis : in[0].rank() - 2);
  const std::optional<Quantized> b = a ? find_factor(in[1], in[1].rank() - 1) : std::nullopt;
  if (!a || !b || decide_less(kLongestIntegerSum, depth_of(node))) return {};
  for (Value* by_row : {&a->scale, &a->zero}) {
    if (by_row->rank() == 1) *by_row = unsqueeze(*by_row, 1);
  }
  const Value sums = conv ? node.graph->add(*conv, {a->values, b->values, a->zero,
                                                    broadcast(b->zero, {in[1].dim(-1)})})
                          : integer_matmul(*a, *b);
  const Value real = cast(sums, DType::F32);
  // A scale for each row and one for each column would make a whole matrix of scales.
  const Value scaled =
      a->scale.rank() > 0 ? real * a->scale * b->scale : real * (a->scale * b->scale);
  return cast(scaled, node.results[0].dtype);
}

/// A Gather from `x` that reads what x repeats, if it is a Broadcast.
Value gather_repeated(Value x, Value indices, int axis) {
  const Value source = without_broadcast(x);
  if (source.dim(axis) != 1 || source == x) return gather(source, indices, axis);
  Shape shape = source.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.rank(), 1);
  return reshape(source, shape);
}

/// The elements of a Gather, picked before the table is dequantised.
Value gather_first(Value table, Value indices, int axis, int steps = kMaxSteps) {
  if (const std::optional<Quantized> found = match_dequantized(table)) {
    return dequantize({gather(found->values, indices, axis),
                       gather_repeated(found->scale, indices, axis),
                       gather_repeated(found->zero, indices, axis)});
  }
  const Making making = making_of(table);
  const bool reshapes = std::holds_alternative<op::Reshape>(*making.op);
  if (steps == 0 || !(reshapes || rounds_floats(making))) return {};
  // Blocks split an axis, and may do so after the one that is gathered.
  const Value source = making.operands[0];
  const auto leading = [&](Value x) { return std::span(x.shape()).first(axis + 1); };
  if (source.rank() <= axis || !std::ranges::equal(leading(source), leading(table))) return {};
  return gather_first(source, indices, axis, steps - 1);
}

Value delay(const Node& node) {
  if (node.as<op::Slice>()) {
    const std::optional<Quantized> whole = match_dequantized(node.operands[0]);
    return whole ? dequantize(viewed_alike(*whole, node.op)) : Value();
  }
  const auto* gather = node.as<op::Gather>();
  if (!gather) return {};
  const Value rows = gather_first(node.operands[0], node.operands[1], gather->axis);
  return rows ? reshape(cast(rows, node.results[0].dtype), node.results[0].shape) : rows;
}

/// `x` from plain Maps, if it is dequantised or is at most `steps` views and casts of what is.
Value in_pieces(Value x, int steps) {
  if (const std::optional<Quantized> found = match_dequantized(x)) {
    return dequantize_in_pieces(*found);
  }
  if (steps == 0) return {};
  const Making making = making_of(x);
  if (!is_view(*making.op) && !rounds_floats(making)) return {};
  const Value source = in_pieces(making.operands[0], steps - 1);
  return source ? x.graph().add(*making.op, {source}) : source;
}

Value take_apart(const Node& node) {
  const Constant* weights = node.result().constant();
  return in_pieces(node.result(), weights && weights->bytes() > kMaxKeptBytes ? kMaxSteps : 0);
}

}  // namespace

void delay_dequantizing(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(delay(node)); });
}

void multiply_quantized(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Uses&) { return one_or_none(multiply_in_integers(node)); });
}

void spell_out_dequantizing(Graph& graph) {
  rewrite(graph, [](const Node& node, const Uses&) { return one_or_none(take_apart(node)); });
}

}  // namespace sanderling
