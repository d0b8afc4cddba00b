#pragma once

#include <map>

#include "providers/cuda/gpu.h"
#include "providers/cuda/routines.h"

namespace sanderling::cuda {

/// cuBLASLt and cuDNN on one GPU, and the routine that was chosen for each problem.
class Libraries {
 public:
  explicit Libraries(Gpu& gpu) : gpu_(gpu) {}

  /// Null if there is none. With `race`, a problem that is new gets the fastest of several.
  std::shared_ptr<const Routine> find(const Problem& problem, bool race);

 private:
  Routines candidates(const Problem& problem, size_t most);
  std::shared_ptr<const Routine> fastest(const Problem& problem, const Routines& routines);

  Gpu& gpu_;
  Owned cublas_, cudnn_;
  std::map<Problem, std::shared_ptr<const Routine>> chosen_;
};

}  // namespace sanderling::cuda
