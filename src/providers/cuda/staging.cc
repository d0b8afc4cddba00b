#include "providers/cuda/staging.h"

#include <algorithm>
#include <utility>
#include "providers/cuda/constants.h"

namespace sanderling::cuda {
namespace {

constexpr size_t kPinnedBytes = 32 << 20;
constexpr size_t kPieceBytes = 2 << 20;
constexpr size_t kBytesWorthThreads = 96 << 10;
constexpr size_t kAlignment = 256;

}  // namespace

Staging::Staging(Stream stream)
    : stream_(stream),
      pinned_(create(driver().allocate_pinned, driver().release_pinned, kPinnedBytes, 0U)),
      copier_(kBytesWorthThreads) {}

std::byte* Staging::take(size_t bytes) {
  if (used_ + bytes > kPinnedBytes) drain();
  std::byte* start = static_cast<std::byte*>(pinned_.get()) + used_;
  used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return start;
}

void Staging::drain() {
  const std::vector<Piece> pieces = std::exchange(arriving_, {});
  for (size_t i = 0; i < pieces.size(); ++i) {
    driver().wait_for_event(events_[i].get());
    copier_.add(pieces[i].to.data(), pieces[i].pinned, pieces[i].to.size());
    copier_.run();
  }
  driver().wait_for_stream(stream_);
  used_ = 0;
}

void Staging::upload(std::span<const std::byte> from, Address to) {
  for (size_t done = 0; done < from.size(); done += kPieceBytes) {
    const size_t bytes = std::min(kPieceBytes, from.size() - done);
    std::byte* pinned = take(bytes);
    copier_.add(pinned, from.data() + done, bytes);
    copier_.run();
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
        if (events_.size() == arriving_.size()) {
          events_.push_back(
              create(driver().create_event, driver().destroy_event, cu::kUntimedEvent));
        }
        driver().download(pinned, from + done, piece.size(), stream_);
        driver().record_event(events_[arriving_.size()].get(), stream_, 0);
        arriving_.push_back({pinned, piece});
      }
    }
  } catch (...) {
    arriving_.clear();
    used_ = kPinnedBytes;
    throw;
  }
  drain();
}

}  // namespace sanderling::cuda
