#pragma once

#include "runtime/provider.h"

namespace sanderling::cpu {

DeviceInfo device_info();
std::unique_ptr<Provider> make_provider(const ProviderContext& context);
/// Computes constants' recipes with the provider's kernels: any op that is not a leaf, views and
/// Concat included. An op that the provider would decline is never made a recipe.
Evaluator make_evaluator();

}  // namespace sanderling::cpu
