// ArgReduce and TopK. Elements of every type are compared through integer keys.
#include <cmath>
#include <cstring>

#include "providers/cpu/kernels.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kNanKey = INT64_MAX;

int64_t key_of_real(double value) {
  if (std::isnan(value)) return kNanKey;
  const int64_t size = from_real(std::abs(value));
  return value < 0 ? -size : size;
}

/// Reads the elements of a dense tensor as keys that are ordered as they are. NaN is the largest.
class Keys {
 public:
  explicit Keys(const View& x) : type_(x.dtype), size_(x.element_bytes()), real_(is_float(type_)) {}

  int64_t at(const std::byte* x, int64_t index) const {
    if (type_ == DType::F32) return key_of_real(reinterpret_cast<const float*>(x)[index]);
    const Scalar value = load_scalar(type_, x + index * size_);
    if (real_) return key_of_real(to_real(value));
    return type_ == DType::U64 ? value ^ INT64_MIN : value;
  }
  bool is_nan(int64_t key) const { return real_ && key == kNanKey; }

 private:
  DType type_;
  int64_t size_;
  bool real_;
};

struct Candidate {
  int64_t key, position;
};

bool comes_before(const Candidate& a, const Candidate& b) {
  return a.key != b.key ? a.key > b.key : a.position < b.position;
}

}  // namespace

std::unique_ptr<Kernel> make_arg_reduce(const Spec& spec) {
  const auto op = spec.as<op::ArgReduce>();
  const Lines lines(spec.operands[0], op.axis);
  const Keys keys(spec.operands[0]);
  return kernel_of("arg reduce", [=](const Call& call) {
    for_ranges(*call.pool, lines.count(), 4 * lines.length, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t start = lines.start(line, lines.length);
        Candidate best = {INT64_MIN, 0};
        for (int64_t i = 0; i < lines.length; ++i) {
          int64_t key = keys.at(call.operands[0], start + i * lines.inner);
          if (!op.largest && !keys.is_nan(key)) key = ~key;  // NaN wins either way
          if (key > best.key || (op.last && key == best.key)) best = {key, i};
        }
        call.result<int64_t>()[line] = best.position;
      }
    });
  });
}

std::unique_ptr<Kernel> make_top_k(const Spec& spec) {
  const auto& op = spec.as<op::TopK>();
  const Lines lines(spec.operands[0], op.axis);
  const Keys keys(spec.operands[0]);
  const int64_t k = spec.results[0].shape[op.axis];
  const int64_t size = spec.operands[0].element_bytes();
  const int64_t flip = op.largest ? 0 : -1;

  const auto rank_line = [=](const Call& call, int64_t line, Candidate* heap) {
    const std::byte* x = call.operands[0] + lines.start(line, lines.length) * size;
    // The heap holds the best so far, with the worst of them on top.
    for (int64_t i = 0; i < lines.length; ++i) {
      const Candidate candidate = {keys.at(x, i * lines.inner) ^ flip, i};
      if (i >= k && !comes_before(candidate, heap[0])) continue;
      if (i >= k) std::pop_heap(heap, heap + k, comes_before);
      const int64_t held = std::min(i + 1, k);
      heap[held - 1] = candidate;
      std::push_heap(heap, heap + held, comes_before);
    }
    std::sort_heap(heap, heap + k, comes_before);
    for (int64_t i = 0, to = lines.start(line, k); i < k; ++i, to += lines.inner) {
      std::memcpy(call.results[0] + to * size, x + heap[i].position * lines.inner * size, size);
      call.result<int64_t>(1)[to] = heap[i].position;
    }
  };
  auto kernel = kernel_of("top k", [=](const Call& call) {
    for_ranges(*call.pool, lines.count(), 8 * lines.length,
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
