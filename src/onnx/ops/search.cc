// ONNX Runtime's operators that generate text. Like Loop, they run once, at load, and write steps:
// a first pass over the prompt, and a loop whose round is the decoder and the choice of a token.
#include <algorithm>

#include "onnx/assembler.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/next_token.h"

namespace sanderling::onnx {
namespace search {
namespace {

using enum DType;

enum Model : uint8_t { kGpt, kT5, kWhisper };

Model model_of(const Attributes& node) {
  const int64_t type = node.integer("model_type", node.op_type().starts_with('W') ? kWhisper : 0);
  require(type >= kGpt && type <= kWhisper, "model_type should be 0, 1 or 2, but is {}", type);
  return static_cast<Model>(type);
}

/// The axes of a cache. GPT-2's holds the keys and the values along one more.
int row_axis(Value cache) { return cache.rank() - 4; }
constexpr int kTimeAxis = -2;

// ---- What the subgraphs are given

void give_prompt(Context& node) {
  const Model model = model_of(node);
  Value prompt = node.input(kIds, model == kWhisper ? 3 : 2);
  if (model == kWhisper && node.has(kDecoderIds)) {
    prompt = node.input(kDecoderIds, 2);
    require(decide_equal(prompt.dim(0), node[kIds].dim(0)), "decoder_input_ids has another batch");
  } else if (model != kGpt) {
    const int64_t first = node.integer("decoder_start_token_id", -1);
    require(first >= 0, "it needs a decoder_start_token_id");
    prompt = broadcast(integer(node.graph(), I32, first), {prompt.dim(0), 1});
  }
  require(prompt.dtype() == I32 && decide_less(0, prompt.size()), "it needs some int32 tokens");
  node.give(0, prompt);
}

// Gives input_ids' mask and positions, and the first position after them.
void give_mask(Context& node) {
  const Value is_text = cast(~equal(node[kIds], node.integer("pad_token_id")), I32);
  const Value count = node.graph().add(op::Cumulative{1, op::Combine::Sum}, {is_text});
  // T5 may end its input with the padding token, so only that on the left is hidden.
  const Value implied = model_of(node) == kGpt ? is_text : minimum(count, 1);
  node.give_all({node.has(kMask) ? broadcast(node.input(kMask, 2), is_text.shape()) : implied,
                 (count - 1) * is_text, slice(count, 1, count.dim(1) - 1, 1)});
}

// Gives each of its own inputs with a row for each beam.
void spread(Context& node) {
  for (int i = 0; i < node.output_count(); ++i) {
    node.give(i, repeated(node[kOwn + i], 0, node[kTrails].dim(0)));
  }
}

// Takes the rows' parents, and caches. A lone beam keeps its cache, which then grows in place.
void follow_parents(Context& node) {
  const Value parents = node[kOwn];
  for (int i = 0; i < node.output_count(); ++i) {
    Value cache = node[kOwn + 1 + i];
    if (!decide_equal(beam_count(node), 1)) {
      // The first pass has one row for all of a sequence's beams.
      const Dim sharing = floor_div(parents.dim(0), max(cache.dim(row_axis(cache)), 1));
      cache = gather(cache, parents / sharing, row_axis(cache));
    }
    node.give(i, cache);
  }
}

// Takes GPT-2's mask and first free position. Gives them as they are for the latest token.
void advance(Context& node) {
  const Value ones = filled(node.graph(), I32, {node[kOwn].dim(0), chosen_count(node)}, 1);
  node.give_all({concat({node[kOwn], ones}, 1), node[kOwn + 1] + (chosen_count(node) - 1)});
}

// For a decoder whose caches have a fixed size. Takes its tokens and caches, and gives those just
// room enough, then past_sequence_length, beam_width and cache_indirection. The caches have already
// followed their beams, so each row is its own search of one beam.
void make_room(Context& node) {
  Graph& graph = node.graph();
  const int count = node.input_count() - 1;
  const Dim rows = node[0].dim(0);
  const Dim added = node[0].dim(1);
  const Dim length = node[1].dim(kTimeAxis);
  for (int i = 0; i < count; ++i) {
    const Value cache = node[1 + i];
    require(decide_equal(cache.dim(kTimeAxis), length), "the caches differ in length");
    Shape room = cache.shape();
    room.end()[kTimeAxis] = added;
    node.give(i, concat({cache, filled(graph, cache.dtype(), room, 0)}, kTimeAxis));
  }
  node.give(count, literal(graph, I32, {1}, {length}));
  node.give(count + 1, literal(graph, I32, {1}, {1}));
  node.give(count + 2, filled(graph, I32, {rows, 1, length + added}, 0));
}

Value empty_cache(Context& node, const ValueInfo& declared) {
  const bool is_known = declared.shape && declared.shape->size() >= 4 &&
                        declared.shape->end()[-3].size && declared.shape->back().size;
  require(is_known, "the decoder's input '{}' should declare its heads and their size",
          declared.name);
  const std::vector<Axis>& axes = *declared.shape;
  const Shape shape = {node[0].dim(0), *axes.end()[-3].size, 0, *axes.back().size};
  return filled(node.graph(), declared.dtype, join({Shape(axes.size() > 4, 2), shape}), 0);
}

// ---- What the node gives

// Takes the decoder's cross-attention scores, one for each layer. Gives those of the heads that
// were asked for: [1, rows, heads, frames].
void pick_heads(Context& node) {
  std::vector<Value> layers;
  for (int i = kOwn; i < node.input_count(); ++i) layers.push_back(pick(node.input(i, 4), 2, 0));
  Value heads = concat(layers, 1);
  if (node.has(kCrossHeads)) {
    const auto column = [&](int i, Dim count) {
      return checked_indices(pick(node.input(kCrossHeads, 2), 1, i), count);
    };
    const Dim each = layers[0].dim(1);
    heads = gather(heads, column(0, std::ssize(layers)) * each + column(1, each), 1);
  }
  node.give(0, unsqueeze(cast(heads, F32), 0));
}

// Takes the first cross cache. Gives what pick_heads would, of no rounds.
void no_heads(Context& node, int64_t layers) {
  const Value keys = node.input(kOwn, 4);
  const Dim heads = node.has(kCrossHeads) ? node[kCrossHeads].dim(0) : keys.dim(1) * layers;
  node.give(0, filled(node.graph(), F32, {0, keys.dim(0), heads, keys.dim(2)}, 0));
}

// Takes the final trails and all that pick_heads gave. Each sequence gets what its own beams saw.
void give_cross_scores(Context& node) {
  const Value all = node[kOwn + 1];
  const Value rows = slice(pick(node[kOwn], 2, 1), 2, node[kPrompt].dim(1) + 1, all.dim(0));
  const Value places = iota(node.graph(), I32, all.dim(0)) * all.dim(1) + maximum(rows, 0);
  const Value seen = gather(merge_axes(all, 0, 2), places, 0);
  node.give(0, swap_axes(select(less(along(rows, 0, 5), 0), 0, seen), 2, 3));
}

Value as_output(Context& node, Value scores) {
  const Slot typed = has_beams(node) ? kLengthPenalty : kRepetitionPenalty;
  return node.has(typed) ? cast(scores, node[typed].dtype()) : scores;
}

// Takes what `finish` gave, and perhaps the scores of all rounds.
void give_sequences(Context& node) {
  const Value tokens = pick(node[kOwn], -2, 0);
  node.give(0, select(equal(tokens, kNothing), node.integer("pad_token_id"), tokens));
  node.give(1, as_output(node, node[kOwn + 1]));
  if (!node.wants(2)) return;
  const Dim missing = node.dim(kMaxLength) - node[kTrails].dim(2);
  node.give(2, as_output(node, pad(node[kOwn + 2], op::Pad::Fill, Shape(4), {missing, 0, 0, 0})));
}

// Takes the first logits.
void give_silence(Context& node) {
  const Value chances = softmax(last_logits(node, node[kOwn]), 1);
  const Dim token = node.integer("no_speech_token_id");
  require(decide_less_equal(0, token) && decide_less(token, chances.dim(1)),
          "no_speech_token_id is out of range");
  node.give(0, as_output(node, pick(chances, 1, token)));
}

void append(Context& node) { node.give(0, concat({node[0], node[1]}, 0)); }

// ---- The steps

/// A decoder's inputs that are known by name. Its first is the tokens, and the rest are caches.
constexpr std::string_view kNamed[] = {
    "attention_mask",    "position_ids",          "encoder_attention_mask",
    "encoder_input_ids", "encoder_hidden_states", "past_sequence_length",
    "beam_width",        "cache_indirection"};
enum Named : uint8_t { kOwnMask, kPositions, kSourceMask, kSourceIds, kHidden, kPastLength };

struct Feeds {
  int tokens = kAbsent;
  Variables named = Variables(std::size(kNamed), kAbsent);
  /// The caches that grow, and those that attend to the encoder.
  Variables own, cross;
};

class Writer {
 public:
  explicit Writer(Expansion& node) : node_(node), model_(model_of(node)) {
    constexpr Slot kWithoutBeams[] = {
        kIds,  kMaxLength,    kMinLength, kRepetitionPenalty, kVocabularyMask, kPrefixMask,
        kMask, kPresenceMask, kSeed};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kAbsent)
        slots_[has_beams(node) ? i : size_t{kWithoutBeams[i]}] = node.inputs[i];
    }
    const auto refuse = [&](Slot slot, const char* name) {
      if (slots_[slot] == kAbsent) return;
      fail(ErrorCode::Unsupported, "{} is not supported with this model_type", name);
    };
    if (model_ == kWhisper) refuse(kMask, "attention_mask");
    if (model_ != kWhisper) refuse(kDecoderIds, "decoder_input_ids");
    // After the logits come two caches for each layer, and then perhaps one output of scores.
    const size_t outputs = std::max<size_t>(node.subgraph("decoder").outputs.size(), 1) - 1;
    caches_ = node.flag("decoder_output_cross_qk") ? outputs / 3 * 2 : outputs;
    cross_layers_ = outputs - caches_;
    require(caches_ > 0, "the decoder should give its logits and its caches");
    require(cross_layers_ > 0 || !node.wants(3), "cross_qk needs decoder_output_cross_qk");
  }

