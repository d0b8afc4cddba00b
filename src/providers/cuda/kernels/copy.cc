// The Maps that go around a library's call.
#include "gpu/kernels/map.h"
#include "providers/cuda/target.h"

namespace sanderling::cuda {
namespace {

Coordinates all_axes(const View& view) { return {axes_between(0, view.rank())}; }

/// The code defines `to`.
void transfer(const Kernel& kernel, Code& code, const View& from) {
  code.read("from", from, all_axes(from), 4);
  code.declare("void compute0(u32 i) { to(i, from(i)); }\n");
  dispatch_maps(code, {product(from.shape())}, kernel.gpu);
}

}  // namespace

View dense_copy(Kernel& kernel, const View& view) {
  View copy = kernel.scratch(view.dtype, view.shape());
  Code code(kernel);
  code.write("to", copy, all_axes(view), 4);
  transfer(kernel, code, view);
  return copy;
}

void finish_result(Kernel& kernel, const View& plain) {
  Code code(kernel);
  code.write_result("to", all_axes(plain), 4);
  transfer(kernel, code, plain);
}

void map_result(Kernel& kernel, const Program& program) {
  Node node = kernel.node;
  node.operands.resize(node.own_operands);
  node.epilogue = program;
  const View result = kernel.result();
  Code code(kernel);
  code.write_result({&node, {}, kernel.step.results}, "to", all_axes(result), 4);
  transfer(kernel, code, result);
}

}  // namespace sanderling::cuda
