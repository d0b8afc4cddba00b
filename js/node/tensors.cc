#include "js/node/tensors.h"

#include "sanderling/error.h"

namespace sanderling::js {
namespace {

DType dtype_named(const std::string& name) {
  for (int number = 1; number <= static_cast<int>(DType::F6E3M2); ++number) {
    if (name == name_of(static_cast<DType>(number))) return static_cast<DType>(number);
  }
  throw Error(ErrorCode::InvalidArgument, "there is no element type '" + name + "'");
}

Tensor unpack_tensor(const Value& packed) {
  std::vector<int64_t> shape;
  for (const Value& length : packed["dims"].items()) shape.push_back(length.integer());
  const Value data = packed["data"];
  if (!data.is_array()) {
    return Tensor::copy_of(dtype_named(packed["type"].string()), std::move(shape), data.bytes());
  }
  std::vector<std::string> strings;
  for (const Value& each : data.items()) strings.push_back(each.string());
  return {std::move(strings), std::move(shape)};
}

Value pack_tensor(const Tensor& tensor, const Value& keys = {}) {
  const bool is_text = tensor.dtype() == DType::String;
  return Value::record(
      {{"type", name_of(tensor.dtype())},
       {"dims", Value::array(tensor.shape())},
       {"data", is_text ? Value::array(tensor.strings()) : Value::copy_of(tensor.bytes())},
       {"keys", keys}});
}

}  // namespace

AnyValue unpack(const Value& packed) {
  const Value keys = packed["keys"];
  if (!keys.exists()) return unpack_tensor(packed);
  return std::vector{unpack_tensor(keys), unpack_tensor(packed)};
}

Value pack(const AnyValue& value, bool is_map) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return pack_tensor(*tensor);
  const auto* parts = std::get_if<std::vector<Tensor>>(&value);
  if (!is_map || !parts || parts->size() != 2) return {};
  return pack_tensor((*parts)[1], pack_tensor((*parts)[0]));
}

}  // namespace sanderling::js
