// The kernels that take each element from another place.
#include "providers/cuda/code.h"

namespace sanderling::cuda {
namespace {

/// Up to this many indices, reading them all in every thread beats two more launches.
constexpr int kFewIndices = 16;

void plan_pad(Kernel& kernel) {
  const auto& op = kernel.op<op::Pad>();
  const View x = kernel.operand(0);
  const Shape padded = kernel.result().shape();
  int axes = x.rank();
  while (axes > 1 && padded[axes - 1] == x.shape()[axes - 1]) --axes;
  const Slabs slabs(padded, 0, axes);
  kernel.name = "pad";

  Code code(kernel);
  code.set("fill", op.mode == op::Pad::Fill);
  code.set("reflect", op.mode == op::Pad::Reflect);
  code.set("wrap", op.mode == op::Pad::Wrap);
  code.set("axes", axes);
  code.set_sizes("lengths", x.shape());
  code.set_sizes("before", op.before);
  code.set_sizes("padded", padded);
  code.set_sizes("strides", Layout::dense({padded.begin(), padded.begin() + axes}).strides);
  code.read("x", x, slabs.coordinates(), slabs.width());
  if (op.mode == op::Pad::Fill) code.read("filler", kernel.operand(1), {{}});
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, "pad");
}

void plan_gather(Kernel& kernel) {
  const int axis = kernel.op<op::Gather>().axis;
  const View x = kernel.operand(0), indices = kernel.operand(1);
  const Slabs slabs(kernel.result().shape(), axis, axis + indices.rank());
  kernel.name = "gather";

  Code code(kernel);
  code.read_indices(indices, x.shape()[axis]);
  code.read("x", x, Slabs(x.shape(), axis).coordinates(), slabs.width());
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, "gather");
}

/// Adds the commands that make the lists of scatter_lists.cu, and shows them to `reader`.
void make_lists(Kernel& kernel, bool replace, bool in_place, Code& reader) {
  const View indices = kernel.operand(1);
  const Dim rows = kernel.result().shape()[0];
  const View heads = kernel.scratch(DType::U32, {rows});
  const View links = kernel.scratch(DType::U32, indices.shape());
  for (const bool clear : {true, false}) {
    Code code(kernel);
    code.set("clear", clear);
    code.set("in_place", in_place);
    code.set("replace", replace);
    code.set("heads", code.bind(heads.resource));
    code.write("link", links, {{0}});
    code.read_indices(indices, rows);
    Slabs(clear && !in_place ? heads.shape() : links.shape(), 0).dispatch(code, "scatter_lists");
  }
  reader.read("head", heads, {{0}});
  reader.read("link", links, {{0}});
}

void plan_scatter(Kernel& kernel) {
  const op::Combine combine = kernel.op<op::Scatter>().combine;
  const bool replace = combine == op::Combine::Replace;
  const View x = kernel.operand(0), indices = kernel.operand(1);
  const bool listed = decide_less(kFewIndices, indices.shape()[0]);
  const Dim rows = kernel.result().shape()[0];
  const bool in_place = !decide_equal(x.shape()[0], rows);
  const Slabs slabs(in_place ? kernel.operand(2).shape() : kernel.result().shape(), 0);
  kernel.name = listed ? "scatter by lists" : "scatter";

  Code code(kernel);
  code.set("replace", replace);
  code.set("listed", listed);
  code.set_size("count", indices.shape()[0]);
  if (listed) make_lists(kernel, replace, in_place, code);
  if (!listed || in_place) code.read_indices(indices, rows);
  if (!replace) code.define_combination(combine, x.dtype);
  if (!in_place) code.read("x", x, slabs.coordinates(), slabs.width());
  code.read("updates", kernel.operand(2), slabs.coordinates(), slabs.width());
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, in_place ? "scatter_in_place" : "scatter");
}

void plan_resize(Kernel& kernel) {
  const Slabs slabs(kernel.result().shape(), kernel.op<op::Resize>().axis);
  kernel.name = "resize";

  Code code(kernel);
  code.set_size("taps", kernel.operand(1).shape()[1]);
  code.read("x", kernel.operand(0), slabs.coordinates(), slabs.width());
  code.read("sources", kernel.operand(1), {{0}, {1}});
  code.read("weights", kernel.operand(2), {{0}, {1}});
  code.write_result("y", slabs.coordinates(), slabs.width());
  slabs.dispatch(code, "resize");
}

}  // namespace

extern const KernelType kPad = {.plan = plan_pad};
extern const KernelType kGather = {.plan = plan_gather};
extern const KernelType kScatter = {.plan = plan_scatter};
extern const KernelType kResize = {.plan = plan_resize};

}  // namespace sanderling::cuda
