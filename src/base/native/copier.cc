#include "base/native/copier.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace sanderling {

constexpr int kCopyThreads = 8;
constexpr size_t kTaskBytes = 32 << 10;

Copier::Copier(size_t bytes_worth_threads)
    : bytes_worth_threads_(bytes_worth_threads),
      helpers_(std::min(available_cores(), kCopyThreads)) {}

void Copier::copy(std::span<const Piece> pieces) {
  const auto copy_one = [](const Piece& piece) { std::memcpy(piece.to, piece.from, piece.count); };
  size_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.count;
  std::unique_lock lock(helpers_busy_, std::defer_lock);
  if (bytes < bytes_worth_threads_ || !lock.try_lock()) {
    std::ranges::for_each(pieces, copy_one);
    return;
  }
  std::vector<Piece> tasks;
  for (const auto& [to, from, count] : pieces) {
    for (size_t done = 0; done < count; done += kTaskBytes) {
      tasks.push_back({to + done, from + done, std::min(kTaskBytes, count - done)});
    }
  }
  helpers_.run(std::ssize(tasks), [&](int64_t task, int) { copy_one(tasks[task]); });
}

}  // namespace sanderling
