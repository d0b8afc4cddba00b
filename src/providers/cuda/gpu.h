// One GPU as all of its sessions share it: its tensors, its functions and its one stream of work.
#pragma once

#include <shared_mutex>

#include "base/device.h"
#include "gpu/code_cache.h"
#include "providers/cuda/staging.h"

namespace sanderling::cuda {

/// Makes a context the thread's while it lives. All calls to NVIDIA's libraries need that.
class Current {
 public:
  explicit Current(Handle context) { driver().push_context(context); }
  Current(const Current&) = delete;
  ~Current() {
    Handle popped = nullptr;
    driver().pop_context.unchecked(&popped);
  }
};

/// Things that take long to make, and that one thread uses at a time.
template <class T>
class Shelf {
 public:
  /// Null if it is empty.
  std::unique_ptr<T> take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<T> last = std::move(idle_.back());
    idle_.pop_back();
    return last;
  }
  void put(std::unique_ptr<T> thing) {
    const std::lock_guard lock(mutex_);
    if (thing) idle_.push_back(std::move(thing));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

/// What a queue makes when it first needs it.
struct Tools {
  Stream side_stream = nullptr;  // keeps order with no other
  Handle cudnn = nullptr;
};

/// Lives as long as the process. It works in the device's primary context, as PyTorch does, and its
/// stream keeps order with that context's default stream.
class Gpu : public DeviceMemory {
 public:
  explicit Gpu(int index);

  Device device() const override { return {DeviceKind::Cuda, index_}; }
  std::unique_ptr<Queue> open_queue(Counters& counters) override;
  bool has_addresses() const override { return true; }
  std::shared_ptr<Buffer> buffer_at(void* address, size_t bytes) override;
  std::byte* address_of(const Buffer& buffer) const override;

  /// It comes and goes in the stream's order.
  std::shared_ptr<Buffer> allocate(size_t bytes);
  /// For a session that is closing: waits for its work, and gives idle memory back to the driver.
  void leave() noexcept;
  /// Waits for all work on the device, other libraries' too.
  void synchronize();

  Handle context() const { return context_; }
  Stream stream() const { return stream_; }
  int cores() const { return cores_; }
  int architecture() const { return architecture_; }

  gpu::CodeCache<Owned> functions;
  Copier copier{96 << 10};
  Shelf<Staging> stagings;
  Shelf<Tools> tools;
  /// Shared by the threads that are capturing a graph, which a wait for the whole device would
  /// spoil.
  std::shared_mutex capturing;

 private:
  int index_, cores_, architecture_;
  Handle context_ = nullptr, pool_ = nullptr;
  Stream stream_ = nullptr;
};

int attribute_of(int index, Driver::Attribute attribute);
/// The compute capability, such as 90 for 9.0.
int architecture_of(int index);

}  // namespace sanderling::cuda
