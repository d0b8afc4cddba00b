#include "gpu/kernel.h"

#include <utility>

#include "base/fail.h"
#include "gpu/followers.h"

namespace sanderling::gpu {
namespace {

const Step* follower_in(Bundle bundle, const Target& target) {
  const auto type = [&](size_t i) { return target.kernel_for(bundle[i].node->op); };
  return bundle.size() == 2 && type(0)->leads && type(1)->follows ? &bundle[1] : nullptr;
}

bool quantizes(const Step* follower) { return follower && follower->node->as<op::Quantize>(); }

Capabilities as_told(Capabilities gpu, Leaning leaning, const Step* follower) {
  if (quantizes(follower)) gpu.workgroup_bytes -= kRangeBytes;
  if (leaning.cores > 0) gpu.cores = leaning.cores;
  gpu.rank += leaning.rank;
  return gpu;
}

}  // namespace

bool View::is_whole_weight() const {
  return resource.constant && layout == Layout::dense(to_shape(resource.constant->shape));
}

Kernel::Kernel(const Region& region, Bundle bundle, const Target& target, bool draft,
               Leaning leaning)
    : bundle(bundle),
      step(bundle[0]),
      node(*step.node),
      follower(follower_in(bundle, target)),
      target(target),
      leaning(leaning),
      gpu(as_told(target.gpu, leaning, follower)),
      is_draft((draft || target.only_drafts) && target.kernel_for(node.op)->has_draft),
      region_(region) {
  guards = region.graph->symbols.record([&] {
    // Even of nothing, a Quantize has a scale.
    if (!quantizes(follower) || decide_less(0, product(result().shape())))
      target.kernel_for(node.op)->plan(*this);
    if (quantizes(follower)) target.kernel_for(follower->node->op)->plan(*this);
  });
  if (is_draft) name += " draft";
}

View Kernel::view_of(const Operand& operand) const {
  if (operand.constant) {
    return {
        operand.dtype, operand.layout, {.kind = Resource::Weight, .constant = operand.constant}};
  }
  return {operand.dtype,
          operand.layout,
          {Resource::Storage, operand.storage},
          product(region_.storages[operand.storage].type.shape)};
}

View Kernel::scratch(DType type, const Shape& shape) {
  const Dim count = product(shape);
  // Where buffers are smaller, it is the allocation that fails, and no guard is needed.
  if (gpu.buffer_bytes > INT32_MAX && decide_less(INT32_MAX, count)) {
    fail(ErrorCode::Unsupported, "{} needs a temporary of {} elements, more than kernels count",
         describe_origin(node), count.value());
  }
  const int index = static_cast<int>(scratch_bytes.size());
  scratch_bytes.push_back(count * static_cast<int64_t>(size_of(type)));
  return {type, Layout::dense(shape), {Resource::Scratch, index}, count};
}

bool Kernel::can_bind_one_more() const {
  const size_t followers = follower ? follower->operands.size() : 0;
  return std::cmp_less(step.operands.size() + step.results.size() + followers, gpu.most_bindings);
}

void Kernel::start_over() {
  dispatches.clear();
  scratch_bytes.clear();
}

}  // namespace sanderling::gpu
