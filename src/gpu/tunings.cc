#include "gpu/tunings.h"

#include <charconv>

#include "base/fail.h"

namespace sanderling::gpu {
namespace {

/// Those of some hundred models. Beyond that, each new one displaces another.
constexpr size_t kMostProblems = 4096;

}  // namespace

std::optional<Leaning> Tunings::find(size_t problem) const {
  const std::lock_guard lock(mutex_);
  const auto found = winners_.find(problem);
  return found == winners_.end() ? std::nullopt : std::optional(found->second);
}

void Tunings::settle(size_t problem, Leaning winner) {
  const std::lock_guard lock(mutex_);
  if (winners_.size() == kMostProblems) {
    const auto next = winners_.lower_bound(problem);
    winners_.erase(next == winners_.end() ? winners_.begin() : next);
  }
  winners_[problem] = winner;
  if (winner != Leaning()) ++epoch_;
}

std::string Tunings::text() const {
  const std::lock_guard lock(mutex_);
  std::string lines;
  for (const auto& [problem, winner] : winners_) {
    lines += sanderling::text("{} {} {}\n", problem, winner.cores, winner.rank);
  }
  return lines;
}

void Tunings::read(std::string_view text) {
  while (const size_t problem = take_number(text)) {
    const Leaning winner{static_cast<uint16_t>(take_number(text)),
                         static_cast<uint8_t>(take_number(text))};
    if (!find(problem)) settle(problem, winner);
  }
}

size_t problem_of(const Kernel& kernel) {
  if (!kernel.may_race || kernel.is_draft) return 0;
  // Where sizes are uniforms, the guards tell for which of them it was chosen.
  std::string traits = kernel.guards.text();
  for (const Dispatch& dispatch : kernel.dispatches)
    traits += dispatch.code + dispatch.groups.text();
  return std::hash<std::string>()(traits);
}

size_t take_number(std::string_view& text) {
  size_t number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  text.remove_prefix(std::min<size_t>(end - text.data() + 1, text.size()));
  return number;
}

}  // namespace sanderling::gpu
