// The kernels in which each element stands alone.
#include <algorithm>

#include "providers/cuda/code.h"

namespace sanderling::cuda {
namespace {

constexpr int kThreads = 256;

Coordinates all_axes(size_t rank) { return {axes_between(0, static_cast<int>(rank))}; }

/// The code defines compute0(i), compute1(i), ... for the quads of results of these sizes.
void dispatch_quads(Code& code, const Shape& counts) {
  Dim groups = 0;
  for (const Dim count : counts) groups = groups + ceil_div(count, int64_t{4} * kThreads);
  code.set("maps", std::ssize(counts));
  code.set_sizes("counts", counts);
  code.dispatch("map", groups, kThreads);
}

void plan_map(Kernel& kernel) {
  Code code(kernel);
  Shape counts;
  bool only_copies = true;
  for (const Step& map : kernel.batch) {
    const Shape& shape = map.results[0].layout.shape;
    if (kernel.batch.size() > 1 && !decide_less(0, product(shape))) continue;
    code.write_result(map, text("compute{}", counts.size()), all_axes(shape.size()), 4);
    counts.push_back(product(shape));
    only_copies = only_copies && is_copy(map.node->as<op::Map>()->program);
  }
  kernel.name = only_copies ? "copy" : "map";
  dispatch_quads(code, counts);
}

/// The code defines `to`.
void transfer(Code& code, const View& from) {
  code.read("from", from, all_axes(from.rank()), 4);
  code.declare("void compute0(u32 i) { to(i, from(i)); }\n");
  dispatch_quads(code, {product(from.shape())});
}

void plan_iota(Kernel& kernel) {
  kernel.name = "iota";
  Code code(kernel);
  code.write_result("y", {{0}});
  Slabs(kernel.result().shape(), 0).dispatch(code, "iota");
}

void plan_random(Kernel& kernel) {
  const uint64_t seed = kernel.op<op::Random>().seed;
  const View result = kernel.result();
  kernel.name = "random";

  Code code(kernel);
  code.set("draw", code.uniform(0));
  code.set("seed_low", code.uniform(static_cast<uint32_t>(seed)));
  code.set("seed_high", code.uniform(static_cast<uint32_t>(seed >> 32)));
  code.write_result("y", all_axes(result.rank()));
  Slabs(result.shape(), 0, result.rank()).dispatch(code, "random");
  kernel.commands.back().draws = true;
}

}  // namespace

View dense_copy(Kernel& kernel, const View& view) {
  View copy = kernel.scratch(view.dtype, view.shape());
  Code code(kernel);
  code.write("to", copy, all_axes(view.rank()), 4);
  transfer(code, view);
  return copy;
}

void finish_result(Kernel& kernel, const View& plain) {
  Code code(kernel);
  code.write_result("to", all_axes(plain.rank()), 4);
  transfer(code, plain);
}

extern const KernelType kMap = {.plan = plan_map};
extern const KernelType kIota = {.plan = plan_iota};
extern const KernelType kRandom = {.plan = plan_random};

}  // namespace sanderling::cuda
