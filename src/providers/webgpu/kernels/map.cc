#include <algorithm>

#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

constexpr int kThreads = 128;

using Maps = std::vector<const Step*>;

Dim count_of(const Step& map) { return product(map.results[0].layout.shape); }

Shader shader_for(Kernel& kernel, const Maps& maps) {
  Shader shader(kernel);
  for (size_t i = 0; i < maps.size(); ++i) {
    const int rank = maps[i]->node->result().rank();
    shader.write_result(*maps[i], text("compute{}", i), {axes_between(0, rank)}, 4);
  }
  return shader;
}

void dispatch(Kernel& kernel, const Maps& maps) {
  Shape counts;
  Dim groups = 0;
  for (const Step* map : maps) {
    counts.push_back(count_of(*map));
    groups = groups + ceil_div(counts.back(), 4 * kThreads);
  }
  Shader shader = shader_for(kernel, maps);
  shader.set("maps", std::ssize(maps));
  shader.set_sizes("counts", counts);
  shader.dispatch("map", groups, kThreads);
}

/// Two Maps might bind a result that they share as different types.
bool can_join(Kernel& kernel, Maps maps, const Step& next) {
  const auto result = [](const Step* map) { return map->results[0].storage; };
  if (std::ranges::count(maps, result(&next), result)) return false;
  maps.push_back(&next);
  return shader_for(kernel, maps).bindings() <= kernel.gpu.storage_buffers;
}

void plan(Kernel& kernel) {
  Maps maps;
  bool only_copies = true;
  for (const Step& map : kernel.batch) {
    if (kernel.batch.size() > 1 && !decide_less(0, count_of(map))) continue;
    if (!maps.empty() && !can_join(kernel, maps, map)) dispatch(kernel, std::exchange(maps, {}));
    maps.push_back(&map);
    only_copies = only_copies && is_copy(map.node->as<op::Map>()->program);
  }
  dispatch(kernel, maps);
  kernel.name = only_copies ? "copy" : "map";
}

}  // namespace

extern const KernelType kMap = {.plan = plan};

}  // namespace sanderling::webgpu
