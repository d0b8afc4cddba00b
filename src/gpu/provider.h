#pragma once

#include "gpu/kernel.h"
#include "runtime/provider.h"

namespace sanderling::gpu {

/// Answers the runtime's questions from a target's tables of kernels.
class KernelProvider : public Provider {
 public:
  explicit KernelProvider(bool deterministic) : deterministic_(deterministic) {}

  virtual const Target& target() const = 0;

  int64_t max_tensor_bytes() const override { return target().gpu.buffer_bytes; }
  std::optional<std::string> declines(const Node& node) const override;
  bool reads(const Node& node, int operand, const Layout& layout) const override;
  bool writes(const Node&, const Layout&) const override { return true; }

 private:
  bool deterministic_;
};

}  // namespace sanderling::gpu
