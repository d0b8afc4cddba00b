// Tensors on their way from and to JavaScript.
#pragma once

#include "base/web/value.h"
#include "sanderling/info.h"

namespace sanderling::js {

DType dtype_named(const Value& name);
std::vector<int64_t> shape_of(const Value& dims);

/// A copy of a Uint8Array.
Tensor bytes_of(const Value& array);
/// Copies the elements in, or shares those of the tensor at `address`.
Tensor tensor_of(const Value& packed);
/// Copies the elements out, or gives the address of a tensor that is on a device.
Value pack(const Tensor& tensor, Value keys = {});

// In JavaScript a map is the tensor of its values, with `keys`.
AnyValue tensor_or_map_of(const Value& packed);
/// Nothing for any other sequence, or for an empty optional.
Value pack_tensor_or_map(const AnyValue& value, const ModelInfo& model, const std::string& output);

}  // namespace sanderling::js
