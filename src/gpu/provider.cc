#include "gpu/provider.h"

#include "base/fail.h"
#include "codegen/expression.h"
#include "gpu/followers.h"
#include "runtime/determinism.h"

namespace sanderling::gpu {
namespace {

/// Whether its result is a temporary that only the next step reads.
bool is_passed_on(const Region& region, const Step& step) {
  const Storage& storage = region.storages[step.results[0].storage];
  const auto index = &step - region.steps.data();
  return !storage.external && storage.first_step == index && storage.last_step == index + 1;
}

}  // namespace

KernelQueue* KernelProvider::queue() {
  Queue& own = queues_.get([&] { return memory_->open_queue(*context.statistics); });
  return &static_cast<KernelQueue&>(own);
}

CompiledRegion KernelProvider::compile(const Region& region) {
  const auto pairs = [&](const Step& first, const Step& next) {
    const KernelType& type = *target().kernel_for(first.node->op);
    return context.optimize &&
           (can_follow(region, first, next, target()) ||
            (type.pairs && is_passed_on(region, first) && type.pairs(first, next, target().gpu)));
  };
  return [this, catalogue = std::make_shared<Catalogue>(region, pairs)] {
    return make_executable(*catalogue);
  };
}

std::optional<std::string> KernelProvider::declines(const Node& node) const {
  if (context.deterministic) {
    if (auto reason = why_not_deterministic_on_gpu(node)) return reason;
  }
  const Capabilities& gpu = target().gpu;
  const KernelType* kernel = target().kernel_for(node.op);
  if (!kernel) return text("{} has no kernel for {}", target().name, name_of(node.op));
  if (const auto type = codegen::foreign_type(node)) {
    return text("{} has no {}", target().name, name_of(*type));
  }
  if (!node.epilogue.empty() && !kernel->fuses) return "the kernel takes no epilogue";
  const auto bindings =
      std::ssize(node.operands) + std::ssize(node.results) + kernel->extra_bindings;
  if (!gpu.pointers && bindings > gpu.most_bindings) {
    return text("it needs {} buffers, and a shader may bind {}", bindings, gpu.most_bindings);
  }
  return kernel->declines ? kernel->declines(node, gpu) : std::nullopt;
}

bool KernelProvider::reads(const Node& node, int operand, const Layout& layout) const {
  const KernelType* kernel = target().kernel_for(node.op);
  return !kernel->reads || kernel->reads(node, operand, layout);
}

}  // namespace sanderling::gpu
