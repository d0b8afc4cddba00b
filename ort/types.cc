#include "ort/types.h"

#include <algorithm>

#include "ort/tables.h"

namespace sanderling::ort {
namespace {

/// ONNX Runtime numbers the other types as ONNX does.
constexpr std::pair<ElementType, DType> kRenumbered[] = {
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2, DType::U2},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2, DType::I2},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E8M0, DType::F8E8M0},
};

using Shape = OrtTensorTypeAndShapeInfo;

template <class Form>
const Form* as(const OrtTypeInfo& type) {
  return std::get_if<Form>(&type.form);
}

void add_shapes(OrtApi& api) {
  api.CreateTensorTypeAndShapeInfo = Guarded([](Shape*& out) { out = new Shape; });
  api.ReleaseTensorTypeAndShapeInfo = kDelete;
  api.SetTensorElementType = Guarded([](Shape& shape, ElementType type) { shape.type = type; });
  api.SetDimensions = Guarded([](Shape& shape, const int64_t* first, size_t rank) {
    const std::span lengths = given(first, rank);
    require(std::ranges::none_of(lengths, [](int64_t length) { return length < -1; }),
            "a length is -1 or more");
    shape = {shape.type, {lengths.begin(), lengths.end()}, shape.names, true};
    shape.names.resize(rank);
  });
  api.SetSymbolicDimensions = Guarded([](Shape& shape, const char** names, size_t rank) {
    shape.names.clear();
    for (const char* name : given(names, rank)) shape.names.emplace_back(given(name));
    shape.lengths.resize(std::max(rank, shape.lengths.size()), -1);
    shape.names.resize(shape.lengths.size());
    shape.has_shape = true;
  });
  api.GetTensorElementType =
      Guarded([](const Shape& shape, ElementType& out) { out = shape.type; });
  api.TensorTypeAndShape_HasShape = [](const Shape* shape) noexcept { return shape->has_shape; };
  api.GetDimensionsCount =
      Guarded([](const Shape& shape, size_t& out) { out = shape.lengths.size(); });
  api.GetDimensions = Guarded([](const Shape& shape, int64_t* out, size_t room) {
    std::copy_n(shape.lengths.begin(), std::min(room, shape.lengths.size()),
                given(out, room).data());
  });
  api.GetSymbolicDimensions = Guarded([](const Shape& shape, const char** out, size_t room) {
    for (size_t i = 0; i < std::min(room, shape.lengths.size()); ++i) {
      given(out)[i] = i < shape.names.size() ? shape.names[i].c_str() : "";
    }
  });
  api.GetTensorShapeElementCount = Guarded([](const Shape& shape, size_t& out) {
    out = 1;
    for (const int64_t length : shape.lengths) out *= static_cast<size_t>(length);
    if (std::ranges::count(shape.lengths, -1)) out = SIZE_MAX;
  });
}

}  // namespace

DType dtype_for(ElementType type) {
  for (const auto& [theirs, ours] : kRenumbered) {
    if (type == theirs) return ours;
  }
  const bool is_complex = type == ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX64 ||
                          type == ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128;
  if (type < 1 || type > ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1 || is_complex) {
    fail(ORT_NOT_IMPLEMENTED, "tensors of element type {} are not supported", int{type});
  }
  return static_cast<DType>(type);
}

ElementType element_type_for(DType type) {
  for (const auto& [theirs, ours] : kRenumbered) {
    if (type == ours) return theirs;
  }
  if (type > DType::F4E2M1) fail(ORT_NOT_IMPLEMENTED, "this API has no type {}", name_of(type));
  return static_cast<ElementType>(type);
}

OrtTypeInfo type_of(const ValueInfo& value) {
  Shape shape{element_type_for(value.dtype)};
  if (value.shape || value.is_map()) shape.has_shape = true;
  for (const Axis& axis : value.shape.value_or(std::vector<Axis>())) {
    shape.lengths.push_back(axis.size.value_or(-1));
    shape.names.push_back(axis.name);
  }
  OrtTypeInfo type{shape};
  const auto inner = [&] { return std::make_shared<OrtTypeInfo>(type); };
  if (value.is_map()) type = {OrtMapTypeInfo{element_type_for(value.key_dtype), inner()}};
  if (value.sequence) type = {OrtSequenceTypeInfo{inner()}};
  if (value.optional) type = {OrtOptionalTypeInfo{inner()}};
  return type;
}

void add_types(OrtApi& api) {
  using Type = const OrtTypeInfo&;
  add_shapes(api);
  api.ReleaseTypeInfo = kDelete;
  api.ReleaseMapTypeInfo = kDelete;
  api.ReleaseSequenceTypeInfo = kDelete;
  api.GetOnnxTypeFromTypeInfo = Guarded([](Type type, ONNXType& out) {
    constexpr ONNXType kForms[] = {ONNX_TYPE_TENSOR, ONNX_TYPE_SEQUENCE, ONNX_TYPE_MAP,
                                   ONNX_TYPE_OPTIONAL};
    out = kForms[type.form.index()];
  });
  api.GetDenotationFromTypeInfo = Guarded([](Type, const char*& out, size_t& length) {
    out = "";
    length = 0;
  });
  api.CastTypeInfoToTensorInfo =
      Guarded([](Type type, const Shape*& out) { out = as<Shape>(type); });
  api.CastTypeInfoToMapTypeInfo =
      Guarded([](Type type, const OrtMapTypeInfo*& out) { out = as<OrtMapTypeInfo>(type); });
  api.CastTypeInfoToSequenceTypeInfo = Guarded(
      [](Type type, const OrtSequenceTypeInfo*& out) { out = as<OrtSequenceTypeInfo>(type); });
  api.CastTypeInfoToOptionalTypeInfo = Guarded(
      [](Type type, const OrtOptionalTypeInfo*& out) { out = as<OrtOptionalTypeInfo>(type); });
  api.GetMapKeyType = Guarded([](const OrtMapTypeInfo& map, ElementType& out) { out = map.key; });
  api.GetMapValueType = Guarded(
      [](const OrtMapTypeInfo& map, OrtTypeInfo*& out) { out = new OrtTypeInfo(*map.value); });
  api.GetSequenceElementType = Guarded([](const OrtSequenceTypeInfo& sequence, OrtTypeInfo*& out) {
    out = new OrtTypeInfo(*sequence.element);
  });
  api.GetOptionalContainedTypeInfo =
      Guarded([](const OrtOptionalTypeInfo& optional, OrtTypeInfo*& out) {
        out = new OrtTypeInfo(*optional.contained);
      });
}

}  // namespace sanderling::ort
