#include "runtime/foresight.h"

namespace sanderling {
namespace {

/// Kernels change little past these lengths.
constexpr int64_t kLongestCache = 4096, kLongestPrompt = 1024;
constexpr int64_t kShortestPrompt = 16;

struct Run {
  int64_t past, added;
  int64_t past_capacity, capacity;  // if they differ, the caches move
};

/// The likeliest first.
std::vector<Run> runs_after(const CacheGroup& group) {
  const int64_t length = group.length.value();
  int64_t capacity = group.capacity.value();
  std::vector<Run> runs = {{length, 1, capacity, capacity}};
  // In steps that are too short to miss a kernel.
  do {
    const int64_t more = capacity + capacity / 4 + 2;
    runs.push_back({capacity, 1, capacity, more});
    runs.push_back({capacity + 1, 1, more, more});
    capacity = more;
  } while (capacity < kLongestCache);
  for (int64_t prompt = kShortestPrompt; prompt <= kLongestPrompt; prompt *= 4) {
    if (prompt > length - group.past_length.value()) runs.push_back({0, prompt, 0, 2 * prompt});
  }
  return runs;
}

/// Returns whether the plan would serve the run.
bool assume(const Run& run, std::span<const CacheGroup> groups, Symbols& symbols) {
  const std::vector<Dim> all = symbols.all();
  std::vector<int64_t> values = values_of(all);
  const auto set = [&](Dim length, int64_t value) {
    for (size_t i = 0; i < all.size() && !length.is_constant(); ++i) {
      if (all[i] == length) values[i] = value;
    }
  };
  for (const CacheGroup& group : groups) {
    set(group.length, run.past + run.added);
    set(group.past_length, run.past);
    set(group.length - group.past_length, run.added);
    set(group.past_capacity, run.past_capacity);
    set(group.capacity, run.capacity);
    set(group.copies, run.past_capacity != run.capacity);
  }
  symbols.assign(values);
  return groups[0].length.value() == run.past + run.added && symbols.guards().hold();
}

}  // namespace

Task<> foresee_runs(std::span<const CacheGroup> groups, Symbols& symbols,
                    std::span<const std::unique_ptr<Executable>> executables) {
  const std::vector<Run> runs = runs_after(groups[0]);
  const std::vector<int64_t> present = values_of(symbols.all());
  for (const auto& executable : executables) co_await executable->foresee(Horizon::Now);
  for (const Run& run : runs) {
    if (!assume(run, groups, symbols)) continue;
    const Horizon when = run.added == 1 ? Horizon::Soon : Horizon::Later;
    try {
      for (const auto& executable : executables) co_await executable->foresee(when);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the run will say so, if it ever comes
    }
  }
  symbols.assign(present);
}

}  // namespace sanderling
