#pragma once

#include "base/device.h"
#include "gpu/faults.h"

namespace sanderling::gpu {

/// A queue whose kernels can report faults. Each has its own buffer for that, so that no run is
/// blamed for another's.
class KernelQueue : public Queue {
 public:
  KernelQueue(DeviceMemory& device, Counters& charged) : Queue(device), counters(charged) {}

  void upload(std::span<const std::byte> from, const Buffer& to) final { upload_at(from, to, 0); }
  Task<> finish(std::span<const Download> downloads) final;
  Task<std::shared_ptr<const Verdict>> submit() final;
  void heed(const Buffer& buffer) final;

  /// `offset` is a multiple of 4.
  virtual void upload_at(std::span<const std::byte> from, const Buffer& to, size_t offset) = 0;
  /// For what a session keeps: of just that size, and never from a pool of released tensors.
  virtual std::shared_ptr<Buffer> allocate_lasting(size_t bytes) = 0;
  /// Hands the work so far to the device, so that other queues' work comes after it.
  virtual void send() = 0;

  const Buffer& fault_buffer();
  /// Makes the next finish() or submit() look for this fault.
  void watch(const std::shared_ptr<const Fault>& fault) { watched_.add(fault); }

  Counters& counters;

 protected:
  /// As finish(), but for the faults.
  virtual Task<> wait(std::span<const Download> downloads) = 0;

 private:
  /// The fault buffer of one run, and what it may name.
  struct Report {
    std::shared_ptr<Buffer> words;
    Watchlist watched;
  };
  struct Reports : Verdict {
    std::vector<std::shared_ptr<const Report>> all;
  };

  void clear_faults();

  std::shared_ptr<Buffer> faults_;
  Watchlist watched_;
  std::vector<std::shared_ptr<const Report>> heeded_;
  size_t submits_since_wait_ = 0;
};

}  // namespace sanderling::gpu
