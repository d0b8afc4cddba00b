// All that the provider needs from a WebGPU implementation. native/ has the one on webgpu.h, and
// web/ the one on a browser's API.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/counters.h"
#include "base/task.h"
#include "providers/webgpu/capabilities.h"

namespace sanderling::gpu {
class Tunings;
}

namespace sanderling::webgpu {

/// May be released on any thread.
class GpuObject {
 public:
  GpuObject() = default;
  /// Stands for something that has an identity already.
  explicit GpuObject(uint64_t known_id) : id(known_id) {}
  GpuObject(const GpuObject&) = delete;
  virtual ~GpuObject() = default;

  /// Unlike an address, never used again.
  const uint64_t id = ++last_id_;

 private:
  static inline std::atomic<uint64_t> last_id_ = 0;
};

/// Releasing it frees its memory once submitted work is done, whatever bind groups name it.
struct GpuBuffer : GpuObject {
  using GpuObject::GpuObject;
  size_t size = 0;
  /// The queue that last took it, or asked for work on it.
  mutable std::atomic<const void*> last_user = nullptr;
};
struct Pipeline : GpuObject {
  /// Whether it has been compiled, or has failed.
  virtual bool is_ready() const { return true; }
};
/// Buffers for one pipeline, which it holds.
struct BindGroup : GpuObject {};

enum class Access : char { Read = 'r', Write = 'w', Uniform = 'u' };

struct Shader {
  /// Its entry point is `main`. It has no `enable` directives: the Gpu adds those that it needs.
  std::string code;
  /// For bindings 0, 1, ... of group 0.
  std::vector<Access> bindings;
};

struct BufferRange {
  const GpuBuffer* buffer;
  size_t offset, size;
};

/// In each direction of a dispatch. More are folded into rows.
constexpr int64_t kMostGroups = 65535;

/// One dispatch. Its buffers must live until it is submitted.
struct Command {
  std::shared_ptr<const BindGroup> group;
  uint32_t x, y;
  bool operator==(const Command&) const = default;
};

struct Readback {
  const GpuBuffer* from;
  std::span<std::byte> to;
  const Buffer* foreign = nullptr;  // as in a Download
};

struct Interval {
  double start_us, end_us;
};

/// One queue's calls to the device. Each failure is an Error, which no other channel hears of. What
/// it makes serves them all. It counts its submits and readbacks.
class Channel {
 public:
  virtual ~Channel() = default;

  /// For uniforms if `access` says so, else for storage. `bytes` is a multiple of 4.
  virtual std::shared_ptr<GpuBuffer> create_buffer(size_t bytes, Access access) = 0;
  /// Calls `meanwhile` while they compile. With Capabilities::compiles_in_background they need not
  /// be ready even after that.
  virtual Task<std::vector<std::shared_ptr<const Pipeline>>> create_pipelines(
      std::span<const Shader> shaders, const std::function<Task<>()>& meanwhile) = 0;
  /// These will be needed shortly. The others may wait for a quiet moment, unless is_ready is
  /// asked.
  virtual void hurry(std::span<const std::shared_ptr<const Pipeline>> /*pipelines*/) {}
  /// Waits until they are ready, and throws if one has failed.
  virtual Task<> await_pipelines(std::span<const std::shared_ptr<const Pipeline>> /*pipelines*/) {
    co_return;
  }
  virtual std::shared_ptr<const BindGroup> create_bind_group(
      std::shared_ptr<const Pipeline> pipeline, std::span<const BufferRange> ranges) = 0;

  /// After all that was submitted, and before all that it will submit. `offset` is a multiple of 4.
  virtual void write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to,
                     size_t offset) = 0;
  /// Copies rows that start `pitch` apart to the start of `to`, without the gaps, in the same order
  /// as a write. Both sizes are multiples of 4 unless there is one row.
  virtual void copy_rows(const GpuBuffer& from, const GpuBuffer& to, size_t rows, size_t row_bytes,
                         size_t pitch) = 0;
  /// Whether `finish` will itself cut up what it is given.
  virtual bool cuts_runs() const { return false; }
  /// As one compute pass.
  virtual void submit(std::span<const Command> commands) = 0;
  /// Submits the commands, waits for them and all before, and reads the start of each buffer.
  virtual Task<> finish(std::span<const Command> commands, std::span<const Readback> reads) = 0;
  /// Runs the commands, so many in each pass, and times the passes by the GPU's clock. Needs
  /// Capabilities::timestamps.
  virtual Task<std::vector<Interval>> time(std::span<const Command> commands, size_t per_pass) = 0;
};

/// One device, which any thread may use.
class Gpu {
 public:
  /// Uniform ranges start at multiples of this.
  static constexpr size_t kUniformAlignment = 256;

  virtual ~Gpu() = default;

  virtual std::unique_ptr<Channel> open_channel(Counters& counters) = 0;
  virtual bool lost() const = 0;
  /// Stores them for the next process, if it can.
  virtual void keep(gpu::Tunings& tunings) = 0;

  Capabilities capabilities;
};

}  // namespace sanderling::webgpu
