#include "providers/webgpu/kernels/rows.h"

#include "codegen/teams.h"

namespace sanderling::webgpu {

using codegen::Teams;

void plan_rows(Kernel& kernel, std::string_view file, const std::vector<int>& axes,
               RowResult result, const std::function<void(Shader&)>& set_up) {
  const View x = kernel.operand(0);
  const Teams teams(x.layout, axes, busy_threads(kernel.gpu));
  const bool elementwise = result == RowResult::Elementwise;
  const int width = teams.width();
  const int64_t teams_per_group = Teams::kThreads / teams.size;
  // Where each team has a subgroup's worth of others beside it, a shuffle reaches no member.
  const bool subgroups =
      kernel.gpu.subgroups && teams.size > 1 && (!teams.across || teams_per_group < 32);
  kernel.name = text("{} {}", file, teams.name());

  // No item is larger than four words.
  Resource items;
  if (teams.split) items = kernel.scratch(DType::U32, {teams.jobs, teams.parts, width, 4}).resource;

  const auto dispatch = [&](bool reads_items, bool writes_items) {
    Shader shader(kernel);
    if (subgroups) shader.use_subgroups();
    shader.set("subgroups", subgroups);
    shader.set("elementwise", elementwise);
    shader.set("reads_items", reads_items);
    shader.set("writes_items", writes_items);
    teams.describe_to(shader);
    shader.set("element", codegen::wgsl_type(x.dtype));
    set_up(shader);

    const bool reads_x = !reads_items || elementwise;
    shader.set("reads_x", reads_x);
    if (reads_x) shader.read("x", x, teams.coordinates(), 4);
    const bool residual = reads_x && kernel.node.own_operands == 2;
    shader.set("residual", residual);
    if (residual) shader.read("residual", kernel.operand(1), teams.coordinates(), 4);
    if (teams.split) {
      shader.set("items", shader.bind(items, "Item", writes_items ? Access::Write : Access::Read));
    }
    if (!writes_items && elementwise) shader.write_result("y", teams.coordinates(), 4);
    if (!writes_items && !elementwise) shader.write_result("y", {teams.kept}, width);
    shader.dispatch(file, teams.groups_per_part() * (reads_x ? teams.parts : 1), Teams::kThreads);
  };
  if (teams.split) dispatch(false, true);
  dispatch(teams.split, false);
}

}  // namespace sanderling::webgpu
