#include "providers/webgpu/native/findings.h"

#include <sstream>

#include "base/native/cache.h"

namespace sanderling::webgpu {
namespace {

/// A new driver takes over its adapter's entry, so the cache does not grow.
std::string entry_for(const Gpu& gpu, const DeviceInfo& adapter) {
  const Capabilities& offered = gpu.capabilities;
  return text("self-check {} {} {} {} {} {}", adapter.name, adapter.details.at("backend"),
              offered.workgroup_threads, offered.workgroup_bytes, offered.subgroups,
              offered.matrices.lanes);
}

}  // namespace

Findings findings_for(Gpu& gpu, const DeviceInfo& adapter) {
  const auto remembered = read_cached(entry_for(gpu, adapter), adapter.details.at("driver"));
  if (!remembered) return check_afresh(gpu, adapter);
  Findings findings;
  std::istringstream lines(*remembered);
  for (std::string family; std::getline(lines, family, ' ');) std::getline(lines, findings[family]);
  return findings;
}

Findings check_afresh(Gpu& gpu, const DeviceInfo& adapter) {
  Findings findings = check_device(gpu).get();
  std::string lines;
  for (const auto& [family, finding] : findings) lines += text("{} {}\n", family, finding);
  write_cached(entry_for(gpu, adapter), adapter.details.at("driver"), lines);
  return findings;
}

}  // namespace sanderling::webgpu
