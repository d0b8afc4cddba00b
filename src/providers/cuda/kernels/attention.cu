// What the forms of attention share. A peak is the largest score so far, kept finite.
#include attention_total

static constexpr f32 kLowest = -0x1.fffffep127f;
static constexpr u32 kKeyQuads = $key_quads, kValueQuads = $value_quads;

// A query sees the keys from the first of these up to the second.
u32 first_key_seen_by(u32 query) {
  const i64 first = i64(query) + i32($causal_offset) + 1 - $most_keys;
  return $local ? Max<i64>(Min<i64>(first, $keys), 0) : 0;
}

u32 keys_seen_by(u32 query) {
  return $causal ? Max(Min<i32>(query + $causal_offset + 1, $keys), 0) : $keys;
}

// The score of the extra key that has no value.
f32 sink_of(u32 head) {
#if has_sinks
  return sinks(head);
#else
  return -infinity();
#end
}

// What to add to a scaled product, and whether to leave the product out.
struct Term {
  f32 added;
  bool alone;
};

// With no branch before them, the loads for several keys are in flight together.
Term term_of(u32 batch, u32 head, u32 query, u32 key) {
  const bool is_unseen = key < first_key_seen_by(query) || key >= keys_seen_by(query);
  const u32 nearest = Min(key, $keys - 1);
  Term term = {0, is_unseen};
#if biased
  term.added = bias(batch, head, query, nearest);
#end
#if masked
  term.alone |= !mask(batch, head, query, nearest);
#end
  if (is_unseen) term.added = -infinity();
  return term;
}

f32 score_of(f32 product, Term term) {
  const f32 scaled = $capped ? $softcap * tanhf($scale * product / $softcap) : $scale * product;
  return term.alone ? term.added : scaled + term.added;
}
