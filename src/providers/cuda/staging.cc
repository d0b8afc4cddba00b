#include "providers/cuda/staging.h"

#include <algorithm>
#include <utility>

#include "providers/cuda/constants.h"

namespace sanderling::cuda {
namespace {

constexpr size_t kMostPinnedBytes = 32 << 20;
constexpr size_t kPieceBytes = 2 << 20;
constexpr size_t kBytesWorthAnEvent = 64 << 10;
constexpr size_t kAlignment = 256;

}  // namespace

std::byte* Staging::take(size_t bytes) {
  // No piece lies across two blocks.
  if (used_ % kPieceBytes + bytes > kPieceBytes) used_ += kPieceBytes - used_ % kPieceBytes;
  if (used_ + bytes > kMostPinnedBytes) drain();
  if (used_ / kPieceBytes == blocks_.size()) {
    blocks_.push_back(create(driver().allocate_pinned, driver().release_pinned, kPieceBytes, 0U));
  }
  auto* block = static_cast<std::byte*>(blocks_[used_ / kPieceBytes].get());
  std::byte* start = block + used_ % kPieceBytes;
  used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return start;
}

Handle Staging::record_event() {
  if (events_used_ == events_.size()) {
    events_.push_back(create(driver().create_event, driver().destroy_event, cu::kUntimedEvent));
  }
  const Handle event = events_[events_used_++].get();
  driver().record_event(event, stream_, 0);
  return event;
}

/// Not by a wait for the stream, on which other threads go on putting their work.
void Staging::drain() {
  const std::vector<Piece> pieces = std::exchange(arriving_, {});
  const bool has_last = !pieces.empty() && pieces.back().arrival;
  const Handle last = has_last ? pieces.back().arrival : record_event();
  events_used_ = 0;
  std::vector<Copier::Piece> small;
  for (const auto& [pinned, to, arrival] : pieces) {
    if (!arrival) {
      small.push_back({to.data(), pinned, to.size()});
      continue;
    }
    driver().wait_for_event(arrival);
    copier_.copy({to.data(), pinned, to.size()});
  }
  if (!has_last) driver().wait_for_event(last);
  copier_.copy(small);
  used_ = 0;
}

void Staging::upload(std::span<const std::byte> from, Address to) {
  for (size_t done = 0; done < from.size(); done += kPieceBytes) {
    const size_t bytes = std::min(kPieceBytes, from.size() - done);
    std::byte* pinned = take(bytes);
    copier_.copy({pinned, from.data() + done, bytes});
    driver().upload(to + done, pinned, bytes, stream_);
  }
}

void Staging::finish(std::span<const Read> reads) {
  // The stream is through with the uploads before it writes over them.
  used_ = 0;
  try {
    for (const auto& [from, to] : reads) {
      for (size_t done = 0; done < to.size(); done += kPieceBytes) {
        const std::span piece = to.subspan(done, std::min(kPieceBytes, to.size() - done));
        std::byte* pinned = take(piece.size());
        driver().download(pinned, from + done, piece.size(), stream_);
        arriving_.push_back(
            {pinned, piece, piece.size() < kBytesWorthAnEvent ? nullptr : record_event()});
      }
    }
  } catch (...) {
    arriving_.clear();
    used_ = kMostPinnedBytes;
    throw;
  }
  drain();
}

}  // namespace sanderling::cuda
