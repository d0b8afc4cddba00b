// Conv and ConvTranspose: a kernel of our own where each channel stands alone, a matrix product
// where each pixel does or where cuDNN is slow, and else cuDNN. What that does not take is a
// product that gathers windows.
#include "providers/cuda/kernels/conv.h"
#include "providers/cuda/kernels/product.h"

namespace sanderling::cuda {
namespace {

/// Tensor cores want rows of a multiple of this many elements.
constexpr int64_t kVector = 8;

class Planner {
 public:
  template <class Convolving>
  Planner(Kernel& kernel, const Convolving& op)
      : kernel_(kernel),
        window_(op.window),
        groups_(op.groups),
        transposed_(std::is_same_v<Convolving, op::ConvTranspose>),
        x_(kernel.operand(0)),
        w_(kernel.operand(1)),
        last_(x_.rank() - 1),
        quantized_(!is_float(x_.dtype)),
        product_{groups_, x_.shape()[0] * product(window_.output),
                 length_of(w_.shape(), axes_between(0, last_)),
                 floor_div(w_.shape().back(), groups_)} {}

  void plan() {
    if (groups_ > 1 && channels() == 1 && product_.columns == 1) return plan_depthwise();
    if (groups_ == 1 && is_pointwise(window_, x_) &&
        plan_gemm(kernel_, "pointwise conv", product_, x_, w_))
      return;
    if (groups_ == 1 && !quantized_ && !transposed_) {
      if (lacks_tensor_cores() && plan_winograd(kernel_)) return;
      if (suits_unfolding() && plan_unfolded()) return;
    }
    if (quantized_) return plan_bytes();
    if (has_small_groups()) return plan_small_groups();
    if (!plan_cudnn_convolution(kernel_, window_, groups_)) plan_gathering();
  }

 private:
  /// In each group.
  Dim channels() const { return w_.shape()[last_ - 1]; }

  void include_window(Code& code) const {
    set_window(code, window_, x_, kernel_.gpu);
    code.set("transposed", transposed_);
    code.include("window");
  }

  bool lacks_tensor_cores() const { return x_.dtype == DType::F32 && !target_of(kernel_).tf32; }

  /// Without tensor cores, cuBLASLt beats cuDNN even with the windows to write. With them it does
  /// only if the channels do not fill vectors, while the windows stay in the GPU's cache.
  bool suits_unfolding() const {
    constexpr int64_t kMostWindowBytes = 256 << 20, kCachedBytes = 16 << 20;
    const int64_t most_bytes = lacks_tensor_cores() ? kMostWindowBytes : kCachedBytes;
    const Dim bytes = product_.rows * product_.depth * static_cast<int64_t>(size_of(x_.dtype));
    return (lacks_tensor_cores() || !decide_multiple(channels(), kVector)) &&
           decide_less(0, product(x_.shape())) && decide_less_equal(bytes, most_bytes);
  }

  bool plan_unfolded() {
    const auto [groups, rows, depth, columns] = product_;
    const Dim pitch = ceil_div(depth, kVector) * kVector;
    View windows = kernel_.scratch(x_.dtype, {rows, pitch});
    windows.layout.shape[1] = depth;
    const Slabs slabs(windows.shape(), 0);
    const bool whole_quads = known_multiple(channels(), 4);
    Code code(kernel_);
    include_window(code);
    code.read("x", x_, {{0}, axes_between(1, last_), {last_}}, whole_quads ? 4 : Code::kScalar);
    code.set("whole_quads", whole_quads);
    code.set_size("channels", channels());
    code.write("windows", windows, slabs.coordinates(), slabs.width());
    code.set_size("pixels", product(window_.output));
    slabs.dispatch(code, "conv_unfold");
    return plan_gemm(kernel_, "unfolded conv", product_, windows, w_);
  }

  void define_operands(Code& code, int width) const {
    include_window(code);
    code.set("quantized", quantized_);
    code.read("x", x_, {{0}, axes_between(1, last_), {last_}}, width);
    code.read("w", w_, {axes_between(0, last_), {last_}}, width);
    if (!quantized_) return;
    code.read("x_zero", kernel_.operand(2), {{}});
    code.read("w_zero", kernel_.operand(3), {{0}}, width);
  }

