#include <chrono>
#include <numbers>

#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "sanderling/process.h"

namespace sanderling::onnx {
namespace {

std::atomic<bool> is_seeded = false;
std::atomic<uint64_t> common_seed = 0;

uint64_t fresh_seed() {
  if (is_seeded) return common_seed;
  return std::chrono::system_clock::now().time_since_epoch().count();
}

// F32 in [0, 1). The name keeps apart nodes without a seed, however coarse the clock is.
Value uniform(Context& node, Shape shape) {
  Graph& graph = node.graph();
  uint64_t seed = fresh_seed() ^ std::hash<std::string>()(graph.origins[0]->name);
  if (node.has("seed")) {
    seed = node.op_type() == "Dropout" ? node.integer("seed") : from_real(node.real("seed"));
  }
  return graph.add(op::Random{std::move(shape), seed}, {});
}

// Like the input if there is one.
Shape result_shape(Context& node) {
  return node.has(0) ? node[0].shape() : to_shape(node.integers("shape"));
}

DType result_type(Context& node) {
  return node.dtype("dtype", node.has(0) ? node[0].dtype() : DType::F32);
}

Value random_uniform(Context& node) {
  const float low = node.real("low", 0);
  const Value unit = uniform(node, result_shape(node));
  return cast(unit * (node.real("high", 1) - low) + low, result_type(node));
}

// Box and Muller's transform.
Value random_normal(Context& node) {
  const Value pairs = uniform(node, join({{2}, result_shape(node)}));
  const Value square = maximum(apply(Opcode::Log, 1 - pick(pairs, 0, 0)) * -2, 0);
  const Value angle = pick(pairs, 0, 1) * (2 * std::numbers::pi);
  const Value normal = apply(Opcode::Sqrt, square) * apply(Opcode::Cos, angle);
  return cast(normal * node.real("scale", 1) + node.real("mean", 0), result_type(node));
}

Value bernoulli(Context& node) {
  return cast(less(uniform(node, node[0].shape()), cast(node[0], DType::F32)), result_type(node));
}

// A sample is the number of classes whose running probability its draw has passed. All samples
// search for that together, by halves.
Value multinomial(Context& node) {
  const Value chances = softmax(cast(node.input(0, 2), DType::F32), 1);
  const Dim classes = chances.dim(1);
  require(decide_less(0, classes), "there are no classes to draw from");
  require_countable(chances.size());
  const Value running = node.graph().add(op::Cumulative{1, op::Combine::Sum}, {chances});
  const Value total = slice(running, 1, classes - 1, 1);
  const Value draws = uniform(node, {running.dim(0), node.integer("sample_size", 1)}) * total;
  const Value first = positions(node.graph(), running.dim(0), 0, 2) * classes;
  Value at = broadcast(first, draws.shape());
  for (int i = 0, halvings = halvings_of(classes); i < halvings; ++i) {
    const Value middle = at + floor_div(ceil_div(classes, int64_t{1} << i), 2);
    at = select(less_equal(gather(merge_axes(running, 0), middle - 1, 0), draws), middle, at);
  }
  return cast(at - first, node.dtype("dtype", DType::I32));
}

void dropout(Context& node) {
  const Value x = node[0];
  Value y = x;
  Value kept = filled(node.graph(), DType::Bool, x.shape(), 1);
  if (node.has(2) && node.decide(2)) {
    const Value ratio =
        node.has(1) ? cast(node.scalar(1), DType::F32) : real(node.graph(), DType::F32, 0.5);
    kept = less_equal(ratio, uniform(node, x.shape()));
    y = cast(select(kept, widen(x) / cast(1 - ratio, widen(x).dtype()), 0), x.dtype());
  }
  node.give(0, y);
  node.give(1, node.opset() < 10 ? cast(kept, x.dtype()) : kept);
}

constexpr Operator kRows[] = {
    {"Bernoulli", 1, bernoulli},
    {"Dropout", {1, 3}, dropout, 2},
    {"Multinomial", 1, multinomial},
    {"RandomNormal", 0, random_normal},
    {"RandomNormalLike", 1, random_normal},
    {"RandomUniform", 0, random_uniform},
    {"RandomUniformLike", 1, random_uniform},
};

}  // namespace

extern const Family kRandom{"Random numbers", "", kRows};

}  // namespace sanderling::onnx

void sanderling::set_seed(uint64_t seed) {
  onnx::common_seed = seed;
  onnx::is_seeded = true;
}
