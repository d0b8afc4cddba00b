#include "onnx/ops/state_layers.h"

#include <cmath>

#include "onnx/assembler.h"
#include "onnx/ops/activations.h"
#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

/// LinearAttention's inputs, and the two values that its loop carries.
enum Input { kQ, kK, kV, kPast, kDecay, kBeta, kState, kDone };

/// How many tokens a round of the loop takes.
constexpr int kTokensInRound = 16;

struct Recurrence {
  explicit Recurrence(const Attributes& node)
      : rule(node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"})),
        query_heads(read_heads(node, "q_num_heads")),
        heads(read_heads(node, "kv_num_heads")),
        scale(node.real("scale", 0)) {
    if (node.integer("v_num_heads", 0) != 0) heads = read_heads(node, "v_num_heads");
    require(query_heads % heads == 0 || heads % query_heads == 0,
            "{} query heads cannot share {} key heads", query_heads, heads);
    node.integer("chunk_size", 0);  // a hint for other algorithms
    support_only(node, "state_window", 0);
  }

  /// [batch, heads, dk, dv]
  Shape state_shape(Context& node) const {
    const Value q = split_heads(node[kQ], query_heads);
    return {q.dim(0), heads, q.dim(3), split_heads(node[kV], heads).dim(3)};
  }

  /// Gives the first state, and the outputs of no rounds.
  void start(Context& node) const {
    require(node.has(kDecay) == (rule < 2), "only the gated rules have a decay, and they need it");
    require(node.has(kBeta) == (rule % 2 == 0),
            "only the delta rules have a beta, and they need it");
    const Shape shape = state_shape(node);
    for (const int index : {kK, kV, kDecay, kBeta}) {
      require(!node.has(index) || (decide_equal(node.input(index, 3).dim(0), shape[0]) &&
                                   decide_equal(node[index].dim(1), node[kQ].dim(1))),
              "input {} differs from the query in batch or length", index);
    }
    node.give(0, node.has(kPast) ? broadcast(cast(node.input(kPast, 4), DType::F32), shape)
                                 : filled(node.graph(), DType::F32, shape, 0));
    const Dim width = std::max(query_heads, heads) * shape[3];
    node.give(1, filled(node.graph(), node[kQ].dtype(), {0, shape[0], kTokensInRound, width}, 0));
  }

  /// Gives the state after `count` tokens from `first` on, and returns the outputs of `tokens`,
  /// [batch, tokens, hidden]. Those past the count are all zeros, which leave the state as it is.
  Value advance(Context& node, Dim first, Dim count, int tokens) const {
    const Shape shape = state_shape(node);
    // As [batch, tokens, heads, n], where neighbouring heads may share one that was given.
    const auto read = [&](int index, Dim given) {
      require(decide_less(0, given) && decide_multiple(heads, given),
              "input {} has {} heads, which {} cannot share", index, given.value(), heads);
      const Value part = cast(slice(node[index], 1, first, count), DType::F32);
      const Value x =
          split_heads(pad(part, op::Pad::Fill, {0, 0, 0}, {0, tokens - count, 0}), given);
      const Shape shared = {shape[0], tokens, given, floor_div(heads, given), x.dim(3)};
      return merge_axes(broadcast(unsqueeze(x, 3), shared), 2, 4);
    };
    const Value q = read(kQ, std::min(query_heads, heads));
    const Value k = read(kK, floor_div(node[kK].dim(2), shape[2]));
    const Value v = read(kV, heads);
    const Value decay = node.has(kDecay) ? apply(Opcode::Exp, read(kDecay, heads)) : Value();
    const Value beta = node.has(kBeta) ? read(kBeta, node[kBeta].dim(2)) : Value();
    // The decay goes with the key that reads the state, so that one pass updates the state.
    const Value reader = decay ? k * decay : k;

    Value state = reshape(node[kState], shape);
    std::vector<Value> outputs;
    for (int t = 0; t < tokens; ++t) {
      const auto row = [&](Value x) { return unsqueeze(pick(x, 1, t), 2); };
      const auto column = [&](Value x) { return broadcast(unsqueeze(pick(x, 1, t), 3), shape); };
      const Value written = beta ? row(beta) * (row(v) - matmul(row(reader), state)) : row(v);
      state = (decay ? state * column(decay) : state) + column(k) * written;
      const Shape groups = {std::max<int64_t>(query_heads / heads, 1), shape[2]};
      outputs.push_back(merge_axes(matmul(split_axis(pick(q, 1, t), 2, groups), state), 1));
    }
    node.give(0, state);
    const double factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(pin(shape[2])));
    return cast(stack(outputs, 1) * factor, node[kQ].dtype());
  }

