#include "gpu/teams.h"

#include <algorithm>

#include "base/fail.h"

namespace sanderling::gpu {
namespace {

/// Neighbouring threads that should read neighbouring quads.
constexpr int kCoalescedThreads = 8;
/// A second dispatch costs about as much as this many turns of a thread's loop.
constexpr int kTurnsWorthSplitting = 16;
/// A part leaves each thread at least this many.
constexpr int kLeastTurns = 4;
constexpr int kMostParts = 256;

bool has_unit_stride(const Layout& layout, const std::vector<int>& axes) {
  return std::ranges::any_of(
      axes, [&](int axis) { return layout.strides[axis] == 1 && layout.shape[axis] != 1; });
}

}  // namespace

Teams::Teams(const Layout& layout, const std::vector<int>& axes, int64_t busy_threads)
    : reduced(axes),
      kept(codegen::other_axes(static_cast<int>(layout.shape.size()), axes)),
      across(has_unit_stride(layout, kept) && !has_unit_stride(layout, reduced)),
      length(length_of(layout.shape, reduced)),
      jobs(ceil_div(length_of(layout.shape, kept), width())),
      turns(across ? length : ceil_div(length, 4)) {
  while (size < kThreads && should_grow(busy_threads)) size *= 2;
  // Rows are split only if they are long, and too few to keep half of the GPU busy.
  if (prefer_less(kTurnsWorthSplitting * size, turns) &&
      prefer_less(2 * size * jobs, busy_threads)) {
    const Dim wanted = ceil_div(busy_threads, size * jobs);
    parts = min(min(wanted, ceil_div(turns, kLeastTurns * size)), kMostParts);
    split = true;
  }
}

bool Teams::should_grow(int64_t busy_threads) const {
  if (!prefer_less(size, turns)) return false;
  if (!across && size < kCoalescedThreads) return true;
  // Across rows it is neighbouring teams that read neighbouring quads, so a group keeps several.
  const int side_by_side = kThreads / size;
  if (across && side_by_side <= kCoalescedThreads && prefer_less(side_by_side / 2, jobs)) {
    return false;
  }
  return prefer_less(size * jobs, busy_threads);
}

std::string Teams::name() const {
  return text("{} by {}{}", across ? "columns" : "rows", size, split ? " split" : "");
}

void Teams::describe_to(Code& code) const {
  code.set("across", across);
  code.set("ragged", !known_multiple(length, 4));
  code.set("width", width());
  code.set("team", size);
  code.set("teamwork", size > 1);
  code.set_size("jobs", jobs);
  code.set_size("turns", turns);
  code.set_size("parts", parts);
  code.set_size("length", length);
  code.set_size("groups_per_part", groups_per_part());
}

}  // namespace sanderling::gpu
