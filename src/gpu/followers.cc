#include "gpu/followers.h"

#include <algorithm>

namespace sanderling::gpu {
namespace {

bool has_storage(std::span<const Operand> operands, int storage) {
  return std::ranges::count(operands, storage, &Operand::storage) > 0;
}

/// Whether each of its elements comes from the same one of the leader's.
bool can_map(const Region& region, const Step& leader, const Step& map) {
  const Operand& given = leader.results[0];
  const auto reads_otherwise = [&](const Operand& operand) {
    return operand.storage == given.storage && operand.layout != given.layout;
  };
  // A dispatch may not write a buffer that it reads, and a caller may bind one buffer twice.
  const int result = map.results[0].storage;
  return std::ranges::none_of(map.operands, reads_otherwise) && !region.storages[result].external &&
         !has_storage(leader.operands, result);
}

bool can_range(const Layout& given, const Layout& read, const Capabilities& gpu) {
  // Planners count on the default memory.
  return given.is_dense() && read.is_dense() && given.offset == read.offset &&
         product(given.shape) == product(read.shape) &&
         gpu.workgroup_bytes >= Capabilities().workgroup_bytes + kRangeBytes;
}

}  // namespace

bool can_follow(const Region& region, const Step& leader, const Step& next, const Target& target) {
  const KernelType& type = *target.kernel_for(leader.node->op);
  const Operand& given = leader.results[0];
  if (!type.leads || !target.kernel_for(next.node->op)->follows ||
      !has_storage(next.operands, given.storage))
    return false;
  const auto bindings =
      std::ssize(leader.operands) + type.extra_bindings + std::ssize(next.operands);
  if (!target.gpu.pointers && bindings >= target.gpu.most_bindings) return false;
  return next.node->as<op::Map>() ? can_map(region, leader, next)
                                  : can_range(given.layout, next.operands[0].layout, target.gpu);
}

}  // namespace sanderling::gpu
