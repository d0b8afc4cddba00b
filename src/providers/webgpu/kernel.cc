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

View Kernel::scratch(DType type, const Shape& shape) {
  const int index = static_cast<int>(scratch_bytes.size());
  scratch_bytes.push_back(product(shape) * static_cast<int64_t>(size_of(type)));
  return {type, Layout::dense(shape), {Resource::Scratch, index}, product(shape)};
}

}  // namespace sanderling::webgpu