  void write() {
    slots_[kPrompt] = step(give_prompt)[0];
    set_state(step(start, kStateSize));
    const Variables first = first_pass();
    const int silence = node_.wants(4) ? step(give_silence, 1, {first[0]})[0] : kAbsent;
    const Variables history = write_loop(first);

    const Variables best = step(finish, 2);
    node_.outputs = step(give_sequences, node_.wants(2) ? 3 : 2, best + Variables{history[0]});
    node_.outputs.resize(3, kAbsent);
    node_.outputs.push_back(node_.wants(3) ? step(give_cross_scores, 1, {best[0], history[1]})[0]
                                           : kAbsent);
    node_.outputs.push_back(silence);
  }

 private:
  Variables step(std::function<void(Context&)> lower, size_t results = 1,
                 const Variables& own = {}) {
    return node_.compute(slots_ + own, results, std::move(lower));
  }

  void set_state(const Variables& state) {
    std::copy_n(state.begin(), kStateSize, slots_.begin() + kTrails);
  }

  std::vector<const ValueInfo*> inputs_of(std::string_view subgraph) const {
    std::vector<const ValueInfo*> inputs;
    const GraphDef& graph = node_.subgraph(subgraph);
    for (const ValueInfo& input : graph.inputs) {
      if (!graph.initializers.contains(input.name)) inputs.push_back(&input);
    }
    require(!inputs.empty(), "'{}' should take tokens", subgraph);
    return inputs;
  }

