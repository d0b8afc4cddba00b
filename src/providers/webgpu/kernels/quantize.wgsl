// A thread takes quads that are a whole dispatch apart.
const APART = 4u * $threads;

#if applies
#include range

// A NaN gives zero, as it does in a Cast.
fn level_of(value: f32, scale: f32, zero: f32) -> u32 {
  let level = round(div_f32(value, scale)) + zero;
  return select(u32(clamp(level, 0.0, 255.0)), 0u, is_nan(level));
}

fn run(group: u32, thread: u32) {
  var first = group * APART + 4u * thread;
  var quad = vec4f();
  if (first < $count) { quad = x(first); }
  for (var i = thread; i < $range_count; i += $threads) { noted = max(noted, $ranges[i]); }
  let sizes = range_in_group(thread) ^ vec2u(SIGN);
  let below = float_of(sizes.x);
  let scale = select(div_f32(float_of(sizes.y) + below, 255.0), 1.0, (sizes.x | sizes.y) == 0u);
  let zero = level_of(below, scale, 0.0);
  if (first == 0u) {
    write_scale(0u, scale);
    write_zero(0u, zero);
  }
  while (first < $count) {
    var levels = vec4u();
  #for lane in 4
    levels[$lane] = level_of(quad[$lane], scale, f32(zero));
  #end
    y(first, levels);
    first += $groups * APART;
    if (first < $count) { quad = x(first); }
  }
}
#else
fn run(group: u32, thread: u32) {
  for (var first = group * APART + 4u * thread; first < $count; first += $groups * APART) { note(x(first)); }
}
#end
