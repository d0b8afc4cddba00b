#pragma once

#include "base/buffer.h"

namespace sanderling {

/// Recycles the memory of outputs that the caller has released. Fresh pages fault as they are first
/// written, which for a large output takes longer than filling it.
class HostPool {
 public:
  HostPool();
  /// The buffer may outlive the pool, and may be released on any thread.
  std::shared_ptr<Buffer> allocate(size_t bytes);
  Tensor tensor(DType type, std::vector<int64_t> shape);

 private:
  struct Shelf;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace sanderling
