// Tensors in memory that other libraries reach by its address: DLPack.
#include <nanobind/ndarray.h>

#include <algorithm>

#include "bindings.h"

namespace sanderling {
namespace {

using Code = nb::dlpack::dtype_code;
using Array = nb::ndarray<nb::ro>;

struct Element {
  DType type;
  Code code;

  nb::dlpack::dtype dlpack() const {
    return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(type)), 1};
  }
};

constexpr Element kElements[] = {
    {DType::F16, Code::Float},   {DType::F32, Code::Float}, {DType::F64, Code::Float},
    {DType::BF16, Code::Bfloat}, {DType::Bool, Code::Bool}, {DType::I8, Code::Int},
    {DType::I16, Code::Int},     {DType::I32, Code::Int},   {DType::I64, Code::Int},
    {DType::U8, Code::UInt},     {DType::U16, Code::UInt},  {DType::U32, Code::UInt},
    {DType::U64, Code::UInt}};

Tensor from_dlpack(const Array& array) {
  const bool is_on_cuda = array.device_type() == nb::device::cuda::value;
  if (!is_on_cuda && array.device_type() != nb::device::cpu::value) {
    throw Error(ErrorCode::InvalidArgument, "the DLPack tensor is on neither the CPU nor CUDA");
  }
  const auto* element = std::ranges::find(kElements, array.dtype(), &Element::dlpack);
  if (element == std::end(kElements)) {
    throw Error(ErrorCode::InvalidArgument, "the DLPack tensor's element type is not supported");
  }
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0 && array.size() > 0;
       stride *= array.shape_ptr()[axis]) {
    if (array.shape(axis) == 1 || array.stride(axis) == stride) continue;
    throw Error(ErrorCode::InvalidArgument, "the DLPack tensor has gaps: call contiguous() first");
  }
  return Tensor::view_of(element->type, {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                         is_on_cuda ? Device{DeviceKind::Cuda, array.device_id()} : Device(),
                         const_cast<void*>(array.data()), std::make_shared<Array>(array));
}

std::shared_ptr<void> address_of(const Tensor& tensor) {
  const Unlocked released;
  return tensor.address();
}

nb::ndarray<> to_dlpack(const Tensor& tensor) {
  const auto* element = std::ranges::find(kElements, tensor.dtype(), &Element::type);
  if (element == std::end(kElements)) throw nb::buffer_error("DLPack does not have this type");
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  auto* kept = new std::shared_ptr<void>(address_of(tensor));
  const nb::capsule owner(kept,
                          [](void* held) noexcept { delete static_cast<decltype(kept)>(held); });
  return {kept->get(),
          shape.size(),
          shape.data(),
          owner,
          nullptr,
          element->dlpack(),
          nb::device::cuda::value,
          tensor.device().index};
}

}  // namespace

void bind_addresses(nb::module_& m) {
  m.def("from_dlpack", from_dlpack);
  m.def("to_dlpack", to_dlpack);
}

}  // namespace sanderling
