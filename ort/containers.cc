// The slots for values of any form, and for sequences and maps, which copy what goes in or out.
#include <algorithm>

#include "ort/tables.h"
#include "ort/value.h"

namespace sanderling::ort {
namespace {

using Value = const OrtValue&;

OrtValue sequence_of(std::span<const OrtValue* const> elements) {
  OrtValue sequence;
  sequence->form = ONNX_TYPE_SEQUENCE;
  Value first = *given(elements.front());
  sequence->type = first->type;
  for (const OrtValue* each : elements) {
    Value element = *given(each);
    if (element->form != first->form || element->type != first->type ||
        element->form == ONNX_TYPE_SEQUENCE) {
      fail(ORT_FAIL, "a sequence holds tensors or maps, all of one type");
    }
    sequence->parts.push_back(copy_of(element, allocator_of({})));
  }
  return sequence;
}

/// The places of the keys in ascending order. Of equal ones, the first counts.
template <class Key>
std::vector<size_t> order_of(std::span<const Key> keys) {
  std::map<Key, size_t> places;
  for (size_t i = 0; i < keys.size(); ++i) places.emplace(keys[i], i);
  std::vector<size_t> order;
  for (const auto& [key, place] : places) order.push_back(place);
  return order;
}

OrtValue take(Value from, std::span<const size_t> order) {
  OrtValue to = allocate_value(allocator_of({}), from->type, {std::ssize(order)});
  if (from->type == DType::String) {
    for (size_t i = 0; i < order.size(); ++i) to->strings[i] = from->strings[order[i]];
    return to;
  }
  const size_t width = size_of(from->type);
  const std::span source = tensor_of(from).bytes(), target = tensor_of(to).bytes();
  for (size_t i = 0; i < order.size(); ++i) {
    std::copy_n(&source[order[i] * width], width, &target[i * width]);
  }
  return to;
}

OrtValue map_of(Value keys, Value values) {
  const bool by_strings = checked_tensor(keys)->type == DType::String;
  if ((!by_strings && keys->type != DType::I64) ||
      (!is_plain_tensor(checked_tensor(values)) && values->type != DType::String) ||
      element_count(keys->shape) != element_count(values->shape)) {
    fail(ORT_FAIL, "a map has int64 or string keys, and as many values");
  }
  const std::vector<size_t> order = by_strings
                                        ? order_of<std::string>(keys->strings)
                                        : order_of(tensor_of(keys).elements<const int64_t>());
  OrtValue map;
  *map.contents = {.form = ONNX_TYPE_MAP,
                   .type = values->type,
                   .parts = {take(keys, order), take(values, order)}};
  return map;
}

OrtTypeInfo type_of_value(Value value) {
  const bool is_sequence = value->form == ONNX_TYPE_SEQUENCE;
  Value element = is_sequence && !value->parts.empty() ? value->parts[0] : value;
  if (value->form == ONNX_TYPE_TENSOR) {
    return {OrtTensorTypeAndShapeInfo{element_type_for(value->type), value->shape, {}, true}};
  }
  const DType key = element->form == ONNX_TYPE_MAP ? element->parts[0]->type : DType::Undefined;
  return type_of({.dtype = value->type, .sequence = is_sequence, .key_dtype = key});
}

const std::vector<OrtValue>& parts_of(Value value) {
  if (value->form == ONNX_TYPE_TENSOR) fail(ORT_FAIL, "the value is no sequence or map");
  return value->parts;
}

}  // namespace

void add_containers(OrtApi& api) {
  api.HasValue = Guarded([](Value value, int& out) { out = value->is_present; });
  api.IsTensor = Guarded([](Value value, int& out) { out = value->form == ONNX_TYPE_TENSOR; });
  api.IsSparseTensor = Guarded([](Value, int& out) { out = false; });
  api.GetValueType = Guarded([](Value value, ONNXType& out) { out = value->form; });
  api.GetTypeInfo =
      Guarded([](Value value, OrtTypeInfo*& out) { out = new OrtTypeInfo(type_of_value(value)); });
  api.GetValueCount = Guarded([](Value value, size_t& out) { out = parts_of(value).size(); });
  api.GetValue = Guarded([](Value value, int index, OrtAllocator& allocator, OrtValue*& out) {
    if (index < 0 || index >= std::ssize(parts_of(value))) {
      fail(ORT_FAIL, "the value has no part {}", index);
    }
    out = new OrtValue(copy_of(value->parts[index], allocator));
  });
  api.CreateValue =
      Guarded([](const OrtValue* const* first, size_t count, ONNXType form, OrtValue*& out) {
        const std::span parts = given(first, count);
        if (form == ONNX_TYPE_MAP && count == 2) {
          out = new OrtValue(map_of(*given(parts[0]), *given(parts[1])));
        } else if (form == ONNX_TYPE_SEQUENCE && count > 0) {
          out = new OrtValue(sequence_of(parts));
        } else {
          fail(ORT_FAIL, "a map is made of two values, and a sequence of one or more");
        }
      });
}

}  // namespace sanderling::ort
