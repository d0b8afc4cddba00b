// Each thread writes the positions of its own elements.
#include slabs

fn compute(outer: u32, position: u32, first: u32) {
#if quads
  y(first, i32(first) + vec4i(0, 1, 2, 3));
#else
  y(first, i32(first));
#end
}
