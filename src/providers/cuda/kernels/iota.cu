#include slabs

void compute(u32, u32 position, u32) { y(position, position); }
