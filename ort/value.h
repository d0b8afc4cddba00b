// An OrtValue, and the way between it and what a session takes and gives.
#pragma once

#include <optional>

#include "ort/memory.h"
#include "ort/types.h"
#include "sanderling/shared_value.h"

/// Its copies are one value.
struct OrtValue {
  struct Contents {
    ONNXType form = ONNX_TYPE_TENSOR;
    /// False for an optional that is empty.
    bool is_present = true;
    /// Of a tensor, or of those in a sequence.
    sanderling::DType type = sanderling::DType::Undefined;
    std::vector<int64_t> shape;
    OrtMemoryInfo place = OrtMemoryInfo::of({});

    /// Elements narrower than a byte are packed here, as bytes.
    std::optional<sanderling::SharedValue> elements;
    /// The caller's own name for those, and what frees them.
    void* address = nullptr;
    std::shared_ptr<void> owner;
    /// In their place, as the caller fills them one at a time.
    std::vector<std::string> strings;
    /// A sequence's elements, or a map's keys and values.
    std::vector<OrtValue> parts;
  };

  Contents* operator->() const { return contents.get(); }

  std::shared_ptr<Contents> contents = std::make_shared<Contents>();
};

namespace sanderling::ort {

/// Throws unless it is a tensor.
const OrtValue& checked_tensor(const OrtValue& value);
size_t element_count(std::span<const int64_t> shape);
/// As the caller sees them.
size_t stored_bytes(DType type, std::span<const int64_t> shape);
/// Its own memory, or on WebGPU a handle for it.
void* address_of(const OrtValue& tensor);

OrtValue value_at(const OrtMemoryInfo& place, void* address, DType type, std::vector<int64_t> shape,
                  std::shared_ptr<void> owner = nullptr);
OrtValue allocate_value(OrtAllocator& allocator, DType type, std::vector<int64_t> shape);
/// In memory of its own, from that allocator.
OrtValue copy_of(const OrtValue& value, OrtAllocator& allocator);

/// Whether a run can use its elements as they lie.
bool is_plain_tensor(const OrtValue& value);
Tensor tensor_of(const OrtValue& value);
AnyValue native_of(const OrtValue& value);
OrtValue value_of(Tensor tensor);
OrtValue value_of(AnyValue native, const ValueInfo& declared);
/// A tensor keeps its memory, and must have the other's type and shape.
void assign(const OrtValue& to, const OrtValue& from);

}  // namespace sanderling::ort
