#pragma once

#include <cstddef>
#include <vector>

#include "base/thread_pool.h"

namespace sanderling {

/// Copies bytes on several threads: one core is much slower than the bus to a GPU.
class Copier {
 public:
  /// It copies fewer bytes than this on the caller's thread alone.
  explicit Copier(size_t bytes_worth_threads = 256 << 10);

  void add(std::byte* to, const std::byte* from, size_t count);
  /// Does all that was added.
  void run();

 private:
  struct Piece {
    std::byte* to;
    const std::byte* from;
    size_t count;
  };

  size_t bytes_worth_threads_;
  ThreadPool threads_;
  std::vector<Piece> pieces_;
  size_t bytes_ = 0;
};

}  // namespace sanderling
