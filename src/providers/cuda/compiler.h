#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "providers/cuda/api.h"

namespace sanderling::cuda {

/// The machine code for one kernel's text. Needs no GPU. `architecture` is 90 for sm_90.
std::string compile(const std::string& code, int architecture);

/// The kernels that are loaded on one GPU, by their text.
class Compiler {
 public:
  explicit Compiler(int architecture) : architecture_(architecture) {}

  /// Compiles those that are new side by side, and tells `on_compile` the position of each.
  std::vector<Owned> functions(std::span<const std::string* const> codes,
                               const std::function<void(size_t)>& on_compile);
  /// If there are many, unloads those that no session holds. None may be running.
  void trim();

  int architecture() const { return architecture_; }

 private:
  int architecture_;
  std::unordered_map<std::string, Owned> loaded_;
};

}  // namespace sanderling::cuda
