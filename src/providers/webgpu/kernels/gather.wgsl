#include checked_index
#include slabs

fn compute(outer: u32, position: u32, inner: u32) {
  y(outer, position, inner, x(outer, checked_index(position), inner));
}
