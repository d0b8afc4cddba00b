// The steps of a search that lead from a decoder's logits to its next tokens.
#pragma once

#include "onnx/context.h"

namespace sanderling::onnx::search {

/// The inputs of every step. A row is one beam of one of the batch's sequences.
enum Slot : uint8_t {
  // The node's, in the order of WhisperBeamSearch, and then those that only Sampling has.
  kIds,
  kMaxLength,
  kMinLength,
  kBeams,
  kReturned,
  kLengthPenalty,
  kRepetitionPenalty,
  kVocabularyMask,
  kPrefixMask,
  kMask,
  kDecoderIds,
  kProcessor,
  kCrossHeads,
  kForcedIds,
  kTemperature,
  kPresenceMask,
  kSeed,
  /// [batch, length]: the tokens that the sequences start with.
  kPrompt,

  // The state, which is also the first outputs of a step that changes it.
  /// [rows, 2, length]: each token, and the row from whose logits it was chosen.
  kTrails,
  /// [batch, 1]: whether the search has ended there.
  kDone,
  /// A Bool: whether there is another round.
  kGoesOn,
  /// For a beam search [batch, beams], the sums of log probabilities. Else the latest logits.
  kScores,
  /// The best sequences that have ended, [batch, beams, 2, max_length], and their scores.
  kEnded,
  kEndedScores,

  /// What only this step takes starts here.
  kOwn,
};
constexpr int kStateSize = kOwn - kTrails;
/// What a trail holds past its end.
constexpr int32_t kNothing = INT32_MIN;

bool has_beams(const Attributes& node);
Dim beam_count(Context& node);
/// With the entries of an axis repeated, so that there are `rows`.
Value repeated(Value x, int axis, Dim rows);
/// The tokens that have been chosen for each row.
Dim chosen_count(Context& node);
/// F32 [rows, vocabulary]: those of the last position.
Value last_logits(Context& node, Value logits);

/// Gives the first state.
void start(Context& node);
/// Takes logits. Gives the state, each new row's parent, and the scores [1, batch, beams, tokens].
void choose(Context& node);
/// Gives the trails [batch, returned, 2, max_length], and the scores that go with them.
void finish(Context& node);

/// Bool [rows, vocabulary]: the tokens that would end an n-gram that the row already has.
Value repeats_ngram(Value tokens, int64_t n, Dim vocabulary);
/// Scores [rows, vocabulary] after the node's penalties, masks and rules.
Value apply_rules(Context& node, Value scores, Value tokens);

}  // namespace sanderling::onnx::search
