// One product gives what each input adds through each tap; then each output collects its terms.
// With a filter for each channel, the terms are made as they are collected.
#include "base/buffer.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/window.h"
#include "providers/cpu/workspace.h"

namespace sanderling::cpu {
namespace {

/// Packs the weights for a product that takes them as a dense copy of `arranged`.
Packing packing_through(const View& arranged, Packing packing) {
  packing.key.insert(packing.key.end(), arranged.strides.begin(), arranged.strides.end());
  packing.pack = [arranged, pack = packing.pack](std::byte* from, std::byte* to, ThreadPool& pool) {
    const std::shared_ptr<Buffer> dense = allocate_host(byte_count(arranged.dtype, arranged.shape));
    run_once(*make_copy(arranged, View::dense(arranged.dtype, arranged.shape)), {&from, 1},
             {&dense->host, 1});
    pack(dense->host, to, pool);
  };
  return packing;
}

template <class T>
class ConvTranspose : public Kernel {
 public:
  explicit ConvTranspose(const Spec& spec)
      : window_(spec.as<op::ConvTranspose>().window),
        pad_(values_of(window_.pad)),
        output_(values_of(window_.output)),
        x_(spec.operands[0]),
        groups_(spec.as<op::ConvTranspose>().groups),
        filters_(spec.results[0].shape.back()),
        columns_(filters_ / groups_),
        inputs_(x_.count(0, x_.rank() - 1)),
        pixels_(spec.results[0].size() / filters_),
        taps_(element_count(window_.size)),
        pixels_at_once_(divide_up(4 * Interpreter::kBlock, filters_)),
        epilogue_(spec, x_.dtype, Epilogue::OnlyScratch) {
    name = "conv transpose";
    const bool is_depthwise = groups_ == x_.shape.back() && groups_ == filters_;
    if (inputs_ > 0 && !is_depthwise) make_product(spec.threads);
    sums_ = thread_scratch.add(pixels_at_once_ * filters_ * int64_t{sizeof(T)});
    epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
  }

  void run(const Call& call) override {
    if (product_) {
      product_->run(call.nested(call.operands, {&call.shared_scratch, 1}, nested_offset_));
    }
    for_ranges(*call.pool, pixels_, filters_ * taps_, [&](int64_t begin, int64_t end, int thread) {
      while (begin < end) begin += run_span(call, begin, end, call.scratch(thread));
    });
  }

 private:
  /// Output pixels that differ only along the last axis.
  struct Span {
    Position first;
    int64_t count;
    const T* terms;  // [groups, inputs, taps, columns]
    const T *x, *weights;
    T* sums;
  };

  void make_product(int threads) {
    const DType type = x_.dtype;
    const int64_t depth = x_.shape.back() / groups_;
    const View a = {type, {groups_, inputs_, depth}, {depth, groups_ * depth, 1}};
    const View b = View::dense(type, {groups_, depth, taps_ * columns_});
    const Lengths terms = {groups_, inputs_, taps_ * columns_};
    shared_scratch.add(static_cast<int64_t>(byte_count(type, terms)));
    product_ = make_matmul({.operands = {a, b},
                            .results = {View::dense(type, terms)},
                            .own_operands = 2,
                            .threads = threads});
    const View arranged = {
        type, {groups_, depth, taps_, columns_}, {columns_, filters_, depth * filters_, 1}};
    packings[1] = packing_through(arranged, product_->packings.at(1));
    nested_offset_ = make_room_for(std::array<const Kernel*, 1>{product_.get()});
  }

  /// Computes some of the pixels from `begin` on, and returns how many.
  int64_t run_span(const Call& call, int64_t begin, int64_t end, std::byte* scratch) const {
    Span span = {.terms = reinterpret_cast<const T*>(call.shared_scratch),
                 .x = call.operand<T>(0),
                 .weights = call.operand<T>(1),
                 .sums = reinterpret_cast<T*>(scratch + sums_)};
    const int64_t image = set_position(span.first, output_, begin);
    span.count = std::min({end - begin, pixels_at_once_, output_.back() - begin % output_.back()});
    std::fill_n(span.sums, span.count * filters_, 0);
    collect(span, 0, 0, image);
    const Rectangle part = {begin, span.count, 0, filters_};
    epilogue_.complete(call, part, epilogue_.target(call, part, scratch + sums_, filters_),
                       scratch + epilogue_scratch_);
    return span.count;
  }

  /// Adds the terms of each tap and input that reach the span. The axes before `axis` have given
  /// the numbers `tap` and `input` so far.
  void collect(const Span& span, size_t axis, int64_t tap, int64_t input) const {
    const bool last = axis + 1 == output_.size();
    const int64_t length = x_.shape[axis + 1];
    const int64_t stride = window_.stride[axis];
    const auto inputs_before = [&](int64_t position) {
      return std::min(divide_up(std::max<int64_t>(position, 0), stride), length);
    };
    for (int64_t step = 0; step < window_.size[axis]; ++step) {
      const int64_t start = span.first[axis] + pad_[axis] - step * window_.dilation[axis];
      const int64_t first = inputs_before(start);
      const int64_t count = inputs_before(start + (last ? span.count : 1)) - first;
      if (count == 0) continue;
      const int64_t next_tap = tap * window_.size[axis] + step;
      const int64_t next_input = input * length + first;
      if (!last) {
        collect(span, axis + 1, next_tap, next_input);
        continue;
      }
      T* sums = span.sums + (first * stride - start) * filters_;
      if (product_) {
        add(span.terms + (next_input * taps_ + next_tap) * columns_, count, sums);
      } else {
        add_products(span.x + next_input * filters_, span.weights + next_tap * filters_, count,
                     sums);
      }
    }
  }

  /// Adds one tap's terms from `count` neighbouring inputs.
  void add(const T* terms, int64_t count, T* sums) const {
    const int64_t columns = columns_;
    const int64_t sums_stride = window_.stride.back() * filters_;
    for (int64_t group = 0; group < groups_; ++group) {
      const T* __restrict from = terms + group * inputs_ * taps_ * columns;
      T* __restrict to = sums + group * columns;
      for (int64_t i = 0; i < count; ++i, from += taps_ * columns, to += sums_stride) {
        for (int64_t column = 0; column < columns; ++column) to[column] += from[column];
      }
    }
  }

  void add_products(const T* x, const T* weights, int64_t count, T* __restrict sums) const {
    const int64_t channels = filters_;
    for (int64_t i = 0; i < count; ++i, x += channels, sums += window_.stride.back() * channels) {
      for (int64_t c = 0; c < channels; ++c) sums[c] += x[c] * weights[c];
    }
  }

  op::Window window_;
  Lengths pad_, output_;
  View x_;
  int64_t groups_, filters_, columns_, inputs_, pixels_, taps_, pixels_at_once_;
  Epilogue epilogue_;
  std::unique_ptr<Kernel> product_;
  int64_t nested_offset_ = 0;
  int64_t sums_, epilogue_scratch_;  // in a thread's scratch memory
};

}  // namespace

std::unique_ptr<Kernel> make_conv_transpose(const Spec& spec) {
  const DType type = spec.operands[0].dtype;
  if (type == DType::F32) return std::make_unique<ConvTranspose<float>>(spec);
  if (type == DType::F64) return std::make_unique<ConvTranspose<double>>(spec);
  return std::make_unique<ConvTranspose<uint64_t>>(spec);
}

}  // namespace sanderling::cpu
