// Each thread writes the positions of its own elements.
#include slabs

void compute(u32, u32, u32 first) {
  $y_type values;
  for (u32 lane = 0; lane < $width; ++lane) values[lane] = first + lane;
  y(first, values);
}
