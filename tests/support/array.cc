#include "support/array.h"

#include "base/buffer.h"

namespace sanderling::test {

void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.size(), 0);
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

Index with(Index index, int axis, int64_t entry) {
  index[axis] = entry;
  return index;
}

Index join(Index front, const Index& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Index part(const Index& index, size_t begin, size_t end) {
  return {index.data() + begin, index.data() + end};
}

Array::Array(DType type, Index shape)
    : dtype(type), shape(std::move(shape)), elements(element_count(this->shape)) {}

Array::Array(const Tensor& tensor) : Array(tensor.dtype(), tensor.shape()) {
  const std::byte* bytes = tensor.bytes().data();
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = load_scalar(dtype, bytes + i * size_of(dtype));
  }
}

Tensor Array::tensor() const {
  Tensor result(dtype, shape);
  std::byte* bytes = result.bytes().data();
  for (size_t i = 0; i < elements.size(); ++i) {
    store_scalar(dtype, elements[i], bytes + i * size_of(dtype));
  }
  return result;
}

size_t Array::offset(const Index& index) const {
  bool inside = index.size() == shape.size();
  int64_t offset = 0;
  for (size_t axis = 0; inside && axis < shape.size(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape[axis];
    offset = offset * shape[axis] + index[axis];
  }
  if (!inside) {
    fail(ErrorCode::InvalidArgument, "{} is outside {}", describe(index), describe(shape));
  }
  return offset;
}

}  // namespace sanderling::test
