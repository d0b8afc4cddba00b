#include "training/course.h"

#include "base/buffer.h"

namespace sanderling::training {

Tensor converted(const Tensor& floats, DType type) {
  const std::span<const std::byte> from = floats.bytes();
  if (floats.dtype() == type) return Tensor::copy_of(type, floats.shape(), from);
  Tensor copy = uninitialized_tensor(type, floats.shape());
  const std::span<std::byte> to = copy.bytes();
  for (size_t i = 0; i < to.size() / size_of(type); ++i) {
    const Scalar element = load_scalar(floats.dtype(), &from[i * size_of(floats.dtype())]);
    store_scalar(type, element, &to[i * size_of(type)]);
  }
  return copy;
}

Tensor fitted(const Parameter& saved, DType type, const std::vector<int64_t>& shape) {
  const Tensor& value = saved.value;
  const bool floats = is_float(type) && is_float(value.dtype());
  if (value.shape() != shape || (!floats && (value.dtype() != type || saved.trainable))) {
    fail(ErrorCode::InvalidArgument,
         "the checkpoint does not fit the model: it has '{}' as {}{}{}, and the model as {}{}",
         saved.name, saved.trainable ? "trainable " : "", name_of(value.dtype()),
         describe(value.shape()), name_of(type), describe(shape));
  }
  return floats && value.dtype() != DType::F32 ? converted(value, DType::F32) : value;
}

}  // namespace sanderling::training
