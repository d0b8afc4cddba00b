// Turns lists of work into command buffers, ahead of time where it can.
#pragma once

#include <deque>

#include "providers/webgpu/native/objects.h"

namespace sanderling::webgpu {

struct Copy {
  BufferRange from;
  const GpuBuffer* to;
  size_t offset;
};

/// What one submission does, in this order.
struct Work {
  std::span<const Copy> uploads;
  std::span<const Command> commands;
  std::span<const Copy> downloads;
};

/// A command buffer can be submitted only once, and encoding one takes about as long as running
/// small kernels. So work that has come twice is encoded once more while the GPU is busy with it,
/// and the next run finds it ready.
class Encoder {
 public:
  explicit Encoder(WGPUDevice device) : device_(device) {}

  OwnedCommands encode(const Work& work);
  /// `work` is what was last encoded.
  void prepare_repeat(const Work& work);
  /// With each pass's two timestamps resolved into `times`.
  OwnedCommands encode_timed(std::span<const Command> commands, size_t per_pass,
                             const GpuBuffer& times);

 private:
  struct Recent {
    std::vector<uint64_t> key;
    bool repeated;
    OwnedCommands ready;
  };

  OwnedCommands encode_now(const Work& work);

  WGPUDevice device_;
  std::deque<Recent> recent_;  // the newest first
};

}  // namespace sanderling::webgpu
