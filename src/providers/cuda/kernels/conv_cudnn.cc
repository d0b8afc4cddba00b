// Puts a convolution in cuDNN's terms.
#include <algorithm>

#include "providers/cuda/kernels/conv.h"
#include "providers/cuda/kernels/ending.h"

namespace sanderling::cuda {
namespace {

constexpr int kMostAxes = 3;

bool is_packed(const View& view) { return view.layout.is_dense(); }

/// A dense tensor whose channels are last, in cuDNN's order of axes. A line counts as an image.
Array channels_first(const View& view) {
  std::vector<int64_t> shape = values_of(view.shape());
  if (shape.size() == 3) shape.insert(shape.begin() + 1, 1);
  Array array{shape, values_of(Layout::dense(to_shape(shape)).strides), array_of(view).alignment};
  for (std::vector<int64_t>* axes : {&array.shape, &array.strides}) {
    std::rotate(axes->begin() + 1, axes->end() - 1, axes->end());
  }
  return array;
}

/// The weights as [outputs, window..., inputs] of the forward convolution, dense. Constant ones are
/// rearranged once.
View filter_of(Kernel& kernel, int64_t groups, bool transposed) {
  View w = kernel.operand(1);
  const int last = w.rank() - 1;
  const Dim channels = w.shape()[last - 1], outputs = floor_div(w.shape()[last], groups);
  Shape split = w.shape(), filter = w.shape();
  split.back() = groups;
  split.push_back(outputs);
  filter.pop_back();
  filter.back() = transposed ? outputs : channels;
  filter.insert(filter.begin(), groups * (transposed ? channels : outputs));
  std::vector<int> order = axes_between(0, last - 1);
  order.insert(order.begin(), transposed ? last - 1 : last + 1);
  order.insert(order.begin(), last);
  order.push_back(transposed ? last + 1 : last - 1);

  const bool is_whole = w.is_whole_weight();
  w.layout = *viewed(*reshaped(w.layout, split), op::Permute{order});
  if (is_whole) {
    const auto derive = [&](const Op& op, const Shape& shape) {
      const TensorType type = {w.dtype, to_shape(values_of(shape))};
      w.resource.constant =
          kernel.node.graph->constants.derive(op, {w.resource.constant}, {&type, 1})[0];
    };
    derive(op::Reshape{to_shape(values_of(split))}, split);
    derive(op::Permute{order}, w.shape());
  } else {
    w = dense_copy(kernel, w);
  }
  w.layout = Layout::dense(filter);
  return w;
}

/// cuDNN takes no negative padding, and works out the result's lengths for itself.
bool has_plain_padding(const op::Window& window, const Shape& wide, const Shape& narrow) {
  for (size_t axis = 0; axis < wide.size(); ++axis) {
    const int64_t span = (window.size[axis] - 1) * window.dilation[axis] + 1;
    const Dim one_more = narrow[axis] * window.stride[axis] + span;
    if (decide_less(window.pad[axis], 0) ||
        decide_less_equal(one_more, window.pad[axis] + wide[axis])) {
      return false;
    }
  }
  return true;
}

void set_window(Convolution& work, const op::Window& window) {
  work.pad_before = values_of(window.pad);
  work.stride = window.stride;
  work.dilation = window.dilation;
  if (window.size.size() == 1) {
    work.pad_before = {0, work.pad_before[0]};
    work.stride = {1, work.stride[0]};
    work.dilation = {1, work.dilation[0]};
  }
  const Array& wide = work.transposed ? work.y : work.x;
  const Array& narrow = work.transposed ? work.x : work.y;
  for (size_t axis = 0; axis < work.stride.size(); ++axis) {
    const int64_t before = work.pad_before[axis], stride = work.stride[axis];
    const int64_t least = (narrow.shape[axis + 2] - 1) * stride + 1 - before -
                          wide.shape[axis + 2] + (work.w.shape[axis + 2] - 1) * work.dilation[axis];
    // More engines take padding that is equal on both sides.
    work.pad_after.push_back(std::clamp(before, least, least + stride - 1));
  }
}

}  // namespace

bool plan_cudnn_convolution(Kernel& kernel, const op::Window& window, int64_t groups) {
  const bool transposed = kernel.node.as<op::ConvTranspose>() != nullptr;
  View x = kernel.operand(0);
  const Shape input = spatial_lengths(x);
  if (window.size.size() > kMostAxes || !decide_less(0, product(x.shape())) ||
      !has_plain_padding(window, transposed ? window.output : input,
                         transposed ? input : window.output)) {
    return false;
  }
  if (!is_packed(x)) x = dense_copy(kernel, x);
  const View w = filter_of(kernel, groups, transposed);

  const Attempt attempt = [&](const View& y, Terms terms) {
    if (!is_packed(y) || (terms.residual && !is_packed(*terms.residual))) return false;
    if (!terms.empty() && (transposed || !terms.bias)) return false;
    if (terms.bias) std::fill_n(terms.bias->layout.shape.begin(), y.rank() - 1, 1);
    return add_call(kernel, terms.after({x, w, y}), [=, &window] {
      Convolution work{channels_first(x), channels_first(w), channels_first(y)};
      work.transposed = transposed;
      set_window(work, window);
      if (terms.residual) work.ending.residual = channels_first(*terms.residual);
      if (terms.bias) work.ending.bias = channels_first(*terms.bias);
      work.ending.relu = terms.relu;
      return work;
    });
  };
  // Some of the fastest engines for halves turn -inf into zero, which only a Relu makes right.
  const bool wants_relu = x.dtype != DType::F32 && kernel.result().dtype == x.dtype;
  return (wants_relu && call_below_ceiling(kernel, "cuDNN conv", attempt)) ||
         call_library(kernel, "cuDNN conv", x.dtype, attempt);
}

}  // namespace sanderling::cuda
