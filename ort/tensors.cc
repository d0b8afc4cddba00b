// The slots that make and read tensors.
#include <algorithm>

#include "ort/tables.h"
#include "ort/value.h"

namespace sanderling::ort {
namespace {

using Value = const OrtValue&;

std::vector<int64_t> shape_of(const int64_t* lengths, size_t rank) {
  return {given(lengths, rank).data(), lengths + rank};
}

OrtValue* wrap(const OrtMemoryInfo& place, void* address, size_t room, std::vector<int64_t> shape,
               ElementType type, std::shared_ptr<void> owner) {
  const size_t bytes = stored_bytes(dtype_for(type), shape);
  require(room >= bytes, "the tensor takes {} bytes, and its memory has {}", bytes, room);
  return new OrtValue(
      value_at(place, address, dtype_for(type), std::move(shape), std::move(owner)));
}

void* element_at(Value value, std::span<const int64_t> position) {
  require(is_plain_tensor(value) && value->place.device().kind != DeviceKind::WebGpu,
          "the elements of this value have no addresses");
  require(position.size() == value->shape.size(), "the tensor has {} axes, and the position {}",
          value->shape.size(), position.size());
  int64_t offset = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    require(position[axis] >= 0 && position[axis] < value->shape[axis],
            "the position is out of range on axis {}", axis);
    offset = offset * value->shape[axis] + position[axis];
  }
  return static_cast<std::byte*>(address_of(value)) + offset * size_of(value->type);
}

/// Only their sizes must agree.
void copy_bytes(Value from, Value to) {
  if (checked_tensor(from)->type == checked_tensor(to)->type && from->shape == to->shape) {
    return assign(to, from);
  }
  const size_t bytes = stored_bytes(from->type, from->shape);
  require(bytes == stored_bytes(to->type, to->shape), "the two tensors differ in size");
  assign(to, value_at(from->place, address_of(from), to->type, to->shape));
}

std::vector<std::string>& strings_in(Value value) {
  require(checked_tensor(value)->type == DType::String, "the tensor does not hold strings");
  return value->strings;
}

std::string& string_in(Value value, size_t index) {
  require(index < strings_in(value).size(), "the tensor has no string {}", index);
  return value->strings[index];
}

size_t characters_in(Value value) {
  size_t count = 0;
  for (Text string : strings_in(value)) count += string.size();
  return count;
}

void add_makers(OrtApi& api) {
  api.CreateTensorAsOrtValue = Guarded([](OrtAllocator& allocator, const int64_t* lengths,
                                          size_t rank, ElementType type, OrtValue*& out) {
    out = new OrtValue(allocate_value(allocator, dtype_for(type), shape_of(lengths, rank)));
  });
  api.CreateTensorWithDataAsOrtValue =
      Guarded([](const OrtMemoryInfo& place, void* address, size_t room, const int64_t* lengths,
                 size_t rank, ElementType type, OrtValue*& out) {
        out = wrap(place, address, room, shape_of(lengths, rank), type, nullptr);
      });
  api.CreateTensorWithDataAndDeleterAsOrtValue =
      Guarded([](OrtAllocator& deleter, void* address, size_t room, const int64_t* lengths,
                 size_t rank, ElementType type, OrtValue*& out) {
        // The memory stays the caller's if this fails.
        const auto owner = std::make_shared<std::shared_ptr<void>>();
        out = wrap(*deleter.Info(&deleter), address, room, shape_of(lengths, rank), type, owner);
        owner->reset(address, [&deleter](void* memory) { deleter.Free(&deleter, memory); });
      });
  api.ReleaseValue = kDelete;
}

}  // namespace

void add_tensors(OrtApi& api) {
  add_makers(api);
  api.GetTensorMutableData = Guarded([](Value value, void*& out) { out = address_of(value); });
  api.GetTensorData = Guarded([](Value value, const void*& out) { out = address_of(value); });
  api.TensorAt = Guarded([](Value value, const int64_t* position, size_t rank, void*& out) {
    out = element_at(value, given(position, rank));
  });
  api.GetTensorSizeInBytes = Guarded([](Value value, size_t& out) {
    out = stored_bytes(checked_tensor(value)->type, value->shape);
  });
  api.GetTensorMemoryInfo =
      Guarded([](Value value, const OrtMemoryInfo*& out) { out = &checked_tensor(value)->place; });
  api.GetTensorTypeAndShape = Guarded([](Value value, OrtTensorTypeAndShapeInfo*& out) {
    const ElementType type = element_type_for(checked_tensor(value)->type);
    out = new OrtTensorTypeAndShapeInfo{type, value->shape, {}, true};
  });
  api.GetTensorElementTypeAndShapeDataReference =
      Guarded([](Value value, ElementType& type, const int64_t*& lengths, size_t& rank) {
        type = element_type_for(checked_tensor(value)->type);
        rank = value->shape.size();
        lengths = rank > 0 ? value->shape.data() : nullptr;
      });
  api.CopyTensors = Guarded([](const OrtEnv*, const OrtValue* const* from, OrtValue* const* to,
                               OrtSyncStream*, size_t count) {
    for (size_t i = 0; i < count; ++i) copy_bytes(*given(given(from)[i]), *given(given(to)[i]));
  });
}

void add_strings(OrtApi& api) {
  api.FillStringTensor = Guarded([](Value value, const char* const* texts, size_t count) {
    require(count == strings_in(value).size(), "the tensor holds {} strings, not {}",
            value->strings.size(), count);
    for (size_t i = 0; i < count; ++i) value->strings[i] = given(given(texts)[i]);
  });
  api.FillStringTensorElement =
      Guarded([](Value value, Text text, size_t index) { string_in(value, index) = text; });
  api.GetResizedStringTensorElementBuffer =
      Guarded([](Value value, size_t index, size_t length, char*& out) {
        string_in(value, index).resize(length);
        out = value->strings[index].data();
      });
  api.GetStringTensorDataLength =
      Guarded([](Value value, size_t& out) { out = characters_in(value); });
  api.GetStringTensorContent =
      Guarded([](Value value, void* out, size_t room, size_t* offsets, size_t count) {
        if (count != strings_in(value).size() || room < characters_in(value)) {
          fail(ORT_FAIL, "the tensor has {} strings, of {} bytes in all", value->strings.size(),
               characters_in(value));
        }
        size_t offset = 0;
        for (Text string : value->strings) {
          *given(offsets++) = offset;
          offset +=
              string.copy(given(static_cast<char*>(out), room).data() + offset, string.size());
        }
      });
  api.GetStringTensorElementLength =
      Guarded([](Value value, size_t index, size_t& out) { out = string_in(value, index).size(); });
  api.GetStringTensorElement = Guarded([](Value value, size_t room, size_t index, void* out) {
    Text string = string_in(value, index);
    if (room < string.size()) fail(ORT_FAIL, "the string has {} bytes", string.size());
    std::ranges::copy(string, given(static_cast<char*>(out), string.size()).data());
  });
}

}  // namespace sanderling::ort
