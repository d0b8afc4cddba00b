// A Buffer that stands for an array outside the heap: a Uint8Array, or a Landing (js/src/webgpu).
#pragma once

#include "base/buffer.h"
#include "base/web/value.h"

namespace sanderling::js {

inline std::shared_ptr<Buffer> foreign_buffer(Value array) {
  auto buffer = std::make_shared<Buffer>();
  buffer->size = static_cast<size_t>(array["length"].integer());
  buffer->owner = std::make_shared<Value>(std::move(array));
  buffer->is_foreign = true;
  return buffer;
}

inline Value array_of(const Buffer& foreign) {
  return *static_cast<const Value*>(foreign.owner.get());
}

}  // namespace sanderling::js
