#include "onnx/ops/host_tensors.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/string_tensors.h"
#include "graph/build.h"
#include "onnx/attributes.h"

namespace sanderling::onnx {
namespace {

// A tensor as [outer, axis, inner], with `inner` in bytes.
struct Layout {
  Layout(const Tensor& tensor, int axis)
      : outer(element_count(std::span(tensor.shape()).first(axis))),
        inner(byte_count(tensor.dtype(), std::span(tensor.shape()).subspan(axis + 1))) {}
  size_t outer, inner;
};

// Strings are pointers into the tensors that they were copied from.
Tensor independent(Tensor tensor) {
  return tensor.dtype() == DType::String ? copy_strings(tensor) : tensor;
}

Scalar scalar_at(const Tensor& tensor, size_t index) {
  return load_scalar(tensor.dtype(), &tensor.bytes()[index * size_of(tensor.dtype())]);
}

std::span<std::byte> raw_bytes(const Tensor& tensor) {
  return {TensorAccess::buffer(tensor)->host, byte_count(tensor.dtype(), tensor.shape())};
}

}  // namespace

const Tensor& as_tensor(const AnyValue& value) {
  require(std::holds_alternative<Tensor>(value), "expected a tensor");
  return std::get<Tensor>(value);
}

std::vector<Tensor>& as_sequence(AnyValue& value) {
  require(std::holds_alternative<std::vector<Tensor>>(value), "expected a sequence");
  return std::get<std::vector<Tensor>>(value);
}

std::vector<int64_t> integers_of(const Tensor& tensor) {
  require(is_integer(tensor.dtype()), "expected integers, but got {}", name_of(tensor.dtype()));
  std::vector<int64_t> integers(tensor.size());
  for (size_t i = 0; i < integers.size(); ++i) integers[i] = scalar_at(tensor, i);
  return integers;
}

std::vector<double> reals_of(const Tensor& tensor) {
  require(tensor.dtype() != DType::String, "expected numbers, but got strings");
  std::vector<double> reals(tensor.size());
  for (size_t i = 0; i < reals.size(); ++i) {
    reals[i] = to_real(cast_scalar(scalar_at(tensor, i), tensor.dtype(), DType::F64));
  }
  return reals;
}

Tensor integer_vector(const std::vector<int64_t>& elements) {
  return Tensor::copy_of(elements, {std::ssize(elements)});
}

Tensor reshaped(const Tensor& tensor, std::vector<int64_t> shape) {
  return TensorAccess::make(tensor.dtype(), std::move(shape), TensorAccess::buffer(tensor));
}

Tensor take(const Tensor& tensor, int axis, std::span<const int64_t> starts, int64_t run) {
  std::vector<int64_t> shape = tensor.shape();
  const size_t length = std::exchange(shape[axis], std::ssize(starts) * run);
  const Tensor result = uninitialized_tensor(tensor.dtype(), shape);
  if (result.size() == 0) return result;
  const Layout layout(tensor, axis);
  const std::byte* from = raw_bytes(tensor).data();
  std::byte* to = raw_bytes(result).data();
  for (size_t outer = 0; outer < layout.outer; ++outer) {
    for (const int64_t start : starts) {
      to = std::copy_n(from + (outer * length + start) * layout.inner, run * layout.inner, to);
    }
  }
  return independent(result);
}

Tensor concatenate(std::span<const Tensor> parts, int64_t axis, bool new_axis) {
  require(!parts.empty(), "the sequence is empty");
  const Tensor& first = parts[0];
  const int along = normalize_axis(axis, static_cast<int>(first.shape().size()) + new_axis);
  std::vector<int64_t> shape = first.shape();
  if (new_axis) shape.insert(shape.begin() + along, 1);
  int64_t total = 0;
  for (const Tensor& part : parts) {
    if (!new_axis && part.shape().size() == shape.size()) shape[along] = part.shape()[along];
    if (part.dtype() != first.dtype() || part.shape() != (new_axis ? first.shape() : shape)) {
      fail(ErrorCode::InvalidArgument, "{}{} cannot be joined to {}{}", name_of(part.dtype()),
           describe(part.shape()), name_of(first.dtype()), describe(first.shape()));
    }
    total += shape[along];
  }
  shape[along] = total;

  const Tensor result = uninitialized_tensor(first.dtype(), shape);
  if (result.size() == 0) return result;
  const size_t rows = Layout(result, along).outer;
  const std::span all = raw_bytes(result);
  const size_t pitch = all.size() / rows;
  std::byte* column = all.data();
  for (const Tensor& part : parts) {
    const std::span bytes = raw_bytes(part);
    const size_t width = bytes.size() / rows;
    for (size_t row = 0; width > 0 && row < rows; ++row) {
      std::copy_n(bytes.data() + row * width, width, column + row * pitch);
    }
    column += width;
  }
  return independent(result);
}

}  // namespace sanderling::onnx
