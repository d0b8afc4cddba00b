#include slabs

void compute(u32 outer, u32 position, u32 inner) {
  const u32 source = checked_index(position);
  y(outer, position, inner, source == kNowhere ? Lanes<$x_type, $width>() : x(outer, source, inner));
}
