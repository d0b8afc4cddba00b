// What CUDA's own planners, in kernels/, start from. Besides code, they can dispatch calls to
// NVIDIA's libraries (routines.h).
#pragma once

#include "gpu/slabs.h"
#include "providers/cuda/routines.h"

namespace sanderling::cuda {

using namespace gpu;
using gpu::View;  // not the one of graph/layout.h

/// Kernels count elements in 32 bits.
constexpr int64_t kMostTensorBytes = (int64_t{1} << 32) - (1 << 20);
/// The threads of a subgroup.
constexpr int kWarp = 32;

struct CudaTarget : Target {
  CudaTarget(int cores, bool optimize);

  bool tf32 = false;
  /// Null if the libraries have none.
  std::function<std::shared_ptr<const Routine>(const Problem&)> routine_for;
};

inline const CudaTarget& target_of(const Kernel& kernel) {
  return static_cast<const CudaTarget&>(kernel.target);
}

/// Its dispatch's last binding is a scratch buffer, of the size that the routine asks for.
struct RoutineCall : LibraryCall {
  /// For the symbols' values of the moment.
  std::function<Problem()> problem;
};

/// For the symbols' present values.
Array array_of(const View& view);

/// Adds a call on these tensors, unless the libraries have no routine for the present sizes.
bool add_call(Kernel& kernel, const std::vector<View>& tensors,
              const std::function<decltype(Problem::work)()>& work);
/// Adds a dispatch that copies a view, and gives the dense copy.
View dense_copy(Kernel& kernel, const View& view);
/// Adds a dispatch that makes the step's result of the op's own: it applies any epilogue.
void finish_result(Kernel& kernel, const View& plain);
/// Adds a dispatch that applies a program of one input to the step's dense result, in place.
void map_result(Kernel& kernel, const Program& program);

}  // namespace sanderling::cuda
