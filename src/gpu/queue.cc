#include "gpu/queue.h"

#include <algorithm>

namespace sanderling::gpu {
namespace {

/// A caller who never waits would otherwise queue work, and pile up reports, without bound.
constexpr size_t kMostRunsAhead = 32;

}  // namespace

const Buffer& KernelQueue::fault_buffer() {
  if (!faults_) {
    faults_ = allocate_lasting(sizeof(FaultWords));
    clear_faults();
  }
  return *faults_;
}

void KernelQueue::clear_faults() {
  const FaultWords none;
  upload(std::as_bytes(std::span(&none, 1)), *faults_);
}

void KernelQueue::heed(const Buffer& buffer) {
  if (!buffer.verdict) return;
  for (const auto& report : static_cast<const Reports&>(*buffer.verdict).all) {
    if (std::ranges::count(heeded_, report) == 0) heeded_.push_back(report);
  }
}

Task<> KernelQueue::finish(std::span<const Download> downloads) {
  submits_since_wait_ = 0;
  const auto heeded = std::exchange(heeded_, {});
  const Watchlist watched = std::exchange(watched_, {});
  std::vector<FaultWords> words(heeded.size() + 1);  // our own last
  const auto room_for = [&](size_t i) { return std::as_writable_bytes(std::span(&words[i], 1)); };

  std::vector<Download> all(downloads.begin(), downloads.end());
  for (size_t i = 0; i < heeded.size(); ++i) all.push_back({heeded[i]->words.get(), room_for(i)});
  if (!watched.empty()) all.push_back({faults_.get(), room_for(heeded.size())});
  co_await wait(all);

  if (words.back().number != 0) {
    clear_faults();
    send();
  }
  for (size_t i = 0; i < heeded.size(); ++i) heeded[i]->watched.check(words[i]);
  watched.check(words.back());
}

Task<std::shared_ptr<const Verdict>> KernelQueue::submit() {
  if (std::max(++submits_since_wait_, heeded_.size()) > kMostRunsAhead) {
    co_await finish({});
    co_return nullptr;
  }
  if (!watched_.empty()) {
    // The next run needs the fault buffer itself.
    std::shared_ptr<Buffer> words = allocate(sizeof(FaultWords));
    copy_rows(*faults_, *words, 1, words->size, words->size);
    clear_faults();
    heeded_.push_back(
        std::make_shared<Report>(Report{std::move(words), std::exchange(watched_, {})}));
  }
  send();
  if (heeded_.empty()) co_return nullptr;
  auto verdict = std::make_shared<Reports>();
  verdict->all = std::exchange(heeded_, {});
  co_return verdict;
}

}  // namespace sanderling::gpu
