// What the forms of attention share. A peak is the largest score so far, kept finite.
#include attention_total

static constexpr f32 kLowest = -0x1.fffffep127f;
static constexpr u32 kKeyQuads = $key_quads, kValueQuads = $value_quads;

i32 keys_in(u32 batch) {
#if ragged
  return Max(Min<i32>(ends(batch), $keys), 0);
#else
  return $keys;
#end
}

i32 causal_end(u32 batch, u32 query) { return query + $causal_offset + 1 - ($keys - keys_in(batch)); }

// A query sees the keys from the first of these up to the second.
u32 first_key_seen_by(u32 batch, u32 query) {
  return $local ? Max<i64>(Min<i64>(i64(causal_end(batch, query)) - $most_keys, keys_in(batch)), 0) : 0;
}

u32 keys_seen_by(u32 batch, u32 query) {
  return $causal ? Max(Min(causal_end(batch, query), keys_in(batch)), 0) : keys_in(batch);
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
  const bool is_unseen = key < first_key_seen_by(batch, query) || key >= keys_seen_by(batch, query);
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
