// Ops that move the elements of dense tensors: Pad, Gather, Scatter and Resize.
#include <cstring>

#include "base/fail.h"
#include "providers/cpu/folds.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {
namespace {

/// Single elements are common, and a call of memcpy would cost more than they do.
void move_bytes(std::byte* to, const std::byte* from, int64_t count) {
  if (count == 4) {
    std::memcpy(to, from, 4);
  } else if (count > 0) {
    std::memcpy(to, from, count);
  }
}

[[noreturn]] void refuse_index(int64_t index, int64_t length) {
  fail(ErrorCode::InvalidArgument, "index {} is out of range for an axis of length {}", index,
       length);
}

/// Reads operand 1 as positions along an axis.
struct Indices {
  const std::byte* data;
  bool wide;
  int64_t length;

  int64_t operator[](int64_t i) const {
    const int64_t index = wide ? reinterpret_cast<const int64_t*>(data)[i]
                               : reinterpret_cast<const int32_t*>(data)[i];
    const int64_t position = index < 0 ? index + length : index;
    if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(length))
      refuse_index(index, length);
    return position;
  }
};

/// Calls `work` with the number of bytes, as a constant if it is that of an element.
template <class Work>
void with_size(int64_t bytes, const Work& work) {
  if (bytes == 1) return work(std::integral_constant<size_t, 1>());
  if (bytes == 2) return work(std::integral_constant<size_t, 2>());
  if (bytes == 4) return work(std::integral_constant<size_t, 4>());
  if (bytes == 8) return work(std::integral_constant<size_t, 8>());
  work(static_cast<size_t>(bytes));
}

class Pad : public Kernel {
 public:
  explicit Pad(const Spec& spec)
      : mode_(spec.as<op::Pad>().mode),
        before_(values_of(spec.as<op::Pad>().before)),
        x_(View::dense(spec.operands[0].dtype, spec.operands[0].shape)),
        result_(View::dense(x_.dtype, spec.results[0].shape)),
        size_(x_.element_bytes()) {
    name = "pad";
    if (mode_ != op::Pad::Fill && x_.size() == 0) {
      fail(ErrorCode::InvalidArgument, "an empty tensor has no elements to pad it with");
    }
    if (x_.rank() == 0) {
      x_ = result_ = View::dense(x_.dtype, {1});
      before_ = {0};
    }
    last_ = x_.rank() - 1;
    while (last_ > 0 && x_.shape[last_] == result_.shape[last_]) --last_;
  }

  void run(const Call& call) override {
    const int64_t row = result_.count(last_, result_.rank());
    for_ranges(*call.pool, result_.count(0, last_), row, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) pad_row(call, i, call.results[0] + i * row * size_);
    });
  }

 private:
  /// Where a position of the result comes from along an axis. Negative for the fill value.
  int64_t source(int axis, int64_t position) const {
    const int64_t length = x_.shape[axis];
    const int64_t at = position - before_[axis];
    if (at >= 0 && at < length) return at;
    if (mode_ == op::Pad::Fill) return -1;
    if (mode_ == op::Pad::Edge || length == 1) return at < 0 ? 0 : length - 1;
    const int64_t period = mode_ == op::Pad::Wrap ? length : 2 * length - 2;
    const int64_t phase = (at % period + period) % period;
    return phase < length ? phase : period - phase;
  }

  /// A row runs along the last padded axis, and is made of blocks: the axes behind that.
  void pad_row(const Call& call, int64_t index, std::byte* to) const {
    const auto fill = [&](std::byte* start, int64_t count) {
      if (count == 1) return move_bytes(start, call.operands[1], size_);
      if (count > 1) copy_({call.operands[1], 0, 0}, {start, 0, size_}, 1, count, size_);
    };
    const std::byte* from = call.operands[0];
    const int64_t block = result_.strides[last_];
    for (int axis = last_ - 1; axis >= 0; index /= result_.shape[axis--]) {
      const int64_t at = source(axis, index % result_.shape[axis]);
      if (at < 0) return fill(to, result_.shape[last_] * block);
      from += at * x_.strides[axis] * size_;
    }
    const int64_t bytes = block * size_;
    const int64_t inside_end = before_[last_] + x_.shape[last_];
    move_bytes(to + before_[last_] * bytes, from, x_.shape[last_] * bytes);
    for (const auto& [first, end] :
         {std::pair<int64_t, int64_t>{0, before_[last_]}, {inside_end, result_.shape[last_]}}) {
      if (mode_ == op::Pad::Fill) {
        fill(to + first * bytes, (end - first) * block);
        continue;
      }
      for (int64_t i = first; i < end; ++i) {
        move_bytes(to + i * bytes, from + source(last_, i) * bytes, bytes);
      }
    }
  }

  decltype(LoopKernels::copy) copy_ = loop_kernels().copy;
  op::Pad::Mode mode_;
  Lengths before_;
  View x_, result_;
  int64_t size_;
  int last_;
};

/// Calls `work(outer, first, end)` for runs of positions that cover `outers` lines of `length`.
template <class Work>
void for_positions(ThreadPool& pool, int64_t outers, int64_t length, int64_t cost,
                   const Work& work) {
  for_ranges(pool, outers * length, cost + 1, [&](int64_t begin, int64_t end, int) {
    for (int64_t outer = begin / length; outer * length < end; ++outer) {
      work(outer, std::max<int64_t>(begin - outer * length, 0),
           std::min(end - outer * length, length));
    }
  });
}

