#include "gpu/bundles.h"

#include <algorithm>

namespace sanderling::gpu {
namespace {

/// A bundle's temporaries all live at once.
constexpr size_t kMostSteps = 8;

bool can_join(Bundle bundle, const Step& next) {
  const auto is_read = [&](const Step& earlier) {
    return std::ranges::count(next.operands, earlier.results[0].storage, &Operand::storage) > 0;
  };
  return bundle.size() < kMostSteps && bundle[0].node->as<op::Map>() && next.node->as<op::Map>() &&
         std::ranges::none_of(bundle, is_read);
}

}  // namespace

std::vector<Bundle> bundles_of(const Region& region, const Pairs& pairs) {
  const auto is_pair = [&](Bundle bundle, const Step& next) {
    return pairs && bundle.size() == 1 && pairs(bundle[0], next);
  };
  std::vector<Bundle> bundles;
  for (const Step& step : region.steps) {
    if (!bundles.empty() && (can_join(bundles.back(), step) || is_pair(bundles.back(), step))) {
      bundles.back() = {bundles.back().data(), bundles.back().size() + 1};
    } else {
      bundles.emplace_back(&step, 1);
    }
  }
  return bundles;
}

bool is_empty(const Step& step) {
  return std::ranges::all_of(step.results, [](const Operand& result) {
    return std::ranges::count(result.layout.shape, 0, &Dim::value) > 0;
  });
}

int bundle_with(std::span<const Bundle> bundles, const Step& step) {
  const auto start = [](Bundle bundle) { return bundle.data(); };
  return static_cast<int>(std::ranges::upper_bound(bundles, &step, {}, start) - bundles.begin()) -
         1;
}

}  // namespace sanderling::gpu