  static size_t place_of(const ValueInfo* input) {
    return std::ranges::find(kNamed, input->name) - kNamed;
  }

  std::vector<const ValueInfo*> caches_of(std::string_view decoder) const {
    std::vector<const ValueInfo*> caches = inputs_of(decoder);
    caches.erase(caches.begin());
    std::erase_if(caches, [](const auto* input) { return place_of(input) < std::size(kNamed); });
    require(caches.size() >= caches_, "'{}' should take {} caches", decoder, caches_);
    return caches;
  }

  // Returns its outputs.
  Variables decode(std::string_view decoder, Feeds feeds) {
    const std::vector<const ValueInfo*> inputs = inputs_of(decoder);
    if (std::ranges::count(inputs, kPastLength, place_of) > 0) {
      feeds.own = node_.compute(Variables{feeds.tokens} + feeds.own, caches_ + 3, make_room);
      std::ranges::copy(part_of(feeds.own, caches_), feeds.named.begin() + kPastLength);
      feeds.own.resize(caches_);
    }
    Variables caches = feeds.own + feeds.cross;
    caches.resize(inputs.size(), kAbsent);
    Variables arguments = {feeds.tokens};
    for (size_t i = 1, next = 0; i < inputs.size(); ++i) {
      const size_t place = place_of(inputs[i]);
      arguments.push_back(place < std::size(kNamed) ? feeds.named[place] : caches[next++]);
      require(arguments.back() != kAbsent, "nothing feeds the input '{}' of '{}'", inputs[i]->name,
              decoder);
    }
    return node_.inline_graph(decoder, arguments);
  }

  // Fills in feeds_, with a row for each sequence. Returns the logits and the caches.
  Variables first_pass() {
    feeds_.tokens = slots_[kPrompt];
    const Variables masks = model_ == kWhisper ? Variables() : step(give_mask, 3);
    if (model_ == kGpt) {
      feeds_.named[kOwnMask] = masks[0];
      feeds_.named[kPositions] = masks[1];
      const Variables outputs =
          from_nothing(node_.has("init_decoder") ? "init_decoder" : "decoder");
      feeds_.named[kPositions] = masks[2];
      return outputs;
    }
    Variables arguments = {slots_[kIds], slots_[kPrompt]};
    if (model_ == kT5) {
      arguments.insert(arguments.begin() + 1, masks[0]);
      feeds_.named[kSourceIds] = slots_[kIds];
      feeds_.named[kSourceMask] = masks[0];
    }
    arguments.resize(std::min(arguments.size(), inputs_of("encoder").size()));
    const Variables encoded = node_.inline_graph("encoder", arguments);
    // An encoder gives only the cross caches, or goes on to decode the prompt.
    if (encoded.size() == caches_of("decoder").size() - caches_) {
      feeds_.cross = encoded;
      return from_nothing("decoder");
    }
    feeds_.cross = part_of(encoded, 2 + caches_);
    feeds_.named[kHidden] = encoded[1];
    return Variables{encoded[0]} + part_of(encoded, 2, 2 + caches_);
  }