  /// The outputs so far are [rounds, batch, tokens, hidden], which grows in place as a cache does.
  void take_round(Context& node) const {
    const Dim first = node[kDone].dim(0) * kTokensInRound;
    const Dim count = min(kTokensInRound, node[kQ].dim(1) - first);
    const Value y = advance(node, first, count, kTokensInRound);
    node.give(1, concat({node[kDone], unsqueeze(y, 0)}, 0));
  }

  int rule;
  int64_t query_heads, heads;  // the latter of the state
  float scale;
};

void join_rounds(Context& node) {
  node.give(0, slice(merge_axes(swap_axes(node[0], 0, 1), 1, 3), 1, 0, node[1].dim(1)));
}

}  // namespace

void causal_conv(Context& node) {
  support_only(node, "ndim", 1);
  support_only(node, "state_channels_last", -1);
  for (const char* name : {"state_window", "state_length", "state_update_capacity",
                           "input_channels", "input_channel_offset"}) {
    support_only(node, name, 0);
  }
  const bool is_last = node.flag("channels_last");
  const auto read = [&](int index) {
    if (!is_last) return channels_last(node.input(index, 3));
    require(node[index].rank() >= 3, "input {} should have at least 3 axes", index);
    return merge_axes(node[index], 2);
  };
  const auto as_given = [&](Value y) {
    return is_last ? split_axis(y, 2, lengths_of(node[0], 2)) : channels_first(y);
  };
  const Value x = read(0);
  const Value weights = node.input(1, 3);
  const int64_t taps = pin(weights.dim(2));
  const int64_t dilation = node.integer("dilation", 1);
  require(dilation > 0 && dilation <= INT32_MAX / std::max<int64_t>(taps, 1),
          "the dilation should be positive and its window under 2^31, but it is {}", dilation);
  const int64_t kept = (taps - 1) * dilation;
  const Value past =
      node.has(3) ? read(3) : filled(node.graph(), x.dtype(), {x.dim(0), kept, x.dim(2)}, 0);
  require(decide_equal(past.dim(1), kept), "past_state should hold {} positions", kept);

  const Value all = concat({past, x}, 1);
  const op::Conv conv{{{taps}, {1}, {dilation}, {0}, {x.dim(1)}}, pin(x.dim(2))};
  Value y = node.graph().add(conv, {all, conv_weights(weights)});
  if (node.has(2)) y = y + broadcast(node.input(2, 1), {y.dim(2)});
  if (node.choice("activation", {"none", "silu", "swish"}) != 0) y = silu(y);
  node.give_all({as_given(y), as_given(slice(all, 1, x.dim(1), kept))});
}

void linear_attention(Expansion& node) {
  const Recurrence layer(node);
  std::vector<int> inputs = node.inputs;
  inputs.resize(kState, kAbsent);
  const auto after = [&](std::vector<int> carried, std::function<void(Context&)> step) {
    carried.insert(carried.begin(), inputs.begin(), inputs.end());
    return node.compute(std::move(carried), 2, std::move(step));
  };
  const auto test = [&](std::vector<int> arguments, bool (*holds)(Context&)) {
    return node.compute(std::move(arguments), 1, [holds](Context& step) {
      step.give(0, integer(step.graph(), DType::Bool, holds(step)));
    })[0];
  };
  const std::vector<int> first = after({}, [layer](Context& step) { layer.start(step); });
  const std::vector<int> last = node.variables(2);
  const auto in_rounds = [&] {
    const std::vector<int> carried = node.variables(2, true);
    node.move(carried, first);
    const auto some_left = [](Context& step) {
      return decide_less(step[0].dim(0) * kTokensInRound, step[1].dim(1));
    };
    const auto round = [layer](Context& step) { layer.take_round(step); };
    node.loop_while([&] { return test({carried[1], inputs[kQ]}, some_left); },
                    [&] { node.move(carried, after(carried, round)); });
    node.move(last, {carried[0], node.compute({carried[1], inputs[kQ]}, 1, join_rounds)[0]});
  };
  // A decoding step needs no loop, and so stays in one stage with the layers around it.
  const auto is_single = [](Context& step) { return decide_equal(step[0].dim(1), 1); };
  const auto single = [layer](Context& step) { step.give(1, layer.advance(step, 0, 1, 1)); };
  node.if_else(
      test({inputs[kQ]}, is_single), [&] { node.move(last, after({first[0]}, single)); },
      in_rounds);
  node.outputs = after(last, [](Context& step) {
    step.give(0, step[kDone]);
    step.give(1, cast(step[kState], step[step.has(kPast) ? kPast : kQ].dtype()));
  });
}

namespace {

constexpr Operator kRows[] = {
    {"CausalConvWithState", {2, 4}, causal_conv, 2},
    {"LinearAttention", {3, 6}, linear_attention, 2},
};

}  // namespace

extern const Family kStateLayers{"Layers with a state", "", kRows};

}  // namespace sanderling::onnx
