// What a search does to the scores of the next token before it chooses, in ONNX Runtime's order.
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/next_token.h"

namespace sanderling::onnx::search {
namespace {

using enum DType;
using Reduce = op::Reduce;

Value forbid(Value scores, Value where) {
  return select(where, std::numeric_limits<float>::lowest(), scores);
}

Value any_in_row(Value holds) { return less(0, reduce(Reduce::Max, cast(holds, I32), {1})); }

// Bool [rows, vocabulary]: the tokens that a row has where `counts` holds.
Value occurring(Value tokens, Value counts, Dim vocabulary) {
  const Value none = filled(tokens.graph(), I32, {tokens.dim(0), vocabulary}, 0);
  const Value marks = broadcast(cast(counts, I32), tokens.shape());
  return less(0, scatter_elements(none, tokens, marks, 1, op::Combine::Max));
}

// Whisper's timestamps come in pairs but for the first, and never go back.
Value keep_time(Context& node, Value scores, Value tokens) {
  constexpr int kLatestStart = 50;
  const int64_t end = node.integer("eos_token_id");
  // Old files leave the ids to be found from that one, as they lie in the multilingual models.
  const auto id = [&](const char* name, int after) {
    return Dim(node.has(name) ? node.integer(name) : Dim(end) + after);
  };
  const Dim zero = id("beginning_timestamp_token_id", 107);
  const Dim length = tokens.dim(1);
  const Value all = iota(node.graph(), I32, scores.dim(1));
  const auto is = [&](const char* name, int after) { return equal(all, id(name, after)); };
  const Value is_time = less_equal(zero, all);

  const Value age = length - 1 - iota(node.graph(), I32, length);
  const Value was_time = less_equal(zero, tokens);
  const Value has_begun = any_in_row(was_time & less(0, age));
  const Value ends_in_time = slice(was_time, 1, length - 1, 1);
  const Value opens = ends_in_time & has_begun & ~any_in_row(was_time & equal(age, 1));
  const Value place = node.graph().add(op::ArgReduce{1, true, true}, {cast(was_time, I32)});
  const Value latest = select(any_in_row(was_time), gather_elements(tokens, place, 1), -1);

  const Value starters = is("decoder_start_token_id", 1) | is("translate_token_id", 101) |
                         is("transcribe_token_id", 102);
  scores = forbid(scores, is("no_timestamps_token_id", 106) | is("start_of_lm_token_id", 103));
  scores = forbid(scores, select(has_begun, starters, less(zero + kLatestStart, all)));
  scores = forbid(scores, ends_in_time & select(opens, less(all, end), is_time));
  scores = forbid(scores, is_time & less_equal(all + cast(opens, I32), latest));

  // A timestamp must come if all of them together are likelier than any other token.
  const Value times = forbid(scores, ~is_time);
  const Value best = reduce(Reduce::Max, times, {1});
  const Value sum = reduce(Reduce::Sum, apply(Opcode::Exp, times - best), {1});
  const Value best_text = reduce(Reduce::Max, forbid(scores, is_time), {1});
  return forbid(scores, ~is_time & less(best_text, apply(Opcode::Log, sum) + best));
}

}  // namespace

Value repeats_ngram(Value tokens, int64_t n, Dim vocabulary) {
  const Dim length = tokens.dim(1);
  n = std::min<int64_t>(n, INT32_MAX);
  // The tokens before each place, and before the one to come.
  const Value back = iota(tokens.graph(), I32, min(n - 1, length)) + 1;
  const Value places = positions(tokens.graph(), length + 1, 0, 2);
  const Value before = gather(tokens, maximum(places - back, 0), 1);
  const Value differ = ~equal(slice(before, 1, 0, length), slice(before, 1, length, 1));
  const Value differences = squeeze(reduce(Reduce::Sum, cast(differ, I32), {2}), 2);
  const Value is_whole = less_equal(n - 1, iota(tokens.graph(), I32, length));
  return occurring(tokens, is_whole & equal(differences, 0), vocabulary);
}

Value apply_rules(Context& node, Value scores, Value tokens) {
  Graph& graph = node.graph();
  const Dim rows = scores.dim(0);
  const Dim vocabulary = scores.dim(1);
  const Dim batch = node[kPrompt].dim(0);
  const Value all = iota(graph, I32, vocabulary);
  const auto holds_below = [&](Dim a, Dim b) { return less(integer(graph, I32, a), b); };
  const auto by_row = [&](Slot slot) {
    return repeated(broadcast(node.input(slot, 2), {batch, vocabulary}), 0, rows);
  };

  if (node.has(kRepetitionPenalty)) {
    const Value penalty = cast(node.scalar(kRepetitionPenalty), F32);
    const Value seen = occurring(tokens, real(graph, I32, 1), vocabulary);
    scores = select(seen, select(less(scores, 0), scores * penalty, scores / penalty), scores);
  }
  if (const int64_t n = node.integer("no_repeat_ngram_size", 0); n > 0) {
    scores = forbid(scores, repeats_ngram(tokens, n, vocabulary));
  }
  if (node.has(kVocabularyMask)) {
    scores = forbid(scores, equal(broadcast(node[kVocabularyMask], {vocabulary}), 0));
  }
  const Dim forced = node.has(kForcedIds) ? node.input(kForcedIds, 2).dim(1) : 0;
  if (node.has(kPrefixMask)) {
    const Value is_first = holds_below(chosen_count(node), forced + 1);
    scores = forbid(scores, is_first & equal(by_row(kPrefixMask), 0));
  }
  if (node.has(kMinLength)) {
    const Value is_short = holds_below(tokens.dim(1), node.dim(kMinLength));
    scores = forbid(scores, is_short & equal(all, node.integer("eos_token_id")));
  }
  const Value heat = node.has(kTemperature) ? cast(node.scalar(kTemperature), F32)
                                            : real(graph, F32, node.real("temperature", 1));
  scores = scores / select(less(0, heat), heat, 1);
  if (node.has(kPresenceMask)) {
    scores = scores - cast(by_row(kPresenceMask), F32) * node.real("presence_penalty", 0);
  }
  if (node.has(kProcessor) && node.integer("model_type", 2) == 2 &&
      decide_equal(node.dim(kProcessor), 1)) {
    scores = keep_time(node, scores, tokens);
  }
  if (!node.has(kForcedIds)) return scores;
  const Value ids = concat({node[kForcedIds], filled(graph, I32, {batch, 1}, -1)}, 1);
  const Value id = repeated(slice(ids, 1, min(chosen_count(node), forced), 1), 0, rows);
  const Value only = forbid(real(graph, F32, 0), ~equal(all, id));
  return select(less_equal(0, id) & less(id, vocabulary), only, scores);
}

}  // namespace sanderling::onnx::search
