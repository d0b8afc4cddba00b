// One product gives what each input adds through each tap; then each output collects its terms.
#include "base/buffer.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/window.h"

namespace sanderling::cpu {
namespace {

template <class T>
class ConvTranspose : public Kernel {
 public:
  explicit ConvTranspose(const Spec& spec)
      : window_(spec.as<op::ConvTranspose>().window),
        pad_(values_of(window_.pad)),
        output_(values_of(window_.output)),
        x_(spec.operands[0]),
        filters_(spec.results[0].shape.back()),
        inputs_(x_.count(0, x_.rank() - 1)),
        pixels_(spec.results[0].size() / filters_),
        taps_(element_count(window_.size)) {
    name = "conv transpose";
    if (inputs_ == 0) return;
    const int64_t groups = spec.as<op::ConvTranspose>().groups;
    const int64_t depth = x_.shape.back() / groups;
    const int64_t columns = filters_ / groups;
    const DType type = x_.dtype;
    const View a = {type, {taps_, groups, inputs_, depth}, {0, depth, groups * depth, 1}};
    const View b = {
        type, {taps_, groups, depth, columns}, {depth * filters_, columns, filters_, 1}};
    const View terms = {
        type, {taps_, groups, inputs_, columns}, {inputs_ * filters_, columns, filters_, 1}};
    shared_scratch.add(static_cast<int64_t>(byte_count(type, terms.shape)));
    product_ = make_matmul(
        {.operands = {a, b}, .results = {terms}, .own_operands = 2, .threads = spec.threads});
    packing = product_->packing;
    nested_offset_ = make_room_for(std::array<const Kernel*, 1>{product_.get()});
  }

  void run(const Call& call) override {
    if (product_)
      product_->run(call.nested(call.operands, {&call.shared_scratch, 1}, nested_offset_));
    for_ranges(*call.pool, pixels_, filters_ * taps_, [&](int64_t begin, int64_t end, int) {
      const T* terms = reinterpret_cast<const T*>(call.shared_scratch);
      Position pixel;
      int64_t image = set_position(pixel, output_, begin);
      for (int64_t index = begin; index < end; ++index) {
        T* sums = call.result<T>() + index * filters_;
        std::fill_n(sums, filters_, 0);
        collect(terms, pixel, 0, 0, image, sums);
        image += advance(pixel, output_);
      }
    });
  }

 private:
  /// Adds the terms of each tap and input that reach `pixel`. The axes before `axis` have given
  /// the numbers `tap` and `input` so far.
  void collect(const T* terms, const Position& pixel, size_t axis, int64_t tap, int64_t input,
               T* __restrict sums) const {
    if (axis == output_.size()) {
      const T* row = terms + (tap * inputs_ + input) * filters_;
      for (int64_t i = 0, count = filters_; i < count; ++i) sums[i] += row[i];
      return;
    }
    const int64_t length = x_.shape[axis + 1];
    const int64_t size = window_.size[axis];
    const int64_t stride = window_.stride[axis];
    const int64_t dilation = window_.dilation[axis];
    const int64_t target = pixel[axis] + pad_[axis];
    if (target < 0) return;
    for (int64_t i = std::min(target / stride, length - 1); i >= 0; --i) {
      const int64_t reach = target - i * stride;
      if (reach >= size * dilation) break;
      if (dilation > 1 && reach % dilation != 0) continue;
      const int64_t step = dilation > 1 ? reach / dilation : reach;
      collect(terms, pixel, axis + 1, tap * size + step, input * length + i, sums);
    }
  }

  op::Window window_;
  Lengths pad_, output_;
  View x_;
  int64_t filters_, inputs_, pixels_, taps_;
  std::unique_ptr<Kernel> product_;
  int64_t nested_offset_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_conv_transpose(const Spec& spec) {
  const DType type = spec.operands[0].dtype;
  if (type == DType::F32) return std::make_unique<ConvTranspose<float>>(spec);
  if (type == DType::F64) return std::make_unique<ConvTranspose<double>>(spec);
  return std::make_unique<ConvTranspose<uint64_t>>(spec);
}

}  // namespace sanderling::cpu
