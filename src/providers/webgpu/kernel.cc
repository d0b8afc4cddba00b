#include "providers/webgpu/kernel.h"

namespace sanderling::webgpu {

View Kernel::view_of(const Operand& operand) const {
  if (operand.constant) {
    return {
        operand.dtype, operand.layout, {.kind = Resource::Weight, .constant = operand.constant}};
  }
  return {operand.dtype,
          operand.layout,
          {Resource::Storage, operand.storage},
          product(region_.storages[operand.storage].type.shape)};
}

int64_t typical(Dim length) {
  if (length.is_constant()) return length.value();
  int64_t bound = 1;
  while (bound < length.value()) bound *= 4;
  decide_less_equal(length, bound);
  if (bound > 1) decide_less_equal(length, bound / 4);
  return bound <= 4 ? bound : bound / 2;
}

View Kernel::scratch(DType type, const Shape& shape) {
  const int index = static_cast<int>(scratch_bytes.size());
  scratch_bytes.push_back(product(shape) * static_cast<int64_t>(size_of(type)));
  return {type, Layout::dense(shape), {Resource::Scratch, index}, product(shape)};
}

}  // namespace sanderling::webgpu
