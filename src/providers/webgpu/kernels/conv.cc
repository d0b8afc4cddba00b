// Convolution: a matrix product that gathers its windows as it goes, or a kernel of its own where
// each channel stands alone. A small one of those goes into the pointwise product that follows it.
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
  Convolution(Kernel& kernel, const Step& step)
      : kernel_(kernel),
        step_(step),
        window_(step.node->as<op::Conv>()->window),
        groups_(step.node->as<op::Conv>()->groups),
        x_(operand(0)),
        w_(operand(1)),
        last_(x_.rank() - 1),
        taps_(product(to_shape(window_.size)).value()),
        quantized_(!is_float(x_.dtype)) {}

  /// With a `filter`, this one is pointwise, and computes that one's results as it loads them.
  void plan(const Convolution* filter = nullptr) {
    const Dim outputs = floor_div(w_.shape().back(), groups_);
    if (groups_ > 1 && channels() == 1 && outputs == 1) return plan_depthwise();
    if (suits_winograd(kernel_)) return plan_winograd(kernel_);
    const char* form = filter           ? "depthwise and pointwise conv"
                       : groups_ > 1    ? "grouped conv"
                       : is_pointwise() ? "pointwise conv"
                                        : "conv";
    plan_product(kernel_, {.name = text("{}{}", quantized_ ? "int8 " : "", form),
                           .batches = groups_,
                           .rows = x_.shape()[0] * product(window_.output),
                           .depth = (channels() + has_spare_channel()) * taps_,
                           .columns = outputs,
                           .a_type = x_.dtype,
                           .b_type = w_.dtype,
                           .define_operands = [&](Code& code) { define_operands(code, filter); },
                           .define_store = [this](Code& code) { define_store(code); },
                           .halves = x_.dtype == DType::F16,
                           .computes_a = filter != nullptr,
                           .gathers = !is_pointwise() && !known_multiple(channels(), 4) &&
                                      !has_spare_channel()});
  }

 private:
  View operand(int index) const { return kernel_.view_of(step_.operands[index]); }
  /// In each group.
  Dim channels() const { return w_.shape()[last_ - 1]; }

  bool is_pointwise() const { return gpu::is_pointwise(window_, x_); }

  /// With a fourth of zeros, a quad of an image's three channels is one tap, and is found once.
  bool has_spare_channel() const {
    return channels() == 3 && !is_pointwise() &&
           (!quantized_ || (groups_ == 1 && w_.is_whole_weight()));
  }

  void define_window(Code& code) const {
    code.set("quantized", quantized_);
    if (quantized_) code.read("x_zero", operand(2), {{}});
    include_window(code, window_, x_);
  }

  void define_operands(Code& code, const Convolution* filter) const {
    const View x = in_groups(x_, groups_);
    const View w = in_groups(groups_ == 1 ? with_aligned_rows(w_) : w_, groups_);
    const Coordinates of_weights = {{last_}, axes_between(0, last_), {last_ + 1}};
    has_spare_channel() && !quantized_
        ? read_operand(code, "w", w, of_weights)
        : read_weights(code, w_, w, of_weights, has_spare_channel() ? 3 : 4);
    if (quantized_)
      read_weights_zero(code, step_.node->operands[3], in_groups(operand(3), groups_), {{0}, {1}});
    const bool widens =
        is_pointwise() || (quantized_ ? has_spare_channel() || known_multiple(channels(), 16)
                                      : known_multiple(channels(), 8));
    code.set("a_in_quads", !widens);
    if (filter) return filter->define_as_operand(code);

    const bool in_quads = known_multiple(channels(), 4);
    if (is_pointwise()) {
      read_operand(code, "a", x, {{last_}, axes_between(0, last_), {last_ + 1}});
    } else if (in_quads) {
      read_operand(code, "x", x, spatial_coordinates(x_, {{last_}, {last_ + 1}}), widens);
    } else {
      code.read("x", x, spatial_coordinates(x_, {{last_}, {last_ + 1}}));
    }
    code.set("gathers", !is_pointwise() && !has_spare_channel());
    code.set("in_quads", in_quads);
    code.set("spare_channel", has_spare_channel());
    code.set("x_quad", code.type_of(x_.dtype, 4));
    code.set("a_quad", quantized_ ? "u32" : x_.dtype == DType::F16 ? "vec2u" : "vec4f");
    code.set_size("channels", channels() == 0 ? 1 : channels());
    define_window(code);
    code.include("conv_operands");
  }

  void define_store(Code& code) const {
    // A quad must not reach into the next group.
    const bool in_quads = groups_ == 1 || known_multiple(w_.shape().back(), 4 * groups_);
    code.set("in_quads", in_quads);
    code.write_result(step_, "result", {axes_between(0, last_), {last_}}, in_quads ? 4 : 1);
    code.include("conv_store");
  }

  void define_depthwise_operands(Code& code) const {
    define_window(code);
    code.read("x", x_, spatial_coordinates(x_, {{last_}}), 4);
    code.read("w", with_aligned_rows(w_), {axes_between(0, last_), {last_}}, 4);
    code.set("taps", taps_);
  }

  void define_as_operand(Code& code) const {
    define_depthwise_operands(code);
    const bool has_epilogue = !step_.node->epilogue.empty();
    code.set("has_epilogue", has_epilogue);
    if (has_epilogue) code.pass_on_result(step_, "finish", {axes_between(0, last_), {last_}}, 4);
    code.include("conv_filtered");
  }

  void plan_depthwise() {
    const Shape shape = step_.results[0].layout.shape;
    const Dim quads = ceil_div(shape[last_], 4);
    const Dim width = shape[last_ - 1];
    const Dim lines = length_of(shape, axes_between(0, last_ - 1));
    // Neighbours along a line share loads, but only a large result has threads to spare for that.
    const bool large = prefer_less(2 * kernel_.gpu.busy_threads(), lines * width * quads);
    const int run = large && !kernel_.is_draft ? 4 : 1;
    kernel_.name = text("{}depthwise conv x{}", quantized_ ? "int8 " : "", run);
    kernel_.may_race = true;

    Code code(kernel_);
    define_depthwise_operands(code);
    if (quantized_) read_weights_zero(code, step_.node->operands[3], operand(3), {{}, {0}});
    code.write_result(step_, "store", {axes_between(0, last_), {last_}}, 4);
    const int64_t line_taps = window_.size.back() <= kMostUnrolledTaps ? window_.size.back() : 1;
    code.set("unrolled_taps", taps_ <= kMostUnrolledTaps && !kernel_.is_draft ? taps_ : line_taps);
    code.set("run", run);
    code.set_size("quads", quads);
    code.set_size("lines", lines);
    code.dispatch("conv_depthwise",
                  ceil_div(lines * ceil_div(width, run) * quads, kDepthwiseThreads),
                  kDepthwiseThreads);
  }

  Kernel& kernel_;
  const Step& step_;
  const op::Window& window_;
  int64_t groups_;
  View x_, w_;
  int last_;  // the axis of the channels
  int64_t taps_;
  bool quantized_;
};

