#include "runtime/fixed_caches.h"

#include <algorithm>

#include "base/prefix.h"

namespace sanderling {
namespace {

std::optional<KeptInput> kept_by_scatter(const Node& node, const Uses& uses) {
  Value past = node.operands[0];
  while (past.as<op::Reshape>() && uses.of(past) == 1) past = past.node->operands[0];
  if (!past.as<op::Input>() || uses.of(past) != 1) return std::nullopt;
  return KeptInput{past.as<op::Input>()->index, {0}};
}

std::optional<KeptInput> kept_by_concat(const Node& node, int axis, const Uses& uses) {
  Value past;
  std::vector<size_t> kept;
  Dim start = 0;
  for (size_t i = 0; i < node.operands.size(); start = start + node.operands[i++].dim(axis)) {
    const Value part = node.operands[i];
    const auto* slice = part.as<op::Slice>();
    if (!slice || *slice != op::Slice{axis, start, part.dim(axis), 1}) continue;
    const Value whole = part.node->operands[0];
    if (!past && whole.as<op::Input>() && whole.type() == node.results[0]) past = whole;
    if (whole == past && uses.of(part) == 1) kept.push_back(i);
  }
  if (!past || uses.of(past) != std::ssize(kept)) return std::nullopt;
  return KeptInput{past.as<op::Input>()->index, std::move(kept)};
}

/// A device's kernels work on a copy of a tensor that starts elsewhere.
constexpr uintptr_t kDeviceAlignment = 16;

/// Where a tensor's bytes are. A buffer that has no address stands for itself.
struct Extent {
  const DeviceMemory* memory = nullptr;
  uintptr_t begin = 0;
  size_t bytes = 0;

  bool overlaps(const Extent& other) const {
    return memory == other.memory &&
           std::max(begin, other.begin) < std::min(begin + bytes, other.begin + other.bytes);
  }
  bool operator==(const Extent&) const = default;
};

Extent extent_of(const Tensor& tensor) {
  if (!tensor) return {};
  const Buffer* buffer = TensorAccess::buffer(tensor).get();
  if (buffer->prefix && !buffer->prefix->rows().storage) buffer = buffer->prefix->dense().get();
  const DeviceMemory* memory = buffer->memory.get();
  if (buffer->prefix || (memory && !memory->has_addresses())) {
    return {memory, reinterpret_cast<uintptr_t>(buffer), 1};
  }
  return {memory, reinterpret_cast<uintptr_t>(memory ? memory->address_of(*buffer) : buffer->host),
          byte_count(tensor.dtype(), tensor.shape())};
}

bool is_spent(int index, const Stage& stage) {
  return std::ranges::count(stage.releases, index) &&
         !std::ranges::count(stage.moves, index, &std::pair<int, int>::second) &&
         !(stage.call && std::ranges::count(stage.call->arguments, index));
}

/// The caller's targets and what the registers hold, as one stage starts.
class Holdings {
 public:
  Holdings(std::span<const Register> registers, std::span<const Tensor> targets) {
    std::ranges::transform(targets, std::back_inserter(targets_), extent_of);
    for (const Register& contents : registers) {
      const auto* tensor = std::get_if<Tensor>(&contents.value);
      held_.push_back(tensor ? extent_of(*tensor) : Extent());
      has_sequence_ |= !tensor && !std::holds_alternative<std::monostate>(contents.value);
    }
  }

  bool may_overwrite(int index, const DeviceMemory* memory) const {
    const Extent& past = held_[index];
    if (past.memory != memory || !std::ranges::count(targets_, past)) return false;
    if (memory && memory->has_addresses() && past.begin % kDeviceAlignment != 0) return false;
    const auto overlaps = [&](const Extent& other) { return past.overlaps(other); };
    return !has_sequence_ && std::ranges::count_if(held_, overlaps) == 1;
  }

 private:
  std::vector<Extent> targets_, held_;
  bool has_sequence_ = false;  // which might hold a past too
};

}  // namespace

std::optional<KeptInput> kept_input(const Node& node, const Uses& uses) {
  if (node.results[0].dtype == DType::String) return std::nullopt;
  if (const auto* concat = node.as<op::Concat>()) return kept_by_concat(node, concat->axis, uses);
  const auto* scatter = node.as<op::Scatter>();
  const bool replaces = scatter && scatter->combine == op::Combine::Replace;
  return replaces ? kept_by_scatter(node, uses) : std::nullopt;
}

bool share_memory(const Tensor& a, const Tensor& b) {
  return a && b && extent_of(a) == extent_of(b);
}

void mark_targets(std::span<Register> registers, std::span<const Tensor> targets) {
  if (targets.empty()) return;
  std::vector<Extent> extents;
  std::ranges::transform(targets, std::back_inserter(extents), extent_of);
  for (Register& contents : registers) {
    const auto* tensor = std::get_if<Tensor>(&contents.value);
    contents.is_target = tensor && *tensor && std::ranges::count(extents, extent_of(*tensor)) > 0;
  }
}

std::vector<std::shared_ptr<Buffer>> place_fixed_caches(std::span<const FixedCache> caches,
                                                        const Stage& stage,
                                                        std::span<const Register> registers,
                                                        std::span<const Tensor> targets) {
  if (caches.empty()) return {};
  const Holdings holdings(registers, targets);
  std::vector<std::shared_ptr<Buffer>> places;
  std::vector<Dim> symbols;
  std::vector<int64_t> copies;
  for (const FixedCache& cache : caches) {
    const bool in_place = holdings.may_overwrite(cache.input, cache.writer->memory().get()) &&
                          is_spent(cache.input, stage);
    const auto& past = std::get<Tensor>(registers[cache.input].value);
    places.push_back(in_place ? TensorAccess::buffer(dense(past)) : nullptr);
    symbols.push_back(cache.copies);
    copies.push_back(in_place ? 0 : 1);
  }
  stage.graph->symbols.assign(symbols, copies);
  return places;
}

}  // namespace sanderling
