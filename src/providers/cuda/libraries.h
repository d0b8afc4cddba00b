#pragma once

#include <map>

#include "providers/cuda/gpu.h"
#include "providers/cuda/routines.h"

namespace sanderling::cuda {

/// cuBLASLt and cuDNN on one GPU, and the routine that was chosen for each problem.
class Libraries {
 public:
  enum class Search {
    Heuristic,    // the library's first choice, which is the same in every process
    Race,         // the fastest of several
    EarlierRace,  // the fastest if that is known, and else the first choice
  };

  explicit Libraries(Gpu& gpu) : gpu_(gpu) {}

  /// Null if there is none.
  std::shared_ptr<const Routine> find(const Problem& problem, Search search);

 private:
  Routines candidates(const Problem& problem, size_t most);
  /// Buffers of zeros for the problem's tensors and the routines' scratch. None if there is no
  /// room.
  std::vector<std::shared_ptr<Buffer>> buffers_for(const Problem& problem,
                                                   const Routines& routines);
  std::vector<Address> addresses_of(std::span<const std::shared_ptr<Buffer>> buffers) const;
  Routines keeping_infinities(const Problem& problem, Routines routines);
  std::shared_ptr<const Routine> fastest(const Problem& problem, const Routines& routines);

  Gpu& gpu_;
  Owned cublas_, cudnn_;
  /// Apart, so that no session gets what one with other options has chosen.
  std::map<Problem, std::shared_ptr<const Routine>> first_, fastest_;
};

}  // namespace sanderling::cuda
