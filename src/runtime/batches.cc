#include "runtime/batches.h"

#include <algorithm>

namespace sanderling {
namespace {

/// A batch's temporaries all live at once.
constexpr size_t kMostSteps = 6;

bool can_join(Batch batch, const Step& next) {
  const auto is_read = [&](const Step& earlier) {
    return std::ranges::count(next.operands, earlier.results[0].storage, &Operand::storage) > 0;
  };
  return batch.size() < kMostSteps && batch[0].node->as<op::Map>() && next.node->as<op::Map>() &&
         std::ranges::none_of(batch, is_read);
}

}  // namespace

std::vector<Batch> batches_of(const Region& region) {
  std::vector<Batch> batches;
  for (const Step& step : region.steps) {
    if (!batches.empty() && can_join(batches.back(), step)) {
      batches.back() = {batches.back().data(), batches.back().size() + 1};
    } else {
      batches.emplace_back(&step, 1);
    }
  }
  return batches;
}

bool is_empty(const Step& step) {
  return std::ranges::all_of(step.results, [](const Operand& result) {
    return std::ranges::count(result.layout.shape, 0, &Dim::value) > 0;
  });
}

int batch_with(std::span<const Batch> batches, const Step& step) {
  const auto start = [](Batch batch) { return batch.data(); };
  return static_cast<int>(std::ranges::upper_bound(batches, &step, {}, start) - batches.begin()) -
         1;
}

}  // namespace sanderling