template <class T>
std::unique_ptr<Kernel> resize_kernel(const Spec& spec) {
  const Lines lines(spec.operands[0], spec.as<op::Resize>().axis);
  const int64_t length = spec.operands[1].shape[0];
  const int64_t taps = spec.operands[1].shape[1];
  return kernel_of("resize", [=](const Call& call) {
    const auto* positions = call.operand<int32_t>(1);
    const auto* weights = call.operand<float>(2);
    for (const int32_t position : std::span(positions, length * taps)) {
      if (position < 0 || position >= lines.length) refuse_index(position, lines.length);
    }
    const auto work = [&, inner = lines.inner](int64_t outer, int64_t first, int64_t end) {
      constexpr int64_t kShortRow = 8;
      const T* x = call.operand<T>(0) + outer * lines.length * inner;
      T* __restrict sums = call.result<T>() + (outer * length + first) * inner;
      for (int64_t i = 0; inner < kShortRow && i < inner; ++i) {
        for (int64_t at = first, tap = first * taps; at < end; ++at) {
          T sum = 0;
          for (; tap < (at + 1) * taps; ++tap) sum += weights[tap] * x[positions[tap] * inner + i];
          sums[(at - first) * inner + i] = sum;
        }
      }
      for (int64_t at = first; inner >= kShortRow && at < end; ++at, sums += inner) {
        std::fill_n(sums, inner, 0);
        for (int64_t tap = at * taps; tap < (at + 1) * taps; ++tap) {
          const T weight = weights[tap];
          const T* row = x + positions[tap] * inner;
          for (int64_t i = 0; i < inner; ++i) sums[i] += weight * row[i];
        }
      }
    };
    for_positions(*call.pool, lines.outer, length, lines.inner * taps, work);
  });
}

}  // namespace

std::unique_ptr<Kernel> make_pad(const Spec& spec) { return std::make_unique<Pad>(spec); }

std::unique_ptr<Kernel> make_gather(const Spec& spec) {
  const Lines lines(spec.operands[0], spec.as<op::Gather>().axis);
  const bool wide = spec.operands[1].dtype == DType::I64;
  const int64_t count = spec.operands[1].size();
  const int64_t bytes = lines.inner * spec.operands[0].element_bytes();
  return kernel_of("gather", [=](const Call& call) {
    const auto work = [&](int64_t outer, int64_t first, int64_t end) {
      with_size(bytes, [=, indices = Indices{call.operands[1], wide, lines.length},
                        from = call.operands[0] + outer * lines.length * bytes,
                        to = call.results[0] + outer * count * bytes](auto size) {
        for (int64_t i = first; i < end; ++i)
          std::memcpy(to + i * size, from + indices[i] * size, size);
      });
    };
    for_positions(*call.pool, lines.outer, count, lines.inner, work);
  });
}

std::unique_ptr<Kernel> make_scatter(const Spec& spec) {
  const View& x = spec.operands[0];
  const Lines lines(x, 0);
  const bool wide = spec.operands[1].dtype == DType::I64;
  const int64_t rows = spec.results[0].shape[0];  // in place, x has none to copy
  const int64_t count = spec.operands[1].size();
  const op::Combine combine = spec.as<op::Scatter>().combine;
  const DType type = x.dtype;
  const int64_t size = x.element_bytes();
  const int64_t bytes = lines.inner * size;

  const auto update_row = [=](std::byte* row, const std::byte* update) {
    if (combine == op::Combine::Sum && type == DType::F32) {
      auto* sums = reinterpret_cast<float*>(row);
      for (int64_t i = 0; i < lines.inner; ++i)
        sums[i] += reinterpret_cast<const float*>(update)[i];
      return;
    }
    for (int64_t i = 0; i < bytes; i += size) {
      const Scalar value = evaluate(opcode_of(combine), type, type, load_scalar(type, row + i),
                                    load_scalar(type, update + i));
      store_scalar(type, value, row + i);
    }
  };
  return kernel_of("scatter", [=](const Call& call) {
    for_ranges(*call.pool, lines.length, lines.inner, [&](int64_t begin, int64_t end, int) {
      move_bytes(call.results[0] + begin * bytes, call.operands[0] + begin * bytes,
                 (end - begin) * bytes);
    });
    // In order, on one thread, because indices may repeat.
    const Indices indices = {call.operands[1], wide, rows};
    if (combine == op::Combine::Replace) {
      return with_size(bytes, [=, from = call.operands[2], to = call.results[0]](auto size) {
        for (int64_t i = 0; i < count; ++i)
          std::memcpy(to + indices[i] * size, from + i * size, size);
      });
    }
    for (int64_t i = 0; i < count; ++i) {
      update_row(call.results[0] + indices[i] * bytes, call.operands[2] + i * bytes);
    }
  });
}

std::unique_ptr<Kernel> make_resize(const Spec& spec) {
  return spec.operands[0].dtype == DType::F32 ? resize_kernel<float>(spec)
                                              : resize_kernel<double>(spec);
}

}  // namespace sanderling::cpu