/// Each tile of the product's columns filters its pixels again, which costs less than a dispatch
/// only while that is no more than this.
int64_t most_filtered(const Capabilities& gpu) { return 4 * gpu.busy_threads(); }

Dim filtered_by(const Step& pointwise) {
  constexpr int64_t kUsualTileColumns = 32;
  return product(pointwise.operands[0].layout.shape) *
         ceil_div(pointwise.results[0].layout.shape.back(), kUsualTileColumns);
}

/// A depthwise convolution and a pointwise one, as an inverted residual block ends.
bool pairs(const Step& first, const Step& next, const Capabilities& gpu) {
  constexpr int64_t kMostTaps = 9;
  const auto *filter = first.node->as<op::Conv>(), *mix = next.node->as<op::Conv>();
  const Operand &filtered = first.results[0], &x = next.operands[0];
  const auto reads_it = [&](const Operand& operand) {
    return !operand.constant && operand.storage == filtered.storage;
  };
  if (!mix || !reads_it(x) || x.layout != filtered.layout ||
      std::ranges::count_if(next.operands, reads_it) > 1)
    return false;
  // A shader might see a buffer that it reads and writes as two types.
  if (std::ranges::count(first.operands, next.results[0].storage, &Operand::storage)) return false;
  const Dim columns = next.results[0].layout.shape.back(), work = filtered_by(next);
  const bool is_depthwise = filter->groups % 4 == 0 && x.layout.shape.back() == filter->groups &&
                            first.operands[0].layout.shape.back() == filter->groups;
  return is_depthwise && product(to_shape(filter->window.size)).value() <= kMostTaps &&
         is_float(x.dtype) && is_float(first.operands[0].dtype) && mix->groups == 1 &&
         is_pointwise(mix->window, {x.dtype, x.layout}) && known_less_equal(1, columns) &&
         std::ssize(first.operands) + std::ssize(next.operands) <= gpu.most_bindings &&
         !known_less_equal(most_filtered(gpu), work);
}

void plan(Kernel& kernel) {
  Convolution first(kernel, kernel.step);
  if (kernel.bundle.size() == 1 || kernel.follower) return first.plan();
  Convolution next(kernel, kernel.bundle[1]);
  if (!kernel.is_draft && prefer_less(filtered_by(kernel.bundle[1]), most_filtered(kernel.gpu)))
    return next.plan(&first);
  first.plan();
  const std::string name = kernel.name;
  next.plan();
  kernel.name = text("{}, {}", name, kernel.name);
}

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

extern const KernelType kConv = {.plan = plan,
                                 .declines = declines,
                                 .reads = reads,
                                 .has_draft = true,
                                 .leads = true,
                                 .pairs = pairs};

}  // namespace sanderling::webgpu
