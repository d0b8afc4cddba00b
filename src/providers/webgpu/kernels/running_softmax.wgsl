// A softmax that meets its scores a few at a time. It needs no infinity: a hidden key's score is a
// mark, so near to zero that a real score with those bits can be taken for zero.
const LOWEST = -0x1.fffffep127f;
const HIDDEN = 0x80800001u;

// A model hides a key by minus infinity.
fn marked(score: f32) -> f32 {
  let bits = bitcast<u32>(score);
  return float_of(select(select(bits, 0u, bits == HIDDEN), HIDDEN, bits == 0xff800000u));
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

// The total of a blind query is zero.
fn normalized(sum: vec4f, total: f32) -> vec4f {
  let blind = bitcast<u32>(total) == 0u;
  let zeroed = (blind && $zeros_if_blind == 1) || (is_nan(total) && $zeros_if_nan == 1);
  return select(sum / nan_unless(!blind, total), vec4f(), zeroed);
}
