#pragma once

#include <span>
#include <vector>

#include "base/native/copier.h"
#include "providers/cuda/api.h"

namespace sanderling::cuda {

/// Moves bytes between the host and a GPU through pinned memory, piece by piece, so that the bus
/// carries one piece while the host copies the next.
class Staging {
 public:
  struct Read {
    Address from;
    std::span<std::byte> to;
  };

  Staging(Stream stream, Copier& copier) : stream_(stream), copier_(copier) {}

  /// `from` may change as soon as this returns.
  void upload(std::span<const std::byte> from, Address to);
  /// Waits for all that is on the stream by now.
  void finish(std::span<const Read> reads);

 private:
  struct Piece {
    std::byte* pinned;
    std::span<std::byte> to;
    Handle arrival;  // an event; null for a small piece, which waits for the last
  };

  Handle record_event();
  std::byte* take(size_t bytes);
  void drain();

  Stream stream_;
  std::vector<Owned> blocks_;  // pinned; as many as have been needed at once
  size_t used_ = 0;
  std::vector<Piece> arriving_;
  std::vector<Owned> events_;
  size_t events_used_ = 0;
  Copier& copier_;
};

}  // namespace sanderling::cuda
