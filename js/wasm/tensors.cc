#include "tensors.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/scalar.h"
#include "base/web/foreign.h"
#include "exports.h"

namespace sanderling::js {

DType dtype_named(const Value& name) {
  const std::string& wanted = name.word();
  for (int number = 1; number <= UINT8_MAX; ++number) {
    const auto type = static_cast<DType>(number);
    if (is_known(type) && wanted == name_of(type)) return type;
  }
  fail(ErrorCode::InvalidArgument, "'{}' is not an element type", wanted);
}

std::vector<int64_t> shape_of(const Value& dims) {
  std::vector<int64_t> shape;
  for (const Value& length : dims.items()) shape.push_back(length.integer());
  return shape;
}

Tensor bytes_of(const Value& array) {
  Tensor bytes = uninitialized_tensor(DType::U8, {array["length"].integer()});
  array.copy_to(bytes.bytes());
  return bytes;
}

Tensor tensor_of(const Value& packed) {
  const DType type = dtype_named(packed["type"]);
  std::vector<int64_t> shape = shape_of(packed["dims"]);
  if (const Value address = packed["address"]; address.exists()) {
    const std::shared_ptr<Buffer>& buffer = TensorAccess::buffer(object_at<Tensor>(address));
    if (byte_count(type, shape) > buffer->size) {
      fail(ErrorCode::InvalidArgument, "a GPU tensor of {} bytes cannot have the dims {}",
           buffer->size, describe(shape));
    }
    return TensorAccess::make(type, std::move(shape), buffer);
  }
  if (type == DType::String) {
    std::vector<std::string> strings;
    for (const Value& element : packed["data"].items()) strings.push_back(element.string());
    return {std::move(strings), std::move(shape)};
  }
  Tensor tensor = uninitialized_tensor(type, std::move(shape));
  packed["data"].copy_to(tensor.bytes());
  TensorAccess::buffer(tensor)->is_callers_array = true;
  return tensor;
}

Value pack(const Tensor& tensor, Value keys) {
  Value address, data;
  if (TensorAccess::buffer(tensor)->memory) {
    address = address_of(std::make_unique<Tensor>(tensor));
  } else if (TensorAccess::buffer(tensor)->is_foreign) {
    data = array_of(*TensorAccess::buffer(tensor));
  } else if (tensor.dtype() == DType::String) {
    data = Value::array(tensor.strings());
  } else {
    data = Value::view(tensor.bytes()).call("slice");
  }
  return Value::record({{"type", Value::literal(name_of(tensor.dtype()))},
                        {"dims", Value::array(tensor.shape())},
                        {"address", address},
                        {"data", data},
                        {"keys", std::move(keys)}});
}

AnyValue tensor_or_map_of(const Value& packed) {
  const Value keys = packed["keys"];
  if (!keys.exists()) return tensor_of(packed);
  return std::vector{tensor_of(keys), tensor_of(packed)};
}

Value pack_tensor_or_map(const AnyValue& value, const ModelInfo& model, const std::string& output) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return pack(*tensor);
  const auto* parts = std::get_if<std::vector<Tensor>>(&value);
  const auto declared = std::ranges::find(model.outputs, output, &ValueInfo::name);
  if (declared == model.outputs.end() || !declared->is_map()) return {};
  if (!parts || parts->size() != 2) return {};
  return pack((*parts)[1], pack((*parts)[0]));
}

SANDERLING_EXPORT(deleteTensor, const Value& address) {
  delete &object_at<Tensor>(address);
  co_return Value();
}

}  // namespace sanderling::js
