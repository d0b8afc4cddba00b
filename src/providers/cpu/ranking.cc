// TopK. Elements of every type are compared through integer keys.
#include <cmath>
#include <cstring>

#include "providers/cpu/kernels.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kKeysAtOnce = 64;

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

template <class T>
void read_keys(const std::byte* data, int64_t stride, int64_t count, int64_t flip, int64_t* keys) {
  const T* x = reinterpret_cast<const T*>(data);
  for (int64_t i = 0; i < count; ++i) keys[i] = key_of(x[i * stride]) ^ flip;
}

auto key_reader(DType type) {
  if (type == DType::F32) return read_keys<float>;
  if (type == DType::F64) return read_keys<double>;
  if (type == DType::I32) return read_keys<int32_t>;
  return type == DType::I64 ? read_keys<int64_t> : read_keys<uint64_t>;
}

struct Candidate {
  int64_t key, position;
};

bool comes_before(const Candidate& a, const Candidate& b) {
  return a.key != b.key ? a.key > b.key : a.position < b.position;
}

}  // namespace

std::unique_ptr<Kernel> make_top_k(const Spec& spec) {
  const auto& op = spec.as<op::TopK>();
  const Lines lines(spec.operands[0], op.axis);
  const int64_t k = spec.results[0].shape[op.axis];
  const int64_t size = spec.operands[0].element_bytes();
  const auto read = key_reader(spec.operands[0].dtype);
  const int64_t flip = op.largest ? 0 : -1;

  const auto rank_line = [=](const Call& call, int64_t line, Candidate* heap) {
    const std::byte* x = call.operands[0] + lines.start(line, lines.length) * size;
    // The heap holds the best so far, with the worst of them on top.
    for (int64_t first = 0; first < lines.length; first += kKeysAtOnce) {
      const int64_t count = std::min(kKeysAtOnce, lines.length - first);
      int64_t keys[kKeysAtOnce];
      read(x + first * lines.inner * size, lines.inner, count, flip, keys);
      for (int64_t i = first; i < first + count; ++i) {
        if (i >= k && keys[i - first] <= heap[0].key) continue;
        if (i >= k) std::pop_heap(heap, heap + k, comes_before);
        const int64_t held = std::min(i + 1, k);
        heap[held - 1] = {keys[i - first], i};
        std::push_heap(heap, heap + held, comes_before);
      }
    }
    std::sort_heap(heap, heap + k, comes_before);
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
