#pragma once

#include "base/device.h"
#include "base/web/value.h"

namespace sanderling::webnn {

/// The tensors of one MLContext. Each buffer is a slot of js/src/webnn/tensors.ts.
class Memory : public DeviceMemory {
 public:
  explicit Memory(js::Value to) : bridge(std::move(to)) {}

  Device device() const override { return {DeviceKind::WebNN}; }
  /// WebNN can wait only by reading, so after a finish with no downloads work may still be queued.
  std::unique_ptr<Queue> open_queue(Counters& counters) override;

  /// Releases the slot when the buffer goes.
  std::shared_ptr<Buffer> adopt(js::Value slot, size_t bytes);

  const js::Value bridge;
};

const js::Value& slot_of(const Buffer& buffer);

}  // namespace sanderling::webnn
