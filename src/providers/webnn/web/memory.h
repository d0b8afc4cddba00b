#pragma once

#include "base/buffer.h"
#include "base/web/value.h"

namespace sanderling::webnn {

/// The tensors of one MLContext. Each buffer is a slot of js/src/webnn/tensors.ts.
class Memory : public DeviceMemory, public std::enable_shared_from_this<Memory> {
 public:
  explicit Memory(js::Value to) : bridge(std::move(to)) {}

  Device device() const override { return {DeviceKind::WebNN}; }
  std::shared_ptr<Buffer> allocate(size_t bytes) override {
    return adopt(bridge.call("slot"), bytes);
  }
  void upload(std::span<const std::byte> from, const Buffer& to) override;
  void copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                 size_t pitch) override;
  /// WebNN can wait only by reading, so with no downloads the work may still be queued.
  Task<> finish(std::span<const Download> downloads) override;

  /// Releases the slot when the buffer goes.
  std::shared_ptr<Buffer> adopt(js::Value slot, size_t bytes);

  const js::Value bridge;
};

const js::Value& slot_of(const Buffer& buffer);

}  // namespace sanderling::webnn
