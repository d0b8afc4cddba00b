#include "codegen/teams.h"

#include <algorithm>

#include "base/fail.h"

namespace sanderling::codegen {
namespace {

/// Neighbouring threads that should read neighbouring quads.
constexpr int kCoalescedThreads = 8;
/// A second dispatch costs about as much as this many turns of a thread's loop.
constexpr int kTurnsWorthSplitting = 16;
constexpr int kMostParts = 256;

bool has_unit_stride(const Layout& layout, const std::vector<int>& axes) {
  return std::ranges::any_of(
      axes, [&](int axis) { return layout.strides[axis] == 1 && layout.shape[axis] != 1; });
}

}  // namespace

Teams::Teams(const Layout& layout, const std::vector<int>& axes, int64_t busy_threads)
    : reduced(axes),
      kept(other_axes(static_cast<int>(layout.shape.size()), axes)),
      across(has_unit_stride(layout, kept) && !has_unit_stride(layout, reduced)),
      length(length_of(layout.shape, reduced)),
      jobs(ceil_div(length_of(layout.shape, kept), width())),
      turns(across ? length : ceil_div(length, 4)) {
  while (size < kThreads && should_grow(busy_threads)) size *= 2;
  if (decide_less(kTurnsWorthSplitting * size, turns) &&
      decide_less(2 * size * jobs, busy_threads)) {
    const Dim wanted = ceil_div(busy_threads, size * jobs);
    parts = min(min(wanted, ceil_div(turns, 4 * size)), kMostParts);
    split = true;
  }
}

bool Teams::should_grow(int64_t busy_threads) const {
  if (decide_less_equal(turns, size)) return false;
  if (!across && size < kCoalescedThreads) return true;
  const int side_by_side = kThreads / size;
  if (across && side_by_side <= kCoalescedThreads && decide_less(side_by_side / 2, jobs)) {
    return false;
  }
  return decide_less(size * jobs, busy_threads);
}

std::string Teams::name() const {
  return text("{} by {}{}", across ? "columns" : "rows", size, split ? " split" : "");
}

void Teams::describe_to(Generator& kernel) const {
  kernel.set("across", across);
  kernel.set("ragged", !known_multiple(length, 4));
  kernel.set("width", width());
  kernel.set("team", size);
  kernel.set("teamwork", size > 1);
  kernel.set_size("jobs", jobs);
  kernel.set_size("turns", turns);
  kernel.set_size("parts", parts);
  kernel.set_size("length", length);
  kernel.set_size("groups_per_part", groups_per_part());
}

}  // namespace sanderling::codegen
