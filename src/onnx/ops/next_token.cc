#include "onnx/ops/next_token.h"

#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx::search {
namespace {

using enum DType;
using Reduce = op::Reduce;

void give(Context& node, Slot slot, Value value) { node.give(slot - kTrails, value); }

// The largest in each row, in order, and their I32 places.
std::pair<Value, Value> top(Value x, Dim count) {
  const std::vector<Value> found = x.graph().add_all(op::TopK{1, count, true}, {x});
  return {found[0], cast(found[1], I32)};
}

// From x [batch, n, ...], each sequence's own `places` [batch, m].
Value take(Value x, Value places) {
  const Value first = positions(x.graph(), x.dim(0), 0, 2) * x.dim(1);
  return gather(merge_axes(x, 0, 2), first + places, 0);
}

// Trails with one more token. `tokens` and `parents` have the axes that lead the trails'.
Value extended(Value trails, Value tokens, Value parents) {
  return concat({trails, unsqueeze(stack({tokens, parents}, -1), -1)}, -1);
}

Value at_full_length(Context& node, Value trails) {
  const Shape none(trails.rank());
  Shape after = none;
  after.back() = node.dim(kMaxLength) - trails.dim(-1);
  return pad(trails, op::Pad::Fill, none, after, real(node.graph(), I32, kNothing));
}

void give_progress(Context& node, Value trails, Value done) {
  const Value open = reshape(reduce(Reduce::Sum, cast(~done, I32), {0, 1}), {});
  const Value length = integer(node.graph(), I32, trails.dim(2));
  give(node, kTrails, trails);
  give(node, kDone, done);
  give(node, kGoesOn, less(0, open) & less(length, node.dim(kMaxLength)));
}

// ---- Beams

// What ranks sequences of the present length.
Value by_length(Context& node, Value sums) {
  const Value length = integer(node.graph(), F32, node[kTrails].dim(2));
  const Term penalty = node.has(kLengthPenalty) ? cast(node.scalar(kLengthPenalty), F32) : Term(1);
  // Minus infinity is left to mark a place that is free.
  return maximum(sums / apply(Opcode::Pow, length, penalty), std::numeric_limits<float>::lowest());
}

// The best `count` of the sequences that have ended and of those that `end` now: trails and scores.
std::pair<Value, Value> keep_best(Context& node, Value trails, Value sums, Value end, Dim count) {
  const Value scores = select(end & ~node[kDone], by_length(node, sums), -kInfinity);
  const auto [best, places] = top(concat({node[kEndedScores], scores}, 1), count);
  return {take(concat({node[kEnded], at_full_length(node, trails)}, 1), places), best};
}

void choose_beams(Context& node, Value scores) {
  const Value was_done = node[kDone];
  const Dim batch = was_done.dim(0);
  const Dim beams = beam_count(node);
  const Dim vocabulary = scores.dim(1);
  scores = split_axis(scores, 0, {batch, beams}) + unsqueeze(node[kScores], 2);
  node.give(kStateSize + 1, unsqueeze(scores, 0));

  // Each beam can end in one way, so twice as many candidates leave enough that go on.
  const auto [sums, places] = top(merge_axes(scores, 1), 2 * beams);
  const Value tokens = apply(Opcode::Rem, places, vocabulary);
  const Value parents = positions(node.graph(), batch, 0, 2) * beams + places / vocabulary;
  const Value ends = equal(tokens, node.integer("eos_token_id"));

  const auto leading = [&](Value x) { return slice(x, 1, 0, beams); };
  const Value closed =
      extended(gather(node[kTrails], leading(parents), 0),
               filled(node.graph(), I32, {batch, beams}, kNothing), leading(parents));
  const auto [ended, ended_scores] = keep_best(node, closed, leading(sums), leading(ends), beams);
  give(node, kEnded, ended);
  give(node, kEndedScores, ended_scores);
  const Value worst = slice(ended_scores, 1, beams - 1, 1);
  const Value is_settled = node.flag("early_stopping")
                               ? less(-kInfinity, worst)
                               : less_equal(by_length(node, slice(sums, 1, 0, 1)), worst);

  const Value going_on = top(cast(~ends, F32), beams).second;
  const auto next = [&](Value x, int64_t idle) {
    return select(was_done, idle, take(x, going_on));
  };
  const Value rows = merge_axes(next(parents, 0), 0);
  const Value chosen = merge_axes(next(tokens, node.integer("pad_token_id")), 0);
  give_progress(node, extended(gather(node[kTrails], rows, 0), chosen, rows),
                was_done | is_settled);
  give(node, kScores, next(sums, 0));
  node.give(kStateSize, rows);
}

// ---- One token for each sequence

// Park and Miller's generator, of which a draw takes two numbers. ONNX Runtime draws so on Linux,
// and so a seed gives the same text. The input is the seed, the draws to skip and those to make.
Tensor draw(std::span<const Tensor> in) {
  constexpr uint64_t kModulus = INT32_MAX;
  constexpr uint64_t kTwoSteps = uint64_t{16807} * 16807;
  const std::span given = in[0].elements<int64_t>();
  uint64_t state = std::max<uint64_t>(given[0] % kModulus, 1);
  for (uint64_t skipped = given[1], leap = kTwoSteps; skipped > 0; skipped /= 2) {
    if (skipped % 2 == 1) state = state * leap % kModulus;
    leap = leap * leap % kModulus;
  }
  Tensor draws(F32, {given[2], 1});
  for (float& unit : draws.elements<float>()) {
    state = state * kTwoSteps % kModulus;
    unit = static_cast<float>(static_cast<double>(state - 1) / (kModulus - 1));
  }
  return draws;
}

Value running_sum(Value x) { return x.graph().add(op::Cumulative{1, op::Combine::Sum}, {x}); }

// Leaves the likeliest tokens that together reach top_p.
Value nucleus(Context& node, Value scores) {
  const float top_p = node.real("top_p", 0);
  const bool is_custom = node.flag("custom");
  if (top_p >= 1) return scores;
  const Value sorted = top(scores, scores.dim(1)).first;
  const Value chances = softmax(sorted, 1);
  const Value likelier = running_sum(chances) - chances;
  const int64_t least = is_custom ? 1 : node.integer("min_tokens_to_keep", 0);
  const Value is_kept =
      less(iota(node.graph(), I32, scores.dim(1)), std::clamp<int64_t>(least, 1, INT32_MAX)) |
      less(likelier, top_p);
  const Value lowest = reduce(Reduce::Min, select(is_kept, sorted, kInfinity), {1});
  return select(less(scores, lowest), node.real("filter_value", -1e20F), scores);
}

Value sample(Context& node, Value scores) {
  const Dim batch = scores.dim(0);
  const Dim seed = node.has(kSeed) ? node.dim(kSeed) : 0;
  require(decide_less_equal(0, seed), "the seed should not be negative");
  const Value request = shape_tensor(node.graph(), {seed, chosen_count(node) * batch, batch});
  const Value chances = softmax(scores, 1);
  const Value running = running_sum(chances);
  const Value total = slice(running, 1, scores.dim(1) - 1, 1);
  const Value goal = host("Draws", {request}, {F32, {batch, 1}}, draw) * total;
  // However the sums are rounded, a token without a chance is not drawn.
  const Value merit = select(less(0, chances), cast(less(goal, running), F32), -1);
  return node.graph().add(op::ArgReduce{1, true, false}, {merit});
}

void choose_one(Context& node, Value scores) {
  const bool samples = node.op_type() == "Sampling";
  if (samples) scores = nucleus(node, scores);
  const Value best =
      samples ? sample(node, scores) : node.graph().add(op::ArgReduce{1, true, false}, {scores});
  const Value done = node[kDone] | equal(best, node.integer("eos_token_id"));
  const Value chosen = squeeze(select(done, node.integer("pad_token_id"), cast(best, I32)), 1);
  const Value rows = iota(node.graph(), I32, scores.dim(0));
  give_progress(node, extended(node[kTrails], chosen, rows), done);
  give(node, kScores, samples ? scores : node[kScores]);
  for (const Slot unused : {kEnded, kEndedScores}) give(node, unused, node[unused]);
  node.give(kStateSize, rows);
}

}  // namespace

