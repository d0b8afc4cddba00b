// The Gpu on webgpu.h.
#pragma once

#include <optional>

#include "base/native/copier.h"
#include "providers/webgpu/native/staging.h"
#include "sanderling/info.h"

namespace sanderling::webgpu {

/// Set when the device is lost.
using LostFlag = std::shared_ptr<std::atomic<bool>>;

class NativeGpu : public Gpu {
 public:
  NativeGpu(OwnedDevice device, const DeviceInfo& adapter, const Capabilities& offered,
            LostFlag lost);

  std::unique_ptr<Channel> open_channel(Counters& counters) override;
  bool lost() const override { return *lost_; }
  void keep(gpu::Tunings& tunings) override;
  /// Adds what this process or another has kept.
  void recall(gpu::Tunings& tunings) const;

  /// The cache's entries for this adapter with what it offers. A new driver takes them over.
  std::optional<std::string> read_entry(std::string_view kind) const;
  void write_entry(std::string_view kind, const std::string& contents) const;

  // ---- For its channels

  WGPUDevice device() const { return device_.get(); }
  const std::string& name() const { return adapter_.name; }
  WGPUQueue queue() const { return queue_.get(); }
  void check_not_lost() const;
  void submit(OwnedCommands commands);
  /// Polls the device, which calls back for what is done, until this holds.
  void wait_until(const std::function<bool()>& is_done);
  /// For all that has been submitted so far.
  void wait_for_work();

 private:
  DeviceInfo adapter_;
  std::string traits_;
  LostFlag lost_;  // outlives the device, whose callback writes to it
  OwnedDevice device_;
  Owned<WGPUQueue, wgpuQueueRelease> queue_;
  std::mutex polling_;

 public:
  Copier copier;
  StagingPool upload_buffers, download_buffers;
};

}  // namespace sanderling::webgpu
