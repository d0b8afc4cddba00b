#pragma once

#include <map>

#include "gpu/kernel.h"
#include "gpu/queue.h"

namespace sanderling::gpu {

/// A session's constants on the GPU: one buffer for each constant and packing, and no host copy.
class Weights {
 public:
  explicit Weights(Constants* constants) : constants_(constants) {}

  /// Another queue may read the buffer once this one has sent its work.
  Task<const Buffer*> load(const Resource& weight, KernelQueue& queue);
  /// Null unless it has been loaded.
  const Buffer* find(const Resource& weight) const;
  void clear() { buffers_.clear(); }

 private:
  using Key = std::pair<const Constant*, std::string>;
  static Key key_of(const Resource& weight);

  Constants* constants_;
  std::map<Key, std::shared_ptr<Buffer>> buffers_;
  size_t bytes_in_flight_ = 0;
};

}  // namespace sanderling::gpu
