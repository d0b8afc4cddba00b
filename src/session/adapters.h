// Makes inputs of a run's adapters, and keeps their copies on the session's device.
#pragma once

#include <list>
#include <mutex>

#include "base/fork.h"
#include "sanderling/adapter.h"
#include "session/runner.h"

namespace sanderling {

/// All seats call it.
class Adapters {
 public:
  explicit Adapters(Counters& statistics) : statistics_(statistics) {}

  /// Throws if the model does not take one of its parameters, or `inputs` has that already.
  Task<> add_to(Feeds& inputs, const LoraAdapter* adapter, const ModelInfo& model,
                Provider& provider);
  /// Frees the copies of the adapters that are gone, or of `all`.
  void sweep(bool all = false);

 private:
  struct Copy {
    std::weak_ptr<const AdapterFile> original;
    /// In the order of the original's.
    std::vector<Tensor> parameters;
    uint64_t device_bytes = 0;
  };

  Task<const Copy*> copy_of(const std::shared_ptr<const AdapterFile>& file, const ModelInfo& model,
                            Provider& provider);
  /// Null if there is none. The caller holds the lock.
  const Copy* find(const std::shared_ptr<const AdapterFile>& file) const;

  Counters& statistics_;
  ForkSafe<std::mutex> mutex_;
  std::list<Copy> copies_;
  /// Spares the lock to sessions that have none.
  std::atomic<bool> has_copies_ = false;
};

}  // namespace sanderling