bool has_beams(const Attributes& node) { return node.op_type().ends_with("BeamSearch"); }

Dim beam_count(Context& node) { return node.has(kBeams) ? node.dim(kBeams) : 1; }

Value repeated(Value x, int axis, Dim rows) {
  if (decide_equal(x.dim(axis), rows)) return x;
  return gather(x, iota(x.graph(), I32, rows) / floor_div(rows, max(x.dim(axis), 1)), axis);
}

Dim chosen_count(Context& node) { return node[kTrails].dim(2) - node[kPrompt].dim(1); }

Value last_logits(Context& node, Value logits) {
  require(logits.rank() == 3, "the logits should be [batch, length, vocabulary]");
  logits = cast(pick(logits, 1, logits.dim(1) - 1), F32);
  const int64_t vocabulary = node.integer("vocab_size", -1);  // The rest is padding.
  return vocabulary > 0 ? slice(logits, 1, 0, vocabulary) : logits;
}

void start(Context& node) {
  Graph& graph = node.graph();
  const Value prompt = node[kPrompt];
  const Dim batch = prompt.dim(0);
  const Dim beams = beam_count(node);
  const Dim most = node.dim(kMaxLength);
  require(decide_less(prompt.dim(1), most), "max_length should be over {}, but is {}",
          prompt.dim(1).value(), most.value());
  require(decide_less(0, beams), "num_beams should be positive, but is {}", beams.value());
  require_countable(batch * beams);
  require_countable(most);
  if (node.has(kRepetitionPenalty)) {
    node.scalar(kRepetitionPenalty);
    const Dim bits = node.elements(kRepetitionPenalty)[0];  // which have the float's sign
    require(decide_less(0, bits), "repetition_penalty should be positive");
  }
  require(!node.has(kReturned) || (decide_less(0, node.dim(kReturned)) &&
                                   decide_less_equal(node.dim(kReturned), beams)),
          "num_return_sequences should be from 1 to num_beams");

  const Value trails = stack({prompt, filled(graph, I32, prompt.shape(), kNothing)}, 1);
  give_progress(node, repeated(trails, 0, batch * beams), filled(graph, Bool, {batch, 1}, 0));
  // The beams start out alike, so all but one are held back.
  const Value held_back = cast(less(0, iota(graph, I32, beams)), F32) * -1e9;
  give(node, kScores, broadcast(held_back, {batch, beams}));
  give(node, kEnded, filled(graph, I32, {batch, beams, 2, has_beams(node) ? most : 1}, kNothing));
  give(node, kEndedScores, filled(graph, F32, {batch, beams}, -kInfinity));
}

void choose(Context& node) {
  const Value trails = node[kTrails];
  Value scores = last_logits(node, node[kOwn]);
  require_countable(trails.dim(0) * scores.dim(1));
  if (has_beams(node)) scores = softmax(scores, 1, true);
  scores = apply_rules(node, repeated(scores, 0, trails.dim(0)), pick(trails, 1, 0));
  if (has_beams(node)) return choose_beams(node, scores);
  choose_one(node, scores);
}

void finish(Context& node) {
  if (!has_beams(node)) return node.give_all({at_full_length(node, node[kTrails]), node[kScores]});
  const Value going = split_axis(node[kTrails], 0, node[kScores].shape());
  const auto [trails, scores] =
      keep_best(node, going, node[kScores], real(node.graph(), Bool, 1), node.dim(kReturned));
  node.give_all({trails, scores});
}

}  // namespace sanderling::onnx::search
