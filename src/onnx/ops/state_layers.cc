// Layers that carry a state of fixed size from one part of a sequence to the next.
#include <cmath>

#include "onnx/assembler.h"
#include "onnx/ops/activations.h"
#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

void causal_conv(Context& node) {
  const Value x = node.input(0, 3);
  const Value weights = node.input(1, 3);
  const int64_t taps = pin(weights.dim(2));
  const Shape remembered = {x.dim(0), x.dim(1), taps - 1};
  const Value past =
      node.has(3) ? node.input(3, 3) : filled(node.graph(), x.dtype(), remembered, 0);
  require(decide_equal(past.dim(2), taps - 1), "past_state should hold {} positions", taps - 1);
  const Value all = concat({channels_last(past), channels_last(x)}, 1);
  const op::Conv conv{{{taps}, {1}, {1}, {0}, {x.dim(2)}}, pin(x.dim(1))};
  Value y = node.graph().add(conv, {all, conv_weights(weights)});
  if (node.has(2)) y = y + broadcast(node.input(2, 1), {y.dim(2)});
  if (node.choice("activation", {"none", "silu", "swish"}) != 0) y = silu(y);
  node.give(0, channels_first(y));
  node.give(1, channels_first(slice(all, 1, x.dim(2), taps - 1)));
}

// ---- LinearAttention

/// The node's inputs, and the two values that its loop carries.
enum Input { kQ, kK, kV, kPast, kDecay, kBeta, kDone, kState };

/// How many tokens a round of the loop takes.
constexpr int kTokensInRound = 16;

// Gives the outputs for no tokens, and the state [batch, kv_heads, dk, dv].
void start_recurrence(Context& node) {
  const int rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  require(node.has(kDecay) == (rule < 2), "only the gated rules have a decay, and they need it");
  require(node.has(kBeta) == (rule % 2 == 0), "only the delta rules have a beta, and they need it");
  const int64_t heads = read_heads(node, "q_num_heads");
  const int64_t kv_heads = read_heads(node, "kv_num_heads");
  require(heads % kv_heads == 0, "{} query heads cannot share {} key heads", heads, kv_heads);
  const Value q = split_heads(node[kQ], heads);
  for (const int index : {kK, kV, kDecay, kBeta}) {
    require(!node.has(index) || (decide_equal(node.input(index, 3).dim(0), q.dim(0)) &&
                                 decide_equal(node[index].dim(1), q.dim(1))),
            "input {} differs from the query in batch or length", index);
  }
  const Shape shape = {q.dim(0), kv_heads, q.dim(3), split_heads(node[kV], kv_heads).dim(3)};
  node.give(0, filled(node.graph(), q.dtype(), {q.dim(0), 0, heads * shape[3]}, 0));
  node.give(1, node.has(kPast) ? broadcast(cast(node.input(kPast, 4), DType::F32), shape)
                               : filled(node.graph(), DType::F32, shape, 0));
}

// Gives the outputs so far and the state, after up to `tokens` more. Past the end, a token is all
// zeros, which leave the state as it is.
template <int tokens>
void advance(Context& node) {
  const Dim start = node[kDone].dim(1);
  const Dim count = tokens == 1 ? 1 : min(tokens, node[kQ].dim(1) - start);
  const int64_t kv_heads = node.integer("kv_num_heads");
  const auto read = [&](int index, Dim heads) {
    const Value part = cast(slice(node[index], 1, start, count), DType::F32);
    return split_heads(pad(part, op::Pad::Fill, {0, 0, 0}, {0, tokens - count, 0}), heads);
  };
  const Value q = read(kQ, node.integer("q_num_heads"));
  const Value k = read(kK, kv_heads);
  const Value v = read(kV, kv_heads);
  const Value decay = node.has(kDecay) ? apply(Opcode::Exp, read(kDecay, kv_heads)) : Value();
  const Value beta = node.has(kBeta) ? read(kBeta, node[kBeta].dim(2)) : Value();
  require(!beta || decide_equal(beta.dim(2), 1) || decide_equal(beta.dim(2), kv_heads),
          "beta should have one element for a token, or one for each key head");
  const Shape shape = {q.dim(0), kv_heads, q.dim(3), v.dim(3)};

  Value state = reshape(node[kState], shape);
  std::vector<Value> outputs;
  for (int t = 0; t < tokens; ++t) {
    const auto row = [&](Value x) { return unsqueeze(pick(x, 1, t), 2); };
    const auto column = [&](Value x) { return broadcast(unsqueeze(pick(x, 1, t), 3), shape); };
    if (decay) state = state * column(decay);
    const Value written = beta ? row(beta) * (row(v) - matmul(row(k), state)) : row(v);
    state = state + column(k) * written;
    const Value queries = split_axis(pick(q, 1, t), 1, {kv_heads, floor_div(q.dim(2), kv_heads)});
    outputs.push_back(merge_axes(matmul(queries, state), 1));
  }
  const float given = node.real("scale", 0);
  const float scale = given != 0 ? given : 1 / std::sqrt(static_cast<float>(pin(q.dim(3))));
  const Value y = cast(slice(stack(outputs, 1), 1, 0, count) * scale, node[kQ].dtype());
  node.give(0, concat({node[kDone], y}, 1));
  node.give(1, state);
}

void linear_attention(Expansion& node) {
  std::vector<int> inputs = node.inputs;
  inputs.resize(kDone, kAbsent);
  const auto after = [&](std::vector<int> carried, void (*step)(Context&)) {
    carried.insert(carried.begin(), inputs.begin(), inputs.end());
    return node.compute(std::move(carried), 2, step);
  };
  const auto test = [&](std::vector<int> arguments, bool (*holds)(Context&)) {
    return node.compute(std::move(arguments), 1, [holds](Context& step) {
      step.give(0, integer(step.graph(), DType::Bool, holds(step)));
    })[0];
  };
  const std::vector<int> first = node.compute(inputs, 2, start_recurrence);
  const std::vector<int> last = node.variables(2);
  const auto in_rounds = [&] {
    const std::vector<int> carried = node.variables(2, true);
    node.move(carried, first);
    const auto some_left = [](Context& step) {
      return decide_less(step[0].dim(1), step[1].dim(1));
    };
    node.loop_while([&] { return test({carried[0], inputs[kQ]}, some_left); },
                    [&] { node.move(carried, after(carried, advance<kTokensInRound>)); });
    node.move(last, carried);
  };
  // A decoding step needs no loop, and so stays in one stage with the layers around it.
  const auto is_single = [](Context& step) { return decide_equal(step[0].dim(1), 1); };
  node.if_else(
      test({inputs[kQ]}, is_single), [&] { node.move(last, after(first, advance<1>)); }, in_rounds);
  node.outputs = after(last, [](Context& step) {
    step.give(0, step[kDone]);
    step.give(1, cast(step[kState], step[step.has(kPast) ? kPast : kQ].dtype()));
  });
}

constexpr Operator kRows[] = {
    {"CausalConvWithState", {2, 4}, causal_conv, 2},
    {"LinearAttention", {3, 6}, linear_attention, 2},
};

}  // namespace

extern const Family kStateLayers{"Layers with a state", "", kRows};

}  // namespace sanderling::onnx
