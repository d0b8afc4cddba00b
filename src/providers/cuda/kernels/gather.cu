// Each thread copies an element or a quad of the result, from the position that its index names.
#include slabs

void compute(u32 outer, u32 position, u32 inner) {
  const u32 source = checked_index(position);
  y(outer, position, inner, source == kNowhere ? $x_type() : x(outer, source, inner));
}
