#include "providers/webgpu/native/findings.h"

#include <sstream>

namespace sanderling::webgpu {

Findings findings_for(NativeGpu& gpu) {
  const auto remembered = gpu.read_entry("self-check");
  if (!remembered) return check_afresh(gpu);
  Findings findings;
  std::istringstream lines(*remembered);
  for (std::string family; std::getline(lines, family, ' ');) std::getline(lines, findings[family]);
  return findings;
}

Findings check_afresh(NativeGpu& gpu) {
  Findings findings = check_device(gpu).get();
  std::string lines;
  for (const auto& [family, finding] : findings) lines += text("{} {}\n", family, finding);
  gpu.write_entry("self-check", lines);
  return findings;
}

}  // namespace sanderling::webgpu
