// The kernels that move elements by a tensor of indices.
#include "providers/webgpu/kernels/combine.h"

namespace sanderling::webgpu {
namespace {

/// Up to this many indices, reading them all in every thread beats two more dispatches.
constexpr int kFewIndices = 16;
constexpr int kMostUnrolledTaps = 4;

/// Sets what checked_index.wgsl needs.
void read_indices(Shader& shader, const View& indices, Dim length) {
  shader.read("indices", indices, {axes_between(0, indices.rank())});
  shader.set("wide_index", codegen::convert(indices.dtype, DType::I64, "index"));
  shader.set_size("length", length);
  shader.can_fault("index {} is out of range");
}

void plan_gather(Kernel& kernel) {
  const int axis = kernel.op<op::Gather>().axis;
  const View x = kernel.operand(0);
  const View indices = kernel.operand(1);
  const Slabs result(kernel.result().shape(), axis, axis + indices.rank());
  kernel.name = "gather";

  Shader shader(kernel);
  read_indices(shader, indices, x.shape()[axis]);
  shader.read("x", x, Slabs(x.shape(), axis).coordinates(), result.width());
  shader.write_result("y", result.coordinates(), result.width());
  result.dispatch(shader, "gather");
}

/// Has `reader` bind the lists of scatter_lists.wgsl, after the dispatches that make them.
void make_lists(Kernel& kernel, bool replace, bool in_place, Shader& reader) {
  const View indices = kernel.operand(1);
  const Dim rows = kernel.result().shape()[0];
  const Resource heads = kernel.scratch(DType::U32, {rows}).resource;

  Shader clear(kernel);
  clear.set("clear", true);
  clear.set("heads", clear.bind(heads, "u32", Access::Write));
  clear.set("in_place", in_place);
  if (in_place) read_indices(clear, indices, rows);
  Slabs(in_place ? indices.shape() : Shape{rows}, 0).dispatch(clear, "scatter_lists");

  Shader link(kernel);
  link.set("clear", false);
  link.set("replace", replace);
  read_indices(link, indices, rows);
  link.set("heads", link.bind(heads, "atomic<u32>", Access::Write));
  reader.set("heads", reader.bind(heads, "u32", Access::Read));
  if (!replace) {
    const Resource links = kernel.scratch(DType::U32, indices.shape()).resource;
    link.set("links", link.bind(links, "u32", Access::Write));
    reader.set("links", reader.bind(links, "u32", Access::Read));
  }
  Slabs(indices.shape(), 0).dispatch(link, "scatter_lists");
}

void plan_scatter(Kernel& kernel) {
  const op::Combine combine = kernel.op<op::Scatter>().combine;
  const bool replace = combine == op::Combine::Replace;
  const View x = kernel.operand(0);
  const View indices = kernel.operand(1);
  const bool listed = decide_less(kFewIndices, indices.shape()[0]);
  const Dim rows = kernel.result().shape()[0];
  const bool in_place = !decide_equal(x.shape()[0], rows);
  const Slabs slabs(in_place ? kernel.operand(2).shape() : kernel.result().shape(), 0);
  kernel.name = listed ? "scatter by lists" : "scatter";

  Shader shader(kernel);
  shader.set("replace", replace);
  shader.set("listed", listed);
  if (listed) make_lists(kernel, replace, in_place, shader);
  if (!listed || in_place) {
    read_indices(shader, indices, rows);
    shader.set_size("count", indices.shape()[0]);
  }
  if (!replace) set_combination(shader, combine, x.dtype);
  if (!in_place) shader.read("x", x, slabs.coordinates(), slabs.width());
  shader.read("updates", kernel.operand(2), slabs.coordinates(), slabs.width());
  shader.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(shader, in_place ? "scatter_in_place" : "scatter");
}

void plan_resize(Kernel& kernel) {
  const Slabs slabs(kernel.result().shape(), kernel.op<op::Resize>().axis);
  const Dim taps = kernel.operand(1).shape()[1];
  kernel.name = "resize";

  Shader shader(kernel);
  const bool unrolled = taps.is_constant() && taps.value() <= kMostUnrolledTaps;
  shader.set("unrolled", unrolled ? taps.value() : 0);
  shader.set_size("taps", taps);
  shader.read("x", kernel.operand(0), slabs.coordinates(), slabs.width());
  shader.read("sources", kernel.operand(1), {{0}, {1}});
  shader.read("weights", kernel.operand(2), {{0}, {1}});
  shader.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(shader, "resize");
}

}  // namespace

extern const KernelType kGather = {.plan = plan_gather, .fuses = true, .extra_bindings = 1};
extern const KernelType kScatter = {.plan = plan_scatter, .fuses = true, .extra_bindings = 1};
extern const KernelType kResize = {.plan = plan_resize, .fuses = true};

}  // namespace sanderling::webgpu
