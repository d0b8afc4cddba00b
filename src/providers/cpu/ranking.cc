// TopK. Elements of every type are compared through integer keys.
#include <cmath>
#include <cstring>

#include "providers/cpu/kernels.h"

namespace sanderling::cpu {
namespace {

/// Ordered as the elements are. NaN is the largest.
template <class T>
int64_t key_of(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    const auto size = std::bit_cast<Bits>(std::abs(x));
    const Bits sign = std::bit_cast<Bits>(x) >> (8 * sizeof(T) - 1);
    return std::isnan(x) ? INT64_MAX : (size ^ sign) - sign;
  } else {
    return static_cast<int64_t>(x) ^ (std::is_signed_v<T> ? 0 : INT64_MIN);
  }
}

struct Candidate {
  int64_t key, position;
};

constexpr auto kComesBefore = [](const Candidate& a, const Candidate& b) {
  return a.key != b.key ? a.key > b.key : a.position < b.position;
};

/// A line of elements, `stride` apart.
struct Line {
  const std::byte* data;
  int64_t length, stride;
  bool largest;
};

/// The first element from `from` on that may come before the one at `rival`. Its position is the
/// line's length if there is none.
template <class T>
Candidate next_candidate(const Line& line, int64_t from, std::optional<int64_t> rival) {
  const auto [data, length, stride, largest] = line;
  const T* x = reinterpret_cast<const T*>(data);
  if (rival) {
    const T bound = x[*rival * stride];
    while (largest && from < length && x[from * stride] <= bound) ++from;
    while (!largest && from < length && x[from * stride] >= bound) ++from;
  }
  return {from < length ? key_of(x[from * stride]) ^ (largest ? 0 : -1) : INT64_MIN, from};
}

auto finder_for(DType type) {
  if (type == DType::F32) return next_candidate<float>;
  if (type == DType::F64) return next_candidate<double>;
  if (type == DType::I32) return next_candidate<int32_t>;
  return type == DType::I64 ? next_candidate<int64_t> : next_candidate<uint64_t>;
}

}  // namespace

std::unique_ptr<Kernel> make_top_k(const Spec& spec) {
  const auto& op = spec.as<op::TopK>();
  const Lines lines(spec.operands[0], op.axis);
  const int64_t k = spec.results[0].shape[op.axis];
  const int64_t size = spec.operands[0].element_bytes();
  const auto next = finder_for(spec.operands[0].dtype);

  const auto rank_line = [=, largest = op.largest](const Call& call, int64_t line,
                                                   Candidate* heap) {
    const std::byte* x = call.operands[0] + lines.start(line, lines.length) * size;
    const Line elements = {x, lines.length, lines.inner, largest};
    // The heap holds the best so far, with the worst of them on top.
    for (int64_t i = 0; i < k; ++i) heap[i] = next(elements, i, {});
    std::make_heap(heap, heap + k, kComesBefore);
    for (int64_t i = k; i < lines.length; ++i) {
      const Candidate found = next(elements, i, heap[0].position);
      i = found.position;
      if (found.key <= heap[0].key) continue;
      std::pop_heap(heap, heap + k, kComesBefore);
      heap[k - 1] = found;
      std::push_heap(heap, heap + k, kComesBefore);
    }
    std::sort_heap(heap, heap + k, kComesBefore);
    for (int64_t i = 0, to = lines.start(line, k); i < k; ++i, to += lines.inner) {
      std::memcpy(call.results[0] + to * size, x + heap[i].position * lines.inner * size, size);
      call.result<int64_t>(1)[to] = heap[i].position;
    }
  };
  auto kernel = kernel_of("top k", [=](const Call& call) {
    for_ranges(*call.pool, lines.count(), 2 * lines.length,
               [&](int64_t begin, int64_t end, int thread) {
                 for (int64_t line = begin; line < end; ++line) {
                   rank_line(call, line, reinterpret_cast<Candidate*>(call.scratch(thread)));
                 }
               });
  });
  kernel->thread_scratch.add(k * int64_t{sizeof(Candidate)});
  return kernel;
}

}  // namespace sanderling::cpu
