#include "providers/webgpu/kernels/rows.h"

#include <algorithm>

namespace sanderling::webgpu {
namespace {

constexpr int kThreads = 256;
/// Neighbouring threads that should read neighbouring quads.
constexpr int kCoalescedThreads = 8;
/// A second dispatch costs about as much as this many turns of a thread's loop.
constexpr int kTurnsWorthSplitting = 16;
constexpr int kMostParts = 256;

bool has_unit_stride(const Layout& layout, const std::vector<int>& axes) {
  return std::ranges::any_of(
      axes, [&](int axis) { return layout.strides[axis] == 1 && layout.shape[axis] != 1; });
}

/// How the work is shared out. A thread reads a quad in each turn of its loop.
struct Teams {
  Teams(const Layout& layout, const std::vector<int>& axes, const Capabilities& gpu)
      : reduced(axes), kept(axes_between(0, static_cast<int>(layout.shape.size()))) {
    std::erase_if(kept, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
    across = has_unit_stride(layout, kept) && !has_unit_stride(layout, reduced);
    rows = length_of(layout.shape, kept);
    length = length_of(layout.shape, reduced);
    jobs = across ? ceil_div(rows, 4) : rows;
    turns = across ? length : ceil_div(length, 4);

    while (size < kThreads && should_grow(gpu)) size *= 2;
    if (decide_less(kTurnsWorthSplitting * size, turns) &&
        decide_less(2 * size * jobs, busy_threads(gpu))) {
      const Dim wanted = ceil_div(busy_threads(gpu), size * jobs);
      parts = min(min(wanted, ceil_div(turns, 4 * size)), kMostParts);
      split = true;
    }
  }

  bool should_grow(const Capabilities& gpu) const {
    if (decide_less_equal(turns, size)) return false;
    if (!across && size < kCoalescedThreads) return true;
    const int side_by_side = kThreads / size;
    if (across && side_by_side <= kCoalescedThreads && decide_less(side_by_side / 2, jobs)) {
      return false;
    }
    return decide_less(size * jobs, busy_threads(gpu));
  }

  Coordinates coordinates() const {
    return across ? Coordinates{reduced, kept} : Coordinates{kept, reduced};
  }

  std::vector<int> reduced, kept;
  /// Whether a quad holds an element of four rows, rather than four elements of a row.
  bool across;
  Dim rows, length;
  /// A job is a row, or four of them if `across`. Its `turns` go to `parts` teams of `size`
  /// threads.
  Dim jobs, turns, parts = 1;
  int size = 1;
  bool split = false;
};

}  // namespace

void plan_rows(Kernel& kernel, std::string_view file, const std::vector<int>& axes,
               RowResult result, const std::function<void(Shader&)>& set_up) {
  const View x = kernel.operand(0);
  const Teams teams(x.layout, axes, kernel.gpu);
  const bool elementwise = result == RowResult::Elementwise;
  const int width = teams.across ? 4 : 1;
  const int64_t teams_per_group = kThreads / teams.size;
  // Where each team has a subgroup's worth of others beside it, a shuffle reaches no member.
  const bool subgroups =
      kernel.gpu.subgroups && teams.size > 1 && (!teams.across || teams_per_group < 32);
  kernel.name = text("{} {} by {}{}", file, teams.across ? "columns" : "rows", teams.size,
                     teams.split ? " split" : "");

  // No item is larger than four words.
  Resource items;
  if (teams.split) items = kernel.scratch(DType::U32, {teams.jobs, teams.parts, width, 4}).resource;

  const auto dispatch = [&](bool reads_items, bool writes_items) {
    Shader shader(kernel);
    if (subgroups) shader.use_subgroups();
    shader.set("subgroups", subgroups);
    shader.set("across", teams.across);
    shader.set("ragged", !known_multiple(teams.length, 4));
    shader.set("elementwise", elementwise);
    shader.set("reads_items", reads_items);
    shader.set("writes_items", writes_items);
    shader.set("width", width);
    shader.set("team", teams.size);
    shader.set("teamwork", teams.size > 1);
    shader.set_size("jobs", teams.jobs);
    shader.set_size("turns", teams.turns);
    shader.set_size("parts", teams.parts);
    shader.set_size("length", teams.length);
    shader.set("element", codegen::wgsl_type(x.dtype));
    set_up(shader);

    const bool reads_x = !reads_items || elementwise;
    shader.set("reads_x", reads_x);
    if (reads_x) shader.read("x", x, teams.coordinates(), 4);
    if (teams.split) {
      shader.set("items", shader.bind(items, "Item", writes_items ? Access::Write : Access::Read));
    }
    if (!writes_items && elementwise) shader.write_result("y", teams.coordinates(), 4);
    if (!writes_items && !elementwise) shader.write_result("y", {teams.kept}, width);

    const Dim groups_per_part = ceil_div(teams.jobs, teams_per_group);
    shader.set_size("groups_per_part", groups_per_part);
    shader.dispatch(file, groups_per_part * (reads_x ? teams.parts : 1), kThreads);
  };
  if (teams.split) dispatch(false, true);
  dispatch(teams.split, false);
}

}  // namespace sanderling::webgpu
