#include "base/native/copier.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace sanderling {

constexpr int kCopyThreads = 8;
constexpr size_t kPieceBytes = 32 << 10;

Copier::Copier(size_t bytes_worth_threads)
    : bytes_worth_threads_(bytes_worth_threads),
      threads_(std::min(available_cores(), kCopyThreads)) {}

void Copier::add(std::byte* to, const std::byte* from, size_t count) {
  for (size_t done = 0; done < count; done += kPieceBytes) {
    pieces_.push_back({to + done, from + done, std::min(kPieceBytes, count - done)});
  }
  bytes_ += count;
}

void Copier::run() {
  const std::vector<Piece> pieces = std::exchange(pieces_, {});
  const auto copy = [&](int64_t i, int) {
    std::memcpy(pieces[i].to, pieces[i].from, pieces[i].count);
  };
  if (std::exchange(bytes_, 0) >= bytes_worth_threads_)
    return threads_.run(std::ssize(pieces), copy);
  for (int64_t i = 0; i < std::ssize(pieces); ++i) copy(i, 0);
}

}  // namespace sanderling
