// What both forms of attention share. A hidden key's score is minus infinity, which only ever
// meets tests of its bits.
const LOWEST = -0x1.fffffep127f;
const HIDDEN = 0xff800000u;

// How many of the first keys a query sees.
fn keys_seen_by(query: u32) -> u32 {
#if causal
  return u32(clamp(i32(query) + int_of($causal_offset) + 1i, 0i, int_of($keys)));
#else
  return $keys;
#end
}

// What to add to a scaled product.
fn bias_of(batch: u32, head: u32, query: u32, key: u32) -> f32 {
  if (key >= keys_seen_by(query)) { return float_of(HIDDEN); }
#if biased
  return bias(batch, head, query, key);
#else
  return 0.0;
#end
}

fn score_of(product: f32, added: f32) -> f32 {
  return select($scale * product + added, added, bitcast<u32>(added) == HIDDEN);
}

fn raise_peak(peak: f32, score: f32) -> f32 {
  return select(max(peak, score), peak, bitcast<u32>(score) == HIDDEN);
}

fn weight_of(score: f32, peak: f32) -> f32 {
  return select(exp(score - peak), 0.0, bitcast<u32>(score) == HIDDEN);
}

// What to multiply sums by when their peak has risen.
fn fading(old_peak: f32, peak: f32) -> f32 {
  return exp(2.0 * max(0.5 * old_peak - 0.5 * peak, -100.0));
}

fn normalized(sum: vec4f, total: f32) -> vec4f {
  return select(sum / total, vec4f(), bitcast<u32>(total) == 0u);
}
