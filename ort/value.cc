#include "ort/value.h"

#include <algorithm>

namespace sanderling::ort {
namespace {

/// Elements to a byte.
size_t packing_of(DType type) {
  if (type == DType::U4 || type == DType::I4 || type == DType::F4E2M1) return 2;
  return type == DType::U2 || type == DType::I2 ? 4 : 1;
}

Tensor packed(const Tensor& tensor) {
  const size_t packing = packing_of(tensor.dtype()), bits = 8 / packing;
  const Tensor source = tensor.to({});
  Tensor result(DType::U8, {static_cast<int64_t>(stored_bytes(tensor.dtype(), tensor.shape()))});
  const std::span from = source.bytes(), to = result.bytes();
  for (size_t i = 0; i < from.size(); ++i) {
    to[i / packing] |= (from[i] & std::byte((1 << bits) - 1)) << (i % packing * bits);
  }
  return result;
}

Tensor unpacked(const OrtValue& value) {
  const size_t packing = packing_of(value->type), bits = 8 / packing;
  const Tensor source = value->elements->tensor().to({});
  Tensor result(value->type, value->shape);
  const std::span from = source.bytes(), to = result.bytes();
  for (size_t i = 0; i < to.size(); ++i) {
    to[i] = from[i / packing] >> (i % packing * bits) & std::byte((1 << bits) - 1);
  }
  return result;
}

OrtValue container_of(ONNXType form, DType type, std::vector<OrtValue> parts) {
  OrtValue value;
  *value.contents = {.form = form, .type = type, .parts = std::move(parts)};
  return value;
}

/// Maps that share their keys, from the values [n, k].
std::vector<OrtValue> maps_of(const Tensor& keys, const Tensor& rows) {
  const OrtValue shared_keys = value_of(keys);
  const auto all = std::make_shared<Tensor>(rows.to({}));
  const size_t row_bytes = keys.size() * size_of(rows.dtype());
  std::vector<OrtValue> maps;
  for (int64_t i = 0; i < rows.shape()[0]; ++i) {
    const std::span bytes = all->bytes().subspan(i * row_bytes, row_bytes);
    const OrtValue row = value_of(Tensor::view_of(rows.dtype(), keys.shape(), bytes, all));
    maps.push_back(container_of(ONNX_TYPE_MAP, rows.dtype(), {shared_keys, row}));
  }
  return maps;
}

}  // namespace

const OrtValue& checked_tensor(const OrtValue& value) {
  require(value->form == ONNX_TYPE_TENSOR && value->is_present, "the value holds no tensor");
  return value;
}

size_t element_count(std::span<const int64_t> shape) {
  constexpr int64_t kMost = int64_t{1} << 40;
  int64_t count = std::ranges::count(shape, 0) ? 0 : 1;
  for (const int64_t length : shape) {
    require(length >= 0, "a tensor cannot have the length {}", length);
    require(count == 0 || length <= kMost / count, "a tensor has at most {} elements", kMost);
    count *= length;
  }
  return static_cast<size_t>(count);
}

size_t stored_bytes(DType type, std::span<const int64_t> shape) {
  require(type != DType::String, "strings have no place in memory that the caller can use");
  return (element_count(shape) * size_of(type) + packing_of(type) - 1) / packing_of(type);
}

void* address_of(const OrtValue& tensor) {
  // What ONNX Runtime gives too, and clients that share its standard library use.
  if (checked_tensor(tensor)->type == DType::String) return tensor->strings.data();
  return tensor->address ? tensor->address : tensor->elements->address();
}

OrtValue value_at(const OrtMemoryInfo& place, void* address, DType type, std::vector<int64_t> shape,
                  std::shared_ptr<void> owner) {
  const auto bytes = static_cast<int64_t>(stored_bytes(type, shape));
  const bool is_packed = packing_of(type) > 1;
  const DType held_type = is_packed ? DType::U8 : type;
  std::vector<int64_t> held_shape = is_packed ? std::vector{bytes} : shape;
  OrtValue value;
  *value.contents = {.type = type, .shape = std::move(shape), .place = place, .address = address};
  if (bytes == 0) {
    value->elements = Tensor(held_type, std::move(held_shape));
  } else if (place.device().kind == DeviceKind::WebGpu) {
    value->elements = SharedValue::at(held_type, std::move(held_shape), place.device(), address);
  } else {
    value->elements =
        Tensor::view_of(held_type, std::move(held_shape), place.device(), address, owner);
  }
  value->owner = std::move(owner);
  return value;
}

OrtValue allocate_value(OrtAllocator& allocator, DType type, std::vector<int64_t> shape) {
  if (type == DType::String) {
    OrtValue value;
    *value.contents = {.type = type, .shape = shape};
    value->strings.resize(element_count(shape));
    return value;
  }
  const std::shared_ptr<void> memory(allocate(allocator, stored_bytes(type, shape)),
                                     [&allocator](void* address) {
                                       if (address) allocator.Free(&allocator, address);
                                     });
  return value_at(*allocator.Info(&allocator), memory.get(), type, std::move(shape), memory);
}

OrtValue copy_of(const OrtValue& value, OrtAllocator& allocator) {
  if (value->form == ONNX_TYPE_TENSOR) {
    OrtValue copy = allocate_value(allocator, checked_tensor(value)->type, value->shape);
    assign(copy, value);
    return copy;
  }
  std::vector<OrtValue> parts;
  for (const OrtValue& part : value->parts) parts.push_back(copy_of(part, allocator));
  return container_of(value->form, value->type, std::move(parts));
}

bool is_plain_tensor(const OrtValue& value) {
  return value->elements && packing_of(value->type) == 1;
}

Tensor tensor_of(const OrtValue& value) {
  if (is_plain_tensor(checked_tensor(value))) return value->elements->tensor();
  return value->type == DType::String ? Tensor(value->strings, value->shape) : unpacked(value);
}

AnyValue native_of(const OrtValue& value) {
  if (!value->is_present) return {};
  if (value->form == ONNX_TYPE_TENSOR) return tensor_of(value);
  std::vector<Tensor> tensors;
  for (const OrtValue& part : value->parts) tensors.push_back(tensor_of(part));
  return tensors;
}

OrtValue value_of(Tensor tensor) {
  OrtValue value;
  value->type = tensor.dtype();
  value->shape = tensor.shape();
  if (tensor.dtype() == DType::String) {
    value->strings = tensor.strings();
  } else if (packing_of(tensor.dtype()) > 1) {
    value->elements = packed(tensor);
  } else {
    value->place = OrtMemoryInfo::of(tensor.device());
    value->elements = std::move(tensor);
  }
  return value;
}

OrtValue value_of(AnyValue native, const ValueInfo& declared) {
  if (auto* tensor = std::get_if<Tensor>(&native)) return value_of(std::move(*tensor));
  const auto* tensors = std::get_if<std::vector<Tensor>>(&native);
  if (!tensors) {
    OrtValue none =
        container_of(declared.sequence ? ONNX_TYPE_SEQUENCE : ONNX_TYPE_TENSOR, declared.dtype, {});
    none->is_present = false;
    return none;
  }
  if (declared.is_map() && declared.sequence) {
    require(tensors->size() == 2 && (*tensors)[1].shape().size() == 2 &&
                (*tensors)[0].shape() == std::vector{(*tensors)[1].shape()[1]} &&
                (*tensors)[1].dtype() != DType::String,
            "the output '{}' is not the sequence of maps that the model declares", declared.name);
    return container_of(ONNX_TYPE_SEQUENCE, declared.dtype, maps_of((*tensors)[0], (*tensors)[1]));
  }
  std::vector<OrtValue> parts;
  for (const Tensor& tensor : *tensors) parts.push_back(value_of(tensor));
  const bool is_map = declared.is_map() && parts.size() == 2;
  const DType type = parts.empty() ? declared.dtype : parts.back()->type;
  return container_of(is_map ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE, type, std::move(parts));
}

void assign(const OrtValue& to, const OrtValue& from) {
  if (to->form != ONNX_TYPE_TENSOR || !to->is_present) {
    *to.contents = *from.contents;
    return;
  }
  require(checked_tensor(from)->type == to->type && from->shape == to->shape,
          "a tensor can take only the elements of one with its own type and shape");
  if (to->elements) return to->elements->assign(from->elements->tensor());
  to->strings = from->strings;
}

}  // namespace sanderling::ort