  Variables from_nothing(std::string_view decoder) {
    feeds_.own = node_.compute({feeds_.tokens}, caches_, [all = caches_of(decoder)](Context& node) {
      for (int i = 0; i < node.output_count(); ++i) node.give(i, empty_cache(node, *all[i]));
    });
    return part_of(decode(decoder, feeds_), 0, 1 + caches_);
  }

  // Takes a decoder's outputs. Returns the next state and caches, and sets the round's scores.
  Variables next_round(const Variables& decoded, int& scores) {
    const Variables chosen = step(choose, kStateSize + 1 + has_beams(node_), {decoded[0]});
    scores = chosen.back();
    const Variables caches = Variables{chosen[kStateSize]} + part_of(decoded, 1, 1 + caches_);
    return part_of(chosen, 0, kStateSize) + step(follow_parents, caches_, caches);
  }

  Feeds feeds_of_round(const Variables& caches) {
    Feeds feeds = feeds_;
    feeds.own = caches;
    // As in ONNX Runtime, an encoder's decoder gets every token unless it declares that it takes
    // one.
    const auto& shape = inputs_of("decoder")[0]->shape;
    const bool takes_all = model_ != kGpt && shape && shape->size() == 2 && shape->back().size != 1;
    feeds.tokens = step([takes_all](Context& node) {
      const Value tokens = pick(node[kTrails], 1, 0);
      node.give(0, takes_all ? tokens : slice(tokens, 1, tokens.dim(1) - 1, 1));
    })[0];
    if (model_ == kGpt) {
      std::ranges::copy(step(advance, 2, part_of(feeds.named, 0, 2)), feeds.named.begin());
    }
    return feeds;
  }

  // Returns the scores and the cross-attention scores of all rounds, where they are wanted.
  Variables write_loop(const Variables& first) {
    for (Variables* feeds : {&feeds_.named, &feeds_.cross}) {
      for (int& feed : *feeds) feed = feed == kAbsent ? feed : step(spread, 1, {feed})[0];
    }
    int scores = kAbsent;
    const Variables carried = node_.variables(kStateSize + caches_, true);
    node_.move(carried, next_round(first, scores));
    set_state(carried);
    Variables history(2, kAbsent);
    const auto record = [&](int i, int value) {
      if (history[i] == kAbsent) {
        history[i] = node_.variables(1, true)[0];
      } else {
        value = node_.compute({history[i], value}, 1, append)[0];
      }
      node_.move({history[i]}, {value});
    };
    if (node_.wants(2)) record(0, scores);
    if (node_.wants(3)) {
      const auto none = [layers = cross_layers_](Context& node) { no_heads(node, layers); };
      record(1, step(none, 1, part_of(feeds_.cross, 0, 1))[0]);
    }
    node_.loop_while([&] { return slots_[kGoesOn]; },
                     [&] {
                       const Variables decoded =
                           decode("decoder", feeds_of_round(part_of(carried, kStateSize)));
                       node_.move(carried, next_round(decoded, scores));
                       if (node_.wants(2)) record(0, scores);
                       if (!node_.wants(3)) return;
                       record(1, step(pick_heads, 1, part_of(decoded, 1 + caches_))[0]);
                     });
    return history;
  }

  Expansion& node_;
  const Model model_;
  Variables slots_ = Variables(kOwn, kAbsent);
  size_t caches_ = 0, cross_layers_ = 0;
  Feeds feeds_;
};

void generate(Expansion& node) { Writer(node).write(); }

Value block_ngrams(Context& node) {
  const Value scores = node.input(1, 2);
  const int64_t n = node.integer("ngram_size");
  require(n > 0, "ngram_size should be positive, but is {}", n);
  if (decide_equal(node.input(0, 2).dim(1), 0)) return scores;
  return select(broadcast(repeats_ngram(node[0], n, scores.dim(1)), scores.shape()), -kInfinity,
                scores);
}

constexpr Operator kRows[] = {
    {"BeamSearch", {5, 12}, generate, 3},        {"GreedySearch", {2, 7}, generate},
    {"NGramRepeatBlock", 2, block_ngrams},       {"Sampling", {2, 9}, generate, 2},
    {"WhisperBeamSearch", {5, 15}, generate, 5},
};

}  // namespace
}  // namespace search

extern const Family kSearch{"Search", "com.microsoft", search::kRows};

}  // namespace sanderling::onnx
