// What the forms of attention share.
#include running_softmax

fn keys_in(batch: u32) -> i32 {
#if ragged
  return clamp(ends(batch), 0i, int_of($keys));
#else
  return int_of($keys);
#end
}

fn causal_end(batch: u32, query: u32) -> i32 {
  return i32(query) + int_of($causal_offset) + 1i - (int_of($keys) - keys_in(batch));
}

// A query sees the keys from the first of these up to the second.
fn first_key_seen_by(batch: u32, query: u32) -> u32 {
#if local
  return u32(clamp(max(causal_end(batch, query), 0i) - int_of($most_keys), 0i, keys_in(batch)));
#else
  return 0u;
#end
}

fn keys_seen_by(batch: u32, query: u32) -> u32 {
#if causal
  return u32(clamp(causal_end(batch, query), 0i, keys_in(batch)));
#else
  return u32(keys_in(batch));
#end
}

// The score of the extra key that has no value.
fn sink_of(head: u32) -> f32 {
#if has_sinks
  return marked(sinks(head));
#else
  return float_of(HIDDEN);
#end
}

// What to add to a scaled product, whether to leave the product out, and whether to leave out both.
struct Term { added: f32, alone: bool, hidden: bool }

fn term_of(batch: u32, head: u32, query: u32, key: u32) -> Term {
  // Without a branch, a thread's loads are all in flight at once.
  let hidden = key < first_key_seen_by(batch, query) || key >= keys_seen_by(batch, query);
  let place = select(key, 0u, hidden);
  var term = Term(0.0, false, hidden);
#if biased
  term.added = bias(batch, head, query, place);
#end
#if masked
  term.alone = mask(batch, head, query, place) == 0u;
#end
  return term;
}

fn score_of(product: f32, term: Term) -> f32 {
#if capped
  let scaled = $softcap * tanh_f32($scale * product / $softcap);
#else
  let scaled = $scale * product;
#end
  let score = select(scaled + term.added, term.added, term.alone);
  return select(marked(score), float_of(HIDDEN), term.hidden);
}
