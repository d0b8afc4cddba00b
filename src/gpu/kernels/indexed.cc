// The kernels that move elements by a tensor of indices.
#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

/// Up to this many indices, reading them all in every thread beats two more dispatches.
constexpr int kFewIndices = 16;
constexpr int kMostUnrolledTaps = 4;

/// Defines `checked_index(i)`, which fails the run unless indices[i] is within `length`.
void read_indices(Kernel& kernel, Code& code, Dim length) {
  const View indices = kernel.operand(1);
  if (!kernel.fault) kernel.fault = std::make_shared<Fault>(describe_origin(kernel.node));
  code.read("indices", indices, {axes_between(0, indices.rank())});
  code.set("wide_index", code.converted(indices.dtype, DType::I64, "index"));
  code.set_size("index_limit", length);
  // The number is a uniform, so that equal kernels of different nodes are compiled once.
  code.set("fault", code.uniform(kernel.fault->number));
  code.set("faults", code.bind({Resource::Faults}, "u32", Use::Atomic));
  code.include("checked_index");
}

void plan_gather(Kernel& kernel) {
  const int axis = kernel.op<op::Gather>().axis;
  const View x = kernel.operand(0);
  const View indices = kernel.operand(1);
  const Slabs result(kernel.result().shape(), axis, axis + indices.rank());
  kernel.name = "gather";

  Code code(kernel);
  read_indices(kernel, code, x.shape()[axis]);
  code.read("x", x, Slabs(x.shape(), axis).coordinates(), result.width());
  code.write_result("y", result.coordinates(), result.width());
  result.dispatch(code, "gather");
}

/// Adds the dispatches of the template `scatter_lists`, and has `reader` read the lists.
void make_lists(Kernel& kernel, bool replace, bool in_place, Code& reader) {
  const Shape updates = kernel.operand(1).shape();
  const Dim rows = kernel.result().shape()[0];
  const View heads = kernel.scratch(DType::U32, {rows});

  // In place there may be far more rows than updates, so only the heads in use are cleared.
  Code clear(kernel);
  clear.set("clear", true);
  clear.set("in_place", in_place);
  clear.set("heads", clear.bind(heads.resource, "u32", Use::Write));
  if (in_place) read_indices(kernel, clear, rows);
  Slabs(in_place ? updates : heads.shape(), 0).dispatch(clear, "scatter_lists");

  Code link(kernel);
  link.set("clear", false);
  link.set("replace", replace);
  read_indices(kernel, link, rows);
  link.set("heads", link.bind(heads.resource, "u32", Use::Atomic));
  reader.read("head", heads, {{0}});
  if (!replace) {
    const View links = kernel.scratch(DType::U32, updates);
    link.write("link", links, {{0}});
    reader.read("link", links, {{0}});
  }
  Slabs(updates, 0).dispatch(link, "scatter_lists");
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

  Code code(kernel);
  code.set("replace", replace);
  code.set("listed", listed);
  if (listed) make_lists(kernel, replace, in_place, code);
  if (!listed || in_place) {
    read_indices(kernel, code, rows);
    code.set_size("count", indices.shape()[0]);
  }
  if (!replace) code.define_combination(combine, x.dtype);
  if (!in_place) code.read("x", x, slabs.coordinates(), slabs.width());
  code.read("updates", kernel.operand(2), slabs.coordinates(), slabs.width());
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, in_place ? "scatter_in_place" : "scatter");
}

void plan_resize(Kernel& kernel) {
  const Slabs slabs(kernel.result().shape(), kernel.op<op::Resize>().axis);
  const Dim taps = kernel.operand(1).shape()[1];
  kernel.name = "resize";

  Code code(kernel);
  const bool unrolled = taps.is_constant() && taps.value() <= kMostUnrolledTaps;
  code.set("unrolled", unrolled ? taps.value() : 0);
  code.set_size("taps", taps);
  code.read("x", kernel.operand(0), slabs.coordinates(), slabs.width());
  code.read("sources", kernel.operand(1), {{0}, {1}});
  code.read("weights", kernel.operand(2), {{0}, {1}});
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, "resize");
}

}  // namespace

extern const KernelType kGather = {
    .plan = plan_gather, .extra_bindings = 1, .has_draft = true, .leads = true};
extern const KernelType kScatter = {.plan = plan_scatter, .extra_bindings = 1};
extern const KernelType kResize = {.plan = plan_resize, .has_draft = true, .leads = true};

}  // namespace sanderling::gpu
