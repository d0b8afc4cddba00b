// One GPU as all of its sessions share it: its tensors, and its one stream of work.
#pragma once

#include <optional>

#include "base/buffer.h"
#include "gpu/faults.h"
#include "providers/cuda/compiler.h"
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

/// Lives as long as the process. It works in the device's primary context, as PyTorch does, and its
/// stream keeps order with that context's default stream.
class Gpu : public DeviceMemory, public std::enable_shared_from_this<Gpu> {
 public:
  explicit Gpu(int index);

  Device device() const override { return {DeviceKind::Cuda, index_}; }
  std::shared_ptr<Buffer> allocate(size_t bytes) override;
  void upload(std::span<const std::byte> from, const Buffer& to) override;
  void copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                 size_t pitch) override;
  Task<> finish(std::span<const Download> downloads) override;
  bool has_addresses() const override { return true; }
  std::shared_ptr<Buffer> buffer_at(void* address, size_t bytes) override;
  std::byte* address_of(const Buffer& buffer) const override;

  /// What `enqueue` puts on the stream that it is given, as a graph to launch any number of times.
  Owned capture(const std::function<void(Stream)>& enqueue);
  /// Runs the parts one after another, as one graph. Gives the microseconds that each took.
  std::vector<double> time(size_t parts, const std::function<void(size_t, Stream)>& enqueue);

  /// Where a kernel that meets an index out of range stores its Fault's number and that index.
  Address faults() const { return static_cast<Address>(faults_.get()); }
  /// Makes the next finish() look for this fault.
  void watch(const std::shared_ptr<const gpu::Fault>& fault) { watched_.add(fault); }
  /// For a session that is closing: waits for its work, and gives idle memory back to the driver.
  void leave() noexcept;

  Handle context() const { return context_; }
  Stream stream() const { return stream_; }
  int cores() const { return cores_; }
  Compiler& compiler() { return compiler_; }

 private:
  int index_, cores_;
  Handle context_ = nullptr, pool_ = nullptr;
  Stream stream_ = nullptr, capturing_ = nullptr;
  std::optional<Staging> staging_;
  Compiler compiler_;
  Owned faults_;
  gpu::Watchlist watched_;
};

int attribute_of(int index, Driver::Attribute attribute);
/// The compute capability, such as 90 for 9.0.
int architecture_of(int index);

}  // namespace sanderling::cuda
