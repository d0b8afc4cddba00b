// Tensors that grow in place, as a KV cache does. Their rows lie in a storage that has room after
// each, and each tensor is a prefix of every row. Only the longest prefix may be extended, so the
// others keep their values.
#pragma once

#include "base/device.h"

namespace sanderling {

class Prefix {
 public:
  struct Rows {
    std::shared_ptr<Buffer> storage;  // null if the prefix has become dense
    size_t count = 0;
    size_t bytes = 0, pitch = 0;  // of a row, and from one row to the next
  };

  /// A buffer that stands for the first prefix of a storage.
  static std::shared_ptr<Buffer> start(Rows rows);
  Prefix(const Prefix&) = delete;
  ~Prefix();

  Rows rows() const;
  /// A buffer for rows of `bytes`, or null if there is no room or a longer prefix is alive.
  std::shared_ptr<Buffer> extended(size_t bytes) const;
  /// The elements without gaps. A caller may write to those on the host, so there the prefix keeps
  /// them and gives up its storage. On a device, each call adds a copy to `queue`.
  std::shared_ptr<Buffer> dense(Queue* queue = nullptr);

 private:
  struct Family;
  Prefix(Rows rows, std::shared_ptr<Family> family);
  static std::shared_ptr<Buffer> join(Rows rows, std::shared_ptr<Family> family);
  void leave();

  Rows rows_;
  std::shared_ptr<Family> family_;
  std::shared_ptr<Buffer> dense_;
};

/// The tensor itself, unless it is a prefix. One on a device takes a queue of that device.
Tensor dense(const Tensor& tensor, Queue* queue = nullptr);

}  // namespace sanderling
