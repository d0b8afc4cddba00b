#pragma once

#include <memory>
#include <variant>

#include "ort/slots.h"
#include "sanderling/info.h"

struct OrtTensorTypeAndShapeInfo {
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  /// An open length is -1, and may have a name.
  std::vector<int64_t> lengths;
  std::vector<std::string> names;
  bool has_shape = false;
};

struct OrtMapTypeInfo {
  ONNXTensorElementDataType key;
  std::shared_ptr<const OrtTypeInfo> value;
};

struct OrtSequenceTypeInfo {
  std::shared_ptr<const OrtTypeInfo> element;
};

struct OrtOptionalTypeInfo {
  std::shared_ptr<const OrtTypeInfo> contained;
};

struct OrtTypeInfo {
  std::variant<OrtTensorTypeAndShapeInfo, OrtSequenceTypeInfo, OrtMapTypeInfo, OrtOptionalTypeInfo>
      form;
};

namespace sanderling::ort {

using ElementType = ONNXTensorElementDataType;

/// Both throw for a type that the other side lacks.
DType dtype_for(ElementType type);
ElementType element_type_for(DType type);

OrtTypeInfo type_of(const ValueInfo& value);

}  // namespace sanderling::ort
