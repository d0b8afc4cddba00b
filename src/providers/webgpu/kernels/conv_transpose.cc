// A transposed convolution, as one plain convolution for each phase: the output pixels whose
// positions are equal modulo the stride meet the same taps. So no work is spent on the zeros that
// would lie between the input's pixels, and each result is written once.
#include <algorithm>
#include <numeric>

#include "providers/webgpu/kernels/conv_window.h"
#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

constexpr int64_t kLongestStride = 1024;

/// The number whose product with `factor` is 1, modulo `period`. The two share no divisor.
int64_t inverse_of(int64_t factor, int64_t period) {
  int64_t inverse = 0;
  while (inverse * factor % period != 1 % period) ++inverse;
  return inverse;
}

class TransposedConvolution {
 public:
  explicit TransposedConvolution(Kernel& kernel)
      : kernel_(kernel),
        whole_(kernel.op<op::ConvTranspose>().window),
        groups_(kernel.op<op::ConvTranspose>().groups),
        x_(kernel.operand(0)),
        w_(kernel.operand(1)),
        last_(x_.rank() - 1),
        channels_(w_.shape()[last_ - 1]),
        outputs_(floor_div(w_.shape()[last_], groups_)) {
    for (size_t axis = 0; axis < whole_.size.size(); ++axis) {
      const int64_t stride = whole_.stride[axis];
      const int64_t divisor = std::gcd(stride, whole_.dilation[axis]);
      const int64_t period = stride / divisor;
      divisors_.emplace_back(divisor);
      inverses_.emplace_back(inverse_of(whole_.dilation[axis] / divisor, period));
      pad_strides_.push_back(floor_div(whole_.pad[axis], stride));
      pad_rests_.push_back(floor_mod(whole_.pad[axis], stride));
      phase_.size.push_back(ceil_div(whole_.size[axis], period).value());
      phase_.stride.push_back(1);
      phase_.dilation.push_back(-whole_.dilation[axis] / divisor);
      phase_.pad.emplace_back(0);
      phase_.output.push_back(ceil_div(whole_.output[axis], stride));
    }
  }

  void plan() {
    if (groups_ > 1 && channels_ == 1 && outputs_ == 1) return plan_depthwise();
    plan_product(kernel_, {.name = "transposed conv",
                           .batches = phases() * groups_,
                           .rows = pixels(),
                           .depth = taps() * channels_,
                           .columns = outputs_,
                           .a_type = x_.dtype,
                           .b_type = w_.dtype,
                           .define_operands = [this](Code& code) { define_operands(code); },
                           .define_store = [this](Code& code) { define_store(code); },
                           .rehearses = false});
  }

 private:
  Dim phases() const { return product(to_shape(whole_.stride)); }
  /// The most that one phase has.
  Dim taps() const { return product(to_shape(phase_.size)); }
  Dim pixels() const { return x_.shape()[0] * product(phase_.output); }

  void include_phases(Code& code) const {
    set_spatial(code, "whole_size", to_shape(whole_.size), 1);
    set_spatial(code, "whole_stride", to_shape(whole_.stride), 1);
    set_spatial(code, "whole_dilation", to_shape(whole_.dilation), 1);
    set_spatial(code, "whole_output", whole_.output, 1);
    set_spatial(code, "pad_strides", pad_strides_, 0);
    set_spatial(code, "pad_rests", pad_rests_, 0);
    set_spatial(code, "divisors", divisors_, 1);
    set_spatial(code, "inverses", inverses_, 0);
    code.set("groups", groups_);
    include_window(code, phase_, x_);
    code.include("conv_phases");
  }

  void define_operands(Code& code) const {
    const bool in_quads = known_multiple(channels_, 4);
    const View w = in_groups(groups_ == 1 ? with_aligned_rows(w_) : w_, groups_);
    code.read("w", w, {axes_between(0, last_ - 1), {last_ - 1}, {last_}, {last_ + 1}}, 4);
    code.read("x", in_groups(x_, groups_), spatial_coordinates(x_, {{last_}, {last_ + 1}}),
              in_quads ? 4 : 1);
    code.set("in_quads", in_quads);
    code.set_size("channels", channels_ == 0 ? 1 : channels_);
    include_phases(code);
    code.include("conv_phase_operands");
  }

  void define_store(Code& code) const {
    // A quad must not reach into the next group.
    const bool in_quads = groups_ == 1 || known_multiple(outputs_, 4);
    code.set("in_quads", in_quads);
    code.write_result("result", {axes_between(0, last_), {last_}}, in_quads ? 4 : 1);
    include_phases(code);
    code.include("conv_phase_store");
  }

  void plan_depthwise() {
    const Slabs slabs({phases(), pixels(), groups_}, 1);
    kernel_.name = "depthwise transposed conv";

    Code code(kernel_);
    code.read("x", x_, spatial_coordinates(x_, {{last_}}), slabs.width());
    code.read("w", w_, {axes_between(0, last_), {last_}}, slabs.width());
    code.write_result("result", {axes_between(0, last_), {last_}}, slabs.width());
    code.set_size("taps", taps());
    include_phases(code);
    slabs.dispatch(code, "conv_phase_depthwise");
  }

  Kernel& kernel_;
  const op::Window& whole_;
  int64_t groups_;
  View x_, w_;
  int last_;                // the axis of the channels
  Dim channels_, outputs_;  // in each group
  /// The window of one phase, which runs backwards over the input.
  op::Window phase_;
  // For each axis, as conv_phases.wgsl explains.
  Shape divisors_, inverses_, pad_strides_, pad_rests_;
};

void plan(Kernel& kernel) { TransposedConvolution(kernel).plan(); }

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  const std::vector<int64_t>& strides = node.as<op::ConvTranspose>()->window.stride;
  if (strides.empty() || strides.size() > kSpatialAxes) {
    return "WebGPU convolves over one to three axes";
  }
  if (std::ranges::max(strides) > kLongestStride) return "the stride is too long for WebGPU";
  return std::nullopt;
}

}  // namespace

extern const KernelType kConvTranspose = {.plan = plan, .declines = declines, .leads = true};

}  // namespace sanderling::webgpu
