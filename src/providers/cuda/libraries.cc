#include "providers/cuda/libraries.h"

#include <algorithm>
#include <cmath>

#include "base/scalar.h"

namespace sanderling::cuda {
namespace {

constexpr size_t kMostProblems = 2048;
constexpr size_t kRacers = 12, kMostTried = 24;
constexpr size_t kElementsProbed = 1 << 15;
constexpr int kLaps = 3;
/// Where the result has fewer elements, every algorithm takes about as long as a launch.
constexpr int64_t kElementsWorthRacing = 256;

/// In the order of the problem's tensors.
std::vector<Array> arrays_of(const Problem& problem) {
  const auto with = [](std::vector<Array> arrays, const Ending& ending) {
    if (ending.residual) arrays.push_back(*ending.residual);
    if (ending.bias) arrays.push_back(*ending.bias);
    return arrays;
  };
  if (const auto* gemm = std::get_if<Gemm>(&problem.work)) {
    return with({gemm->a, gemm->b, gemm->y}, gemm->ending);
  }
  const auto& convolution = std::get<Convolution>(problem.work);
  return with({convolution.x, convolution.w, convolution.y}, convolution.ending);
}

/// The elements from its first to its last.
int64_t reach_of(const Array& array) {
  int64_t reach = 1;
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    reach += (array.shape[axis] - 1) * array.strides[axis];
  }
  return reach;
}

/// Buffers of zeros for the problem's tensors and the routines' scratch. None if there is no room.
std::vector<std::shared_ptr<Buffer>> buffers_for(const Problem& problem, const Routines& routines,
                                                 GpuQueue& queue) {
  if (routines.empty()) return {};
  std::vector<size_t> sizes;
  for (const Array& array : arrays_of(problem)) {
    const auto* gemm = std::get_if<Gemm>(&problem.work);
    const bool is_wide = gemm && gemm->widens && sizes.size() >= 2;
    sizes.push_back(reach_of(array) * size_of(is_wide ? DType::F32 : problem.type));
  }
  sizes.push_back(std::ranges::max(routines, {}, &Routine::workspace_bytes)->workspace_bytes);

  std::vector<std::shared_ptr<Buffer>> buffers;
  for (const size_t bytes : sizes) {
    try {
      buffers.push_back(queue.gpu.allocate(bytes));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::OutOfMemory) throw;
      return {};
    }
    driver().fill(queue.gpu.address_of(*buffers.back()), 0, bytes, queue.gpu.stream());
  }
  return buffers;
}

std::vector<Address> addresses_of(std::span<const std::shared_ptr<Buffer>> buffers,
                                  GpuQueue& queue) {
  std::vector<Address> addresses;
  for (const std::shared_ptr<Buffer>& buffer : buffers)
    addresses.push_back(queue.gpu.address_of(*buffer));
  return addresses;
}

/// Some of cuDNN's engines for halves give zero for minus infinity, and no note says which.
Routines keeping_infinities(const Problem& problem, Routines routines, GpuQueue& queue) {
  const std::vector<std::shared_ptr<Buffer>> buffers = buffers_for(problem, routines, queue);
  if (buffers.empty()) return routines;
  const std::vector<Address> addresses = addresses_of(buffers, queue);
  const auto bits_of_half = [&](double value) {
    uint16_t bits = 0;
    store_scalar(problem.type, from_real(value), &bits);
    return bits;
  };
  driver().fill_halves(addresses[0], bits_of_half(-INFINITY), buffers[0]->size / 2,
                       queue.gpu.stream());
  driver().fill_halves(addresses[1], bits_of_half(1), buffers[1]->size / 2, queue.gpu.stream());
  std::vector<uint16_t> start(std::min(buffers[2]->size / 2, kElementsProbed));
  std::erase_if(routines, [&](const std::shared_ptr<const Routine>& routine) {
    driver().fill_halves(addresses[2], 0, start.size(), queue.gpu.stream());
    const Stream side = queue.side_stream();
    routine->enqueue(addresses, side, queue);
    driver().wait_for_stream(side);
    const Download download{buffers[2].get(), std::as_writable_bytes(std::span(start))};
    queue.finish({&download, 1}).get();
    return std::ranges::count(start, bits_of_half(-INFINITY)) == 0;
  });
  return routines;
}

std::shared_ptr<const Routine> fastest(const Problem& problem, const Routines& routines,
                                       GpuQueue& queue) {
  const std::vector<std::shared_ptr<Buffer>> buffers = buffers_for(problem, routines, queue);
  if (buffers.empty()) return routines[0];
  const std::vector<Address> addresses = addresses_of(buffers, queue);
  // A first call loads the routine's kernels.
  const Stream side = queue.side_stream();
  for (const auto& routine : routines) routine->enqueue(addresses, side, queue);
  driver().wait_for_stream(side);
  const std::vector<double> times = queue.time(routines.size(), [&](size_t i, Stream stream) {
    for (int lap = 0; lap < kLaps; ++lap) routines[i]->enqueue(addresses, stream, queue);
  });
  return routines[std::ranges::min_element(times) - times.begin()];
}

}  // namespace

std::shared_ptr<const Routine> Libraries::find(const Problem& problem, Search search,
                                               GpuQueue& queue) {
  // Now, as the routine may first be called while a graph is being captured.
  if (!std::holds_alternative<Gemm>(problem.work)) queue.cudnn_handle();
  const bool is_worth_racing = !std::holds_alternative<Attending>(problem.work) &&
                               reach_of(arrays_of(problem)[2]) >= kElementsWorthRacing;
  std::unique_lock lock(mutex_);
  const bool race = search == Search::Race
                        ? is_worth_racing
                        : search == Search::EarlierRace && fastest_.contains(problem);
  Chosen& chosen = race ? fastest_ : first_;
  if (const auto known = chosen.find(problem); known != chosen.end()) return known->second;
  lock.unlock();

  trim(chosen, queue);
  const Routines routines = candidates(problem, race ? kRacers : 1, queue);
  std::shared_ptr<const Routine> best = routines.empty() ? nullptr : routines[0];
  if (routines.size() > 1) best = fastest(problem, routines, queue);
  lock.lock();
  return chosen.try_emplace(problem, std::move(best)).first->second;
}

/// If there are many, drops those that no session holds, once none of them can be running.
void Libraries::trim(Chosen& chosen, GpuQueue& queue) {
  Routines unused;
  {
    const std::lock_guard lock(mutex_);
    if (chosen.size() <= kMostProblems) return;
    std::erase_if(chosen, [&](const auto& entry) {
      if (entry.second.use_count() > 1) return false;
      unused.push_back(entry.second);
      return true;
    });
  }
  driver().wait_for_stream(queue.gpu.stream());
}

Routines Libraries::candidates(const Problem& problem, size_t most, GpuQueue& queue) {
  if (std::holds_alternative<Gemm>(problem.work)) {
    {
      const std::lock_guard lock(starting_cublas_);
      if (!cublas_) cublas_ = create(cublas().create, cublas().destroy);
    }
    return cublas_routines(cublas_.get(), problem, most);
  }
  const Handle library = queue.cudnn_handle();
  Routines routines = cudnn_routines(library, problem, most);
  const auto* work = std::get_if<Convolution>(&problem.work);
  if (!work || work->ending.relu || problem.type == DType::F32 || routines.empty()) return routines;
  routines = keeping_infinities(problem, std::move(routines), queue);
  if (!routines.empty()) return routines;
  routines = keeping_infinities(problem, cudnn_routines(library, problem, kMostTried), queue);
  routines.resize(std::min(routines.size(), most));
  return routines;
}

}  // namespace sanderling::cuda
