#include "gpu/kernels/map.h"

#include <algorithm>
#include <utility>

namespace sanderling::gpu {
namespace {

using Maps = std::vector<const Step*>;

Dim count_of(const Step& map) { return product(map.results[0].layout.shape); }

Code code_for(Kernel& kernel, const Maps& maps) {
  Code code(kernel);
  for (size_t i = 0; i < maps.size(); ++i) {
    const int rank = maps[i]->node->result().rank();
    code.write_result(*maps[i], text("compute{}", i), {axes_between(0, rank)}, 4);
  }
  return code;
}

void dispatch(Kernel& kernel, const Maps& maps) {
  Shape counts;
  for (const Step* map : maps) counts.push_back(count_of(*map));
  Code code = code_for(kernel, maps);
  dispatch_maps(code, counts, kernel.gpu);
}

bool can_join(Kernel& kernel, Maps maps, const Step& next) {
  if (kernel.gpu.pointers) return true;
  // A result that two Maps share cannot be bound as different types.
  const auto element = [&](const Step* map) {
    const Code code = code_for(kernel, {map});
    const auto is_written = [](const Binding& binding) { return binding.use != Use::Read; };
    const Binding& result = *std::ranges::find_if(code.bindings(), is_written);
    return std::pair(result.element, result.use);
  };
  const auto clashes = [&](const Step* map) {
    return map->results[0].storage == next.results[0].storage && element(map) != element(&next);
  };
  if (std::ranges::any_of(maps, clashes)) return false;
  maps.push_back(&next);
  return std::ssize(code_for(kernel, maps).bindings()) <= kernel.gpu.most_bindings;
}

void plan(Kernel& kernel) {
  Maps maps;
  bool only_copies = true;
  for (const Step& map : kernel.bundle) {
    // A Map that is alone is not empty, and needs no guard to say so.
    if (kernel.bundle.size() > 1 && !decide_less(0, count_of(map))) continue;
    if (!maps.empty() && !can_join(kernel, maps, map)) dispatch(kernel, std::exchange(maps, {}));
    maps.push_back(&map);
    only_copies = only_copies && is_copy(map.node->as<op::Map>()->program);
  }
  dispatch(kernel, maps);
  kernel.name = only_copies ? "copy" : "map";
}

}  // namespace

void dispatch_maps(Code& code, const Shape& counts, const Capabilities& gpu) {
  Dim groups = 0;
  for (const Dim count : counts) groups = groups + ceil_div(count, 4 * gpu.map_threads);
  code.set("maps", std::ssize(counts));
  code.set_sizes("counts", counts);
  code.dispatch("map", groups, gpu.map_threads);
}

extern const KernelType kMap = {.plan = plan, .has_draft = true, .follows = true};

}  // namespace sanderling::gpu
