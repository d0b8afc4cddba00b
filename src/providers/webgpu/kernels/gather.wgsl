// Each thread copies an element or a quad of the result, from the position that its index names.
#include slabs

fn compute(outer: u32, position: u32, inner: u32) {
  y(outer, position, inner, x(outer, checked_index(position), inner));
}
