// Convolution: a matrix product that gathers its windows as it goes, or a kernel of its own where
// each channel stands alone.
#include <algorithm>

#include "providers/webgpu/kernels/conv_window.h"
#include "providers/webgpu/kernels/product.h"
#include "providers/webgpu/kernels/winograd.h"

namespace sanderling::webgpu {
namespace {

constexpr int kDepthwiseThreads = 128;
constexpr int64_t kMostUnrolledTaps = 32;

class Convolution {
 public:
  explicit Convolution(Kernel& kernel)
      : kernel_(kernel),
        window_(kernel.op<op::Conv>().window),
        groups_(kernel.op<op::Conv>().groups),
        x_(kernel.operand(0)),
        w_(kernel.operand(1)),
        last_(x_.rank() - 1),
        taps_(product(to_shape(window_.size)).value()),
        quantized_(!is_float(x_.dtype)) {}

  void plan() {
    const Dim outputs = floor_div(w_.shape().back(), groups_);
    if (groups_ > 1 && channels() == 1 && outputs == 1) return plan_depthwise();
    if (suits_winograd(kernel_)) return plan_winograd(kernel_);
    const char* form = groups_ > 1 ? "grouped conv" : is_pointwise() ? "pointwise conv" : "conv";
    plan_product(kernel_, {.name = text("{}{}", quantized_ ? "int8 " : "", form),
                           .batches = groups_,
                           .rows = x_.shape()[0] * product(window_.output),
                           .depth = channels() * taps_,
                           .columns = outputs,
                           .a_type = x_.dtype,
                           .b_type = w_.dtype,
                           .define_operands = [this](Code& code) { define_operands(code); },
                           .define_store = [this](Code& code) { define_store(code); },
                           .halves = x_.dtype == DType::F16});
  }

 private:
  /// In each group.
  Dim channels() const { return w_.shape()[last_ - 1]; }

  bool is_pointwise() const { return gpu::is_pointwise(window_, x_); }

  void define_window(Code& code) const {
    code.set("quantized", quantized_);
    if (quantized_) code.read("x_zero", kernel_.operand(2), {{}});
    include_window(code, window_, x_);
  }

  void define_operands(Code& code) const {
    const View x = in_groups(x_, groups_);
    const View w = in_groups(groups_ == 1 ? with_aligned_rows(w_) : w_, groups_);
    read_operand(code, "b", w, {{last_}, axes_between(0, last_), {last_ + 1}});
    if (quantized_) code.read("b_zero", in_groups(kernel_.operand(3), groups_), {{0}, {1}}, 4);

    const bool in_quads = known_multiple(channels(), 4);
    if (is_pointwise()) {
      read_operand(code, "a", x, {{last_}, axes_between(0, last_), {last_ + 1}});
    } else if (in_quads) {
      read_operand(code, "x", x, spatial_coordinates(x_, {{last_}, {last_ + 1}}));
    } else {
      code.read("x", x, spatial_coordinates(x_, {{last_}, {last_ + 1}}));
    }
    code.set("gathers", !is_pointwise());
    code.set("in_quads", in_quads);
    code.set("x_quad", code.type_of(x_.dtype, 4));
    code.set("a_quad", x_.dtype == DType::F16 ? "vec2u" : code.type_of(x_.dtype, 4));
    code.set_size("channels", channels() == 0 ? 1 : channels());
    define_window(code);
    code.include("conv_operands");
  }

  void define_store(Code& code) const {
    // A quad must not reach into the next group.
    const bool in_quads = groups_ == 1 || known_multiple(w_.shape().back(), 4 * groups_);
    code.set("in_quads", in_quads);
    code.write_result("result", {axes_between(0, last_), {last_}}, in_quads ? 4 : 1);
    code.include("conv_store");
  }

  void plan_depthwise() {
    const Shape shape = kernel_.result().shape();
    const Dim quads = ceil_div(shape[last_], 4);
    const Dim width = shape[last_ - 1];
    const Dim lines = length_of(shape, axes_between(0, last_ - 1));
    // Neighbours along a line share loads, but only a large result has threads to spare for that.
    const bool large = prefer_less(2 * kernel_.gpu.busy_threads(), lines * width * quads);
    const int run = large ? 4 : 1;
    kernel_.name = text("{}depthwise conv x{}", quantized_ ? "int8 " : "", run);

    Code code(kernel_);
    define_window(code);
    code.read("x", x_, spatial_coordinates(x_, {{last_}}), 4);
    code.read("w", with_aligned_rows(w_), {axes_between(0, last_), {last_}}, 4);
    if (quantized_) code.read("w_zero", kernel_.operand(3), {{0}}, 4);
    code.write_result("store", {axes_between(0, last_), {last_}}, 4);
    const int64_t line_taps = window_.size.back() <= kMostUnrolledTaps ? window_.size.back() : 1;
    code.set("unrolled_taps", taps_ <= kMostUnrolledTaps ? taps_ : line_taps);
    code.set("taps", taps_);
    code.set("run", run);
    code.set_size("quads", quads);
    code.set_size("lines", lines);
    code.dispatch("conv_depthwise",
                  ceil_div(lines * ceil_div(width, run) * quads, kDepthwiseThreads),
                  kDepthwiseThreads);
  }

  Kernel& kernel_;
  const op::Window& window_;
  int64_t groups_;
  View x_, w_;
  int last_;  // the axis of the channels
  int64_t taps_;
  bool quantized_;
};

void plan(Kernel& kernel) { Convolution(kernel).plan(); }

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  const size_t axes = node.as<op::Conv>()->window.size.size();
  if (axes == 0 || axes > kSpatialAxes) return "WebGPU convolves over one to three axes";
  const DType type = node.operands[0].dtype();
  if (!is_float(type) && size_of(type) != 1) return "WebGPU convolves floats and 8-bit integers";
  return std::nullopt;
}

/// Each element is read many times, so one whose neighbours in memory no other thread wants is
/// worth a copy. In a channels-first image those are the next pixels.
bool reads(const Node& node, int operand, const Layout& layout) {
  constexpr int64_t kMostTaps = 256;
  if (operand > 1 || layout.strides.back() == 1 || layout.shape.back() == 1) return true;
  const int64_t taps = product(to_shape(node.as<op::Conv>()->window.size)).value();
  return operand == 0 && taps <= kMostTaps && (layout.strides[0] != 1 || layout.shape[0] == 1);
}

}  // namespace

extern const KernelType kConv = {.plan = plan, .declines = declines, .reads = reads};

}  // namespace sanderling::webgpu