  void plan_depthwise() {
    const Slabs slabs(kernel_.result().shape(), 1, last_);
    kernel_.name = quantized_ ? "int8 depthwise conv" : "depthwise conv";
    Code code(kernel_);
    define_operands(code, slabs.width());
    code.write_result("y", slabs.coordinates(), slabs.width());
    slabs.dispatch(code, "conv_depthwise");
  }

  void set_group_sizes(Code& code) const {
    code.set_size("pixels", product(window_.output));
    code.set_size("channels", max(channels(), 1));
    code.set_size("outputs", product_.columns);
  }

  /// cuDNN's tiles are much larger than these.
  /// cuDNN is quicker only where it can pack narrow groups of halves into whole tiles.
  bool has_small_groups() const {
    constexpr int64_t kMostChannels = 32, kNarrow = 16, kTile = 64;
    if (x_.dtype == DType::F16 && known_less_equal(channels(), kNarrow) &&
        known_multiple(channels() * groups_, kTile)) {
      return false;
    }
    return groups_ > 1 && known_multiple(channels(), 4) && known_multiple(product_.columns, 4) &&
           known_less_equal(max(channels(), product_.columns), kMostChannels);
  }

  void plan_small_groups() {
    const Dim quads = floor_div(w_.shape().back(), 4);
    // Pixels share the loads of the weights, but only a large result has threads to spare for that.
    const int run = prefer_less(2 * kernel_.gpu.busy_threads(), product_.rows * quads) ? 4 : 1;
    kernel_.name = text("grouped conv x{}", run);
    Code code(kernel_);
    define_operands(code, 4);
    set_group_sizes(code);
    code.set("run", run);
    code.set_size("rows", product_.rows);
    code.set("window_taps", product(to_shape(window_.size)).value());
    code.write_result("y", {axes_between(0, last_), {last_}}, 4);
    Slabs({ceil_div(product_.rows, run), 4 * quads}, 0).dispatch(code, "conv_grouped");
  }

  void plan_gathering() {
    kernel_.name = "tiled conv";
    Code code(kernel_);
    define_operands(code, Code::kScalar);
    code.write_result("y", {axes_between(0, last_), {last_}});
    set_group_sizes(code);
    code.include("conv_operands");
    dispatch_product(code, product_, x_.dtype);
  }

  void plan_bytes() {
    kernel_.name = "int8 conv";
    Code code(kernel_);
    include_window(code);
    const View x = in_groups(x_, groups_), w = in_groups(with_columns_first(kernel_, w_), groups_);
    code.set("a_in_pieces",
             read_bytes(code, "x", x, {{0}, axes_between(1, last_), {last_}, {last_ + 1}}));
    read_bytes(code, "b", w, {{last_}, {last_ + 1}, axes_between(0, last_)});
    code.read("x_zero", kernel_.operand(2), {{}});
    code.read("b_zero", in_groups(kernel_.operand(3), groups_), {{0}, {1}});
    // A quad must not reach into the next group.
    const bool in_quads = groups_ == 1 || known_multiple(product_.columns, 4);
    code.set("in_quads", in_quads);
    code.write_result("y", {axes_between(0, last_), {last_}}, in_quads ? 4 : Code::kScalar);
    set_group_sizes(code);
    code.include("conv_bytes");
    dispatch_bytes(code, product_, x_.dtype, w_.dtype);
  }

  Kernel& kernel_;
  const op::Window& window_;
  int64_t groups_;
  bool transposed_;
  View x_, w_;
  int last_;  // the axis of the channels
  bool quantized_;
  ProductShape product_;
};

void plan(Kernel& kernel) {
  const auto* forward = kernel.node.as<op::Conv>();
  (forward ? Planner(kernel, *forward) : Planner(kernel, kernel.op<op::ConvTranspose>())).plan();
}

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  const DType type = node.operands[0].dtype();
  if (node.operands[0].rank() > 2 && (is_float(type) || size_of(type) == 1)) return std::nullopt;
  return "the CUDA provider convolves floats and 8-bit integers, over at least one axis";
}

}  // namespace

extern const KernelType kConv = {.plan = plan, .declines = declines};
extern const KernelType kConvTranspose = {.plan = plan, .declines = declines};

}  // namespace sanderling::cuda
