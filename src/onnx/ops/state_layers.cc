#include "onnx/ops/state_layers.h"

#include <cmath>

#include "onnx/ops/activations.h"
#include "onnx/ops/attend.h"
#include "onnx/ops/common.h"
#include "onnx/ops/movement.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

/// The operands of op::LinearAttention. The last three may be null.
struct Recurrence {
  Value q, k, v, state, decay, beta;
};

/// The outputs [batch, s, heads, dv], and the last state.
std::vector<Value> recur(Context& node, Recurrence in) {
  const int rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  require(!!in.decay == (rule < 2), "only the gated rules have a decay, and they need it");
  require(!!in.beta == (rule % 2 == 0), "only the delta rules have a beta, and they need it");
  node.integer("chunk_size", 0);  // a hint for other algorithms
  const Shape shape = {in.v.dim(0), in.v.dim(2), in.k.dim(3), in.v.dim(3)};
  const Value first = in.state ? in.state : real(node.graph(), in.q.dtype(), 0);
  const float given = node.real("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(pin(shape[2])));

  std::vector<Value> operands = {in.q, in.k, in.v, broadcast(first, shape)};
  if (in.decay) operands.push_back(in.decay);
  if (in.beta) operands.push_back(broadcast(in.beta, lengths_of(in.v, 0, 3)));
  return node.graph().add_all(op::LinearAttention{scale, !!in.decay, !!in.beta}, operands);
}

/// With each of an axis's elements so many times in a row.
Value repeat(Value x, int axis, int64_t times) {
  if (!x || times == 1) return x;
  Shape shape = unsqueeze(x, axis + 1).shape();
  shape[axis + 1] = times;
  return merge_axes(broadcast(unsqueeze(x, axis + 1), shape), axis, axis + 2);
}

/// The state after each token, [batch, s, heads, dk, dv], in F32. Once it is known what each token
/// writes, each row of a state is a recurrence of its own.
Value trajectory(const Recurrence& in) {
  Graph& graph = in.v.graph();
  const Shape rows = join({lengths_of(in.v, 0, 3), {in.k.dim(3)}});
  const Dim tokens = rows[1];
  const Value key = repeat(widen(in.k), 2, pin(rows[2]) / pin(in.k.dim(2)));
  const Value first = broadcast(in.state ? widen(in.state) : real(graph, DType::F32, 0),
                                {rows[0], rows[2], rows[3], in.v.dim(3)});
  const Value decay = broadcast(in.decay ? widen(in.decay) : real(graph, DType::F32, 0), rows);
  Value written = widen(in.v);
  if (in.beta) {
    // Asked with the next token's key, the layer gives what that token reads.
    const Value readers =
        pad(key * apply(Opcode::Exp, decay), op::Pad::Fill, Shape(4), {0, 1, 0, 0});
    const Value later = graph.add(op::LinearAttention{1, true, true},
                                  {slice(readers, 1, 1, tokens), key, in.v, first, decay, in.beta});
    const Value at_first = swap_heads(matmul(swap_heads(slice(readers, 1, 0, 1)), first));
    const Value read = slice(concat({at_first, later}, 1), 1, 0, tokens);
    written = widen(unsqueeze(in.beta, 3)) * (written - read);
  }
  const auto as_heads = [](Value x) { return unsqueeze(merge_axes(x, 2), 3); };
  const Value states = graph.add(
      op::LinearAttention{1, true, false},
      {filled(graph, DType::F32, {rows[0], tokens, 1, 1}, 1), as_heads(key),
       repeat(written, 2, pin(rows[3])), unsqueeze(merge_axes(first, 1, 3), 2), as_heads(decay)});
  return split_axis(states, 2, {rows[2], rows[3]});
}

/// How many of the latest states are kept, along a leading axis. Zero is one, with no such axis.
int64_t read_window(Context& node) {
  const int64_t window = node.integer("state_window", 0);
  require(window >= 0 && window <= 8, "state_window should be from 0 to 8, but is {}", window);
  return window;
}

/// The latest of the states that an input holds.
Value latest_state(Context& node, int input, int64_t window) {
  if (window == 0) return node[input];
  require(node[input].rank() > 1 && decide_equal(node[input].dim(0), window),
          "past_state should hold {} states", window);
  return pick(node[input], 0, window - 1);
}

/// The states after the last tokens, along a leading axis. Zeros stand for tokens that are missing.
Value latest_states(Context& node, const Recurrence& in, int64_t window) {
  const Dim tokens = in.v.dim(1);
  const auto part = [&](Dim first, Dim count) {
    Recurrence some = in;
    for (Value* each : {&some.q, &some.k, &some.v, &some.decay, &some.beta}) {
      if (*each) *each = slice(*each, 1, first, count);
    }
    return some;
  };
  const Dim count = decide_less(window, tokens) ? Dim(window) : tokens;
  Recurrence last = part(tokens - count, count);
  if (count != tokens) last.state = recur(node, part(0, tokens - count))[1];
  return pad(swap_axes(trajectory(last), 0, 1), op::Pad::Fill, {window - count, 0, 0, 0, 0},
             Shape(5));
}

enum DeltaInput { kStarts = 3, kGate, kRate, kFirstState, kLogRates, kGateBias };

/// The query, the key and the value of GatedDeltaNet, as [batch, s, heads, d].
std::vector<Value> read_delta_heads(Context& node, const std::function<Value(int, int)>& tokens) {
  if (node.has(1)) return {tokens(0, 2), tokens(1, 2), tokens(2, 2)};
  const Value state = node.input(kFirstState, 4);
  const Value packed = tokens(0, 1);
  const Dim values = state.dim(1) * state.dim(2);
  const Dim keys = floor_div(packed.dim(2) - values, 2);
  std::vector<Value> qkv = split(packed, 2, Shape{keys, keys, values});
  require(decide_less(0, state.dim(3)) && decide_less(0, min(keys, values)), "a head is empty");
  for (int i = 0; i < 3; ++i) {
    qkv[i] = split_heads(qkv[i], i < 2 ? floor_div(keys, state.dim(3)) : state.dim(1));
  }
  return qkv;
}

/// `gate` is [batch, s, heads, 1 or dk].
Value activate_decay(Context& node, Value gate) {
  const int kind = node.choice("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
  const float bound = node.real("gate_lower_bound", -5);
  if (kind == 0) return gate;
  const Dim heads = gate.dim(2);
  const Value rates = apply(Opcode::Exp, reshape(node[kLogRates], {heads, 1}));
  const Value bias = reshape(node[kGateBias], {heads, floor_div(node[kGateBias].size(), heads)});
  const Value shifted = cast(gate, DType::F32) + bias;
  return kind < 3 ? -rates * softplus(shifted) : apply(Opcode::Sigmoid, rates * shifted) * bound;
}

}  // namespace

void causal_conv(Context& node) {
  support_only(node, "ndim", 1);
  support_only(node, "state_channels_last", -1);
  for (const char* name :
       {"state_length", "state_update_capacity", "input_channels", "input_channel_offset"}) {
    support_only(node, name, 0);
  }
  const bool is_last = node.flag("channels_last");
  const int64_t window = read_window(node);
  const auto read = [&](Value given) {
    require(is_last ? given.rank() >= 3 : given.rank() == 3, "the input or its past has {} axes",
            given.rank());
    return is_last ? merge_axes(given, 2) : channels_last(given);
  };
  const auto as_given = [&](Value y) {
    return is_last ? split_axis(y, 2, lengths_of(node[0], 2)) : channels_first(y);
  };
  const Value x = read(node[0]);
  const Value weights = node.input(1, 3);
  const int64_t taps = pin(weights.dim(2));
  const int64_t dilation = node.integer("dilation", 1);
  require(dilation > 0 && dilation <= INT32_MAX / std::max<int64_t>(taps, 1),
          "the dilation should be positive and its window under 2^31, but it is {}", dilation);
  const int64_t kept = (taps - 1) * dilation;
  const Value past = node.has(3) ? read(latest_state(node, 3, window))
                                 : filled(node.graph(), x.dtype(), {x.dim(0), kept, x.dim(2)}, 0);
  require(decide_equal(past.dim(1), kept), "past_state should hold {} positions", kept);

  const Value all = concat({past, x}, 1);
  const op::Conv conv{{{taps}, {1}, {dilation}, {0}, {x.dim(1)}}, pin(x.dim(2))};
  Value y = node.graph().add(conv, {all, conv_weights(weights)});
  if (node.has(2)) y = y + broadcast(node.input(2, 1), {y.dim(2)});
  if (node.choice("activation", {"none", "silu", "swish"}) != 0) y = silu(y);
  const auto state_before = [&](int64_t back) {
    return as_given(slice(all, 1, x.dim(1) - back, kept));
  };
  if (window == 0) return node.give_all({as_given(y), state_before(0)});
  std::vector<Value> states;
  for (int64_t back = window; back-- > 0;) {
    states.push_back(decide_less(back, x.dim(1))
                         ? state_before(back)
                         : filled(node.graph(), x.dtype(), state_before(0).shape(), 0));
  }
  node.give_all({as_given(y), stack(std::move(states), 0)});
}

void linear_attention(Context& node) {
  enum { kPast = 3, kDecay, kBeta };
  const int64_t window = read_window(node);
  const int64_t query_heads = read_heads(node, "q_num_heads");
  int64_t heads = read_heads(node, "kv_num_heads");
  if (node.integer("v_num_heads", 0) != 0) heads = read_heads(node, "v_num_heads");
  require(query_heads % heads == 0 || heads % query_heads == 0,
          "{} query heads cannot share {} key heads", query_heads, heads);
  const Value q = split_heads(node[0], query_heads);
  require(decide_less(0, min(q.dim(3), node.input(1, 3).dim(2))), "a head is empty");
  // Queries that share a state each get a copy of it.
  const int64_t copies = std::max<int64_t>(query_heads / heads, 1);
  const auto by_head = [&](int index, Dim count) {
    return node.has(index) ? repeat(split_heads(node[index], count), 2, copies) : Value();
  };
  Recurrence in = {q, split_heads(node[1], max(floor_div(node[1].dim(2), q.dim(3)), 1)),
                   by_head(2, heads)};
  if (node.has(kPast)) {
    node.input(kPast, window == 0 ? 4 : 5);
    in.state = repeat(latest_state(node, kPast, window), 1, copies);
  }
  in.decay = by_head(kDecay, heads);
  if (node.has(kBeta))
    in.beta = repeat(broadcast(node.input(kBeta, 3), {q.dim(0), q.dim(1), heads}), 2, copies);
  const std::vector<Value> results = recur(node, in);
  const Value states =
      window == 0 ? results[1] : cast(latest_states(node, in, window), results[1].dtype());
  node.give_all({merge_axes(results[0], 2), slice(states, states.rank() - 3, 0, heads, copies)});
  if (node.wants(2))
    node.give(2, cast(slice(trajectory(in), 2, 0, heads, copies), results[1].dtype()));
}

void gated_delta_net(Context& node) {
  support_without(node, kStarts, "cu_seqlens");
  support_only(node, "state_update_capacity", 0);
  // The batch and its tokens may share one axis.
  const int leading = node[0].rank() - (node.has(1) ? 2 : 1);
  require(leading == 1 || leading == 2, "the query has {} axes", node[0].rank());
  const Dim batch = leading == 2 ? node[0].dim(0) : node.input(kFirstState, 4).dim(0);
  const auto tokens = [&](int index, int trailing) {
    const Value x = node.input(index, leading + trailing);
    return leading == 2 ? x : split_axis(x, 0, {batch, floor_div(x.dim(0), max(batch, 1))});
  };
  std::vector<Value> qkv = read_delta_heads(node, tokens);
  const DType type = qkv[0].dtype();
  for (Value& x : std::span(qkv).first(node.flag("qk_l2_norm") ? 2 : 0)) {
    constexpr double kEpsilon = 1e-12;
    const auto depth = static_cast<double>(pin(x.dim(3)));
    x = norm(widen(x), {3}, false, kEpsilon / depth) / std::sqrt(depth);
  }
  Recurrence in = {qkv[0], qkv[1], qkv[2]};
  in.state = node.has(kFirstState) ? swap_axes(node.input(kFirstState, 4), 2, 3)
                                   : real(node.graph(), DType::F32, 0);
  if (node.has(kGate)) {
    const bool by_row = node[kGate].rank() == leading + 2;
    in.decay = activate_decay(node, by_row ? tokens(kGate, 2) : unsqueeze(tokens(kGate, 1), 3));
  }
  const bool squashes = node.choice("beta_activation", {"none", "sigmoid"}) == 1;
  if (node.has(kRate)) in.beta = widen(tokens(kRate, 1));
  if (in.beta && squashes) in.beta = apply(Opcode::Sigmoid, in.beta);
  const std::vector<Value> results = recur(node, in);
  const Value y = cast(results[0], type);
  node.give_all({leading == 2 ? y : merge_axes(y, 0, 2), swap_axes(results[1], 2, 3)});
}

namespace {

constexpr Operator kRows[] = {
    {"CausalConvWithState", {2, 4}, causal_conv, 2},
    {"LinearAttention", {3, 6}, linear_attention, 3},
};

}  // namespace

extern const Family kStateLayers{"Layers with a state", "", kRows};

}  // namespace sanderling::onnx
