#pragma once

#include <map>

#include "providers/cuda/queue.h"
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

  /// Null if there is none. Any thread may ask, and none waits for another's search.
  std::shared_ptr<const Routine> find(const Problem& problem, Search search, GpuQueue& queue);

 private:
  using Chosen = std::map<Problem, std::shared_ptr<const Routine>>;

  Routines candidates(const Problem& problem, size_t most, GpuQueue& queue);
  void trim(Chosen& chosen, GpuQueue& queue);

  std::mutex starting_cublas_;
  Owned cublas_;      // serves all threads at once
  std::mutex mutex_;  // for the two tables
  /// Apart, so that no session gets what one with other options has chosen.
  Chosen first_, fastest_;
};

}  // namespace sanderling::cuda
