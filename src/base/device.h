// A device that is not the CPU, as the layers above its provider see it.
#pragma once

#include "base/buffer.h"
#include "base/counters.h"
#include "base/task.h"

namespace sanderling {

class Queue;

/// One device's memory, which all sessions and threads share.
class DeviceMemory : public std::enable_shared_from_this<DeviceMemory> {
 public:
  virtual ~DeviceMemory() = default;
  virtual Device device() const = 0;
  /// `counters` outlive the result.
  virtual std::unique_ptr<Queue> open_queue(Counters& counters) = 0;
  /// For work that is no session's.
  std::unique_ptr<Queue> open_queue();

  /// If so, all that was on it is gone, and a provider that starts now gets another.
  virtual bool is_lost() const { return false; }

  /// Whether callers can reach its memory by address, and so can write to a tensor in it.
  virtual bool has_addresses() const { return false; }
  /// A buffer over the caller's memory, and the reverse. They throw if there are no addresses.
  virtual std::shared_ptr<Buffer> buffer_at(void* address, size_t bytes);
  virtual std::byte* address_of(const Buffer& buffer) const;
};

struct Download {
  const Buffer* from;
  std::span<std::byte> to;
  /// If set, it is filled in place of `to`. Only a front that knows the device to reach it gives
  /// one.
  const Buffer* foreign = nullptr;
};

/// One thread's work for a device. It happens in the order it was asked for, and after all that
/// other queues had submitted by then. No queue waits for another's host work.
class Queue {
 public:
  explicit Queue(DeviceMemory& device) : memory(device.shared_from_this()) {}
  Queue(const Queue&) = delete;
  virtual ~Queue() = default;

  /// From the device's pool, to which it returns when released.
  virtual std::shared_ptr<Buffer> allocate(size_t bytes) = 0;
  /// `from` may change as soon as this returns.
  virtual void upload(std::span<const std::byte> from, const Buffer& to) = 0;
  /// Closes the gaps between rows that start `pitch` apart. Both sizes are multiples of 4,
  /// unless there is one row.
  virtual void copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                         size_t pitch) = 0;
  /// Holds something until the work so far is submitted.
  virtual void keep(std::shared_ptr<const void> /*resource*/) {}

  /// Submits the work, waits for it, and reads these back in one trip (there may be none). Throws
  /// what that work failed with.
  virtual Task<> finish(std::span<const Download> downloads) = 0;
  /// Submits the work, and waits only if the device is far behind. What the work wrote must carry
  /// the result as its Buffer::verdict.
  virtual Task<std::shared_ptr<const Verdict>> submit() { co_return nullptr; }
  /// Takes on the verdict of a buffer that the work reads, as if it were the work's own.
  virtual void heed(const Buffer& /*buffer*/) {}

  const std::shared_ptr<DeviceMemory> memory;
};

/// The tensor itself if it is dense and on the host, else a copy that is. It uses `queue` if that
/// is one of the tensor's device.
Task<Tensor> to_host(Tensor tensor, Queue* queue = nullptr);
/// Queues a copy of a tensor that is on the host.
Tensor to_device(const Tensor& tensor, Queue& queue);
/// Queues a copy of a dense tensor that is on the queue's device.
Tensor copy_on_device(const Tensor& tensor, Queue& queue);

}  // namespace sanderling
