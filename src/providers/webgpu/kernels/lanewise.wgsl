// `combine` on the values that a thread of slabs.wgsl holds: single elements, or quads.
fn combine_lanes(a: $x_type, b: $x_type) -> $x_type {
#if quads
  return $x_type(combine(a[0], b[0]), combine(a[1], b[1]), combine(a[2], b[2]), combine(a[3], b[3]));
#else
  return combine(a, b);
#end
}

fn nothing_in_lanes() -> $x_type {
#if quads
  return $x_type(nothing(), nothing(), nothing(), nothing());
#else
  return nothing();
#end
}
