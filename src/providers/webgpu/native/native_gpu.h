// The Gpu on webgpu.h.
#pragma once

#include "base/native/copier.h"
#include "providers/webgpu/native/staging.h"

namespace sanderling::webgpu {

/// Set when the device is lost.
using LostFlag = std::shared_ptr<std::atomic<bool>>;

class NativeGpu : public Gpu {
 public:
  NativeGpu(OwnedDevice device, std::string name, const Capabilities& offered, LostFlag lost);

  std::unique_ptr<Channel> open_channel(Counters& counters) override;
  bool lost() const override { return *lost_; }

  // ---- For its channels

  WGPUDevice device() const { return device_.get(); }
  const std::string& name() const { return name_; }
  WGPUQueue queue() const { return queue_.get(); }
  void check_not_lost() const;
  void submit(OwnedCommands commands);
  /// Polls the device, which calls back for what is done, until this holds.
  void wait_until(const std::function<bool()>& is_done);
  /// For all that has been submitted so far.
  void wait_for_work();

 private:
  std::string name_;
  LostFlag lost_;  // outlives the device, whose callback writes to it
  OwnedDevice device_;
  Owned<WGPUQueue, wgpuQueueRelease> queue_;
  std::mutex polling_;

 public:
  Copier copier;
  StagingPool upload_buffers, download_buffers;
};

}  // namespace sanderling::webgpu
