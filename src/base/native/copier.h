#pragma once

#include <cstddef>
#include <mutex>
#include <span>

#include "base/thread_pool.h"

namespace sanderling {

/// Copies bytes on several threads: one core is much slower than the bus to a GPU. Any thread may
/// use it. One that finds the helpers busy copies alone.
class Copier {
 public:
  struct Piece {
    std::byte* to;
    const std::byte* from;
    size_t count;
  };

  /// It copies fewer bytes than this on the caller's thread alone.
  explicit Copier(size_t bytes_worth_threads = 256 << 10);

  void copy(std::span<const Piece> pieces);
  void copy(const Piece& piece) { copy({&piece, 1}); }

 private:
  size_t bytes_worth_threads_;
  std::mutex helpers_busy_;
  ThreadPool helpers_;
};

}  // namespace sanderling
