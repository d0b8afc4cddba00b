// Finds out which families of kernels a device computes rightly, by small problems whose answers
// are known.
#pragma once

#include <map>

#include "base/log.h"
#include "providers/webgpu/gpu.h"

namespace sanderling::webgpu {

/// For each family that a device offers, "passed" or what went wrong.
using Findings = std::map<std::string, std::string>;
/// The one entry that is no family's. See rates.h.
constexpr const char* kRates = "rates";

/// Throws if the device is lost or full, which says nothing of its families.
Task<Findings> check_device(Gpu& gpu);

/// Takes the rates, and switches off the families that failed, with a warning for each. Throws
/// ProviderUnavailable if no kernel can be trusted.
void heed(const Findings& findings, Capabilities& capabilities, const Log& log);

}  // namespace sanderling::webgpu
