#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

using Axes = std::vector<int64_t>;

float epsilon_of(Context& node) { return node.real("epsilon", 1e-5F); }

// A parameter of any float type with an element for each channel, ready to meet x.
Value by_channel(Value parameter, Value x) {
  return along(cast(broadcast(parameter, {x.dim(1)}), x.dtype()), 1, x.rank());
}

struct Moments {
  Value mean, variance;
};

Moments moments_of(Value x, const Axes& axes) {
  const Value mean = reduce(op::Reduce::Mean, widen(x), axes);
  const Value centered = widen(x) - mean;
  return {mean, reduce(op::Reduce::Mean, centered * centered, axes)};
}

void batch_norm(Context& node) {
  const Value x = node[0].rank() == 1 ? unsqueeze(node[0], 1) : node[0];
  const DType wide = widen(x).dtype();
  // Without `spatial`, the parameters have all the axes but the batch.
  const Shape shape = lengths_of(x, 1, node.flag("spatial", true) ? 2 : x.rank());
  const auto parameter = [&](int index) { return cast(reshape(node[index], shape), wide); };
  Moments used{parameter(3), parameter(4)};

  if (node.opset() >= 14 ? node.flag("training_mode") : node.wants(1)) {
    Axes axes = axis_range(1 + static_cast<int>(shape.size()), x.rank());
    axes.push_back(0);
    const Moments batch = moments_of(x, axes);
    used = {reshape(batch.mean, shape), reshape(batch.variance, shape)};
    const float momentum = node.real("momentum", 0.9F);
    const auto running = [&](int index, Value now) {
      return cast(parameter(index) * momentum + now * (1 - momentum), node[index].dtype());
    };
    node.give(1, running(3, used.mean));
    node.give(2, running(4, used.variance));
    node.give(3, cast(used.mean, x.dtype()));
    node.give(4, cast(used.variance, x.dtype()));
  }
  const Value scale = parameter(1) / apply(Opcode::Sqrt, used.variance + epsilon_of(node));
  const Value shift = parameter(2) - used.mean * scale;
  const auto fitted = [&](Value factor) { return along(factor, 1, x.rank()); };
  const Value y = cast(x, wide) * fitted(scale) + fitted(shift);
  node.give(0, reshape(cast(y, x.dtype()), node[0].shape()));
}

Value instance_norm(Context& node) {
  const Value x = node[0];
  require(x.rank() >= 3, "it needs a batch axis, a channel axis and a spatial axis");
  const Value y = norm(x, axis_range(2, x.rank()), true, epsilon_of(node));
  return y * by_channel(node[1], x) + by_channel(node[2], x);
}

Value group_norm(Context& node) {
  const Value x = node[0];
  const int64_t groups = node.integer("num_groups");
  require(groups > 0 && decide_multiple(x.dim(1), groups), "{} channels do not make {} groups",
          x.dim(1).value(), groups);
  const Shape channels = {groups, floor_div(x.dim(1), groups)};
  const Value grouped = split_axis(x, 1, channels);
  const auto parameter = [&](int index) {
    // Before opset 21, there was one for each group.
    const bool by_group = node.opset() < 21 && decide_equal(node[index].size(), groups);
    const Value shaped = reshape(node[index], by_group ? Shape{groups} : channels);
    return along(cast(shaped, x.dtype()), 1, grouped.rank());
  };
  const Value y = norm(grouped, axis_range(2, grouped.rank()), true, epsilon_of(node));
  return reshape(y * parameter(1) + parameter(2), x.shape());
}

Axes trailing_axes(Context& node) {
  const int rank = node[0].rank();
  return axis_range(normalize_axis(node.integer("axis", -1), rank), rank);
}

void layer_norm(Context& node) {
  const Value x = node[0];
  const Axes axes = trailing_axes(node);
  const auto parameter = [&](int index) {
    return broadcast(cast(node[index], x.dtype()), x.shape());
  };
  const Value y = norm(x, axes, true, epsilon_of(node)) * parameter(1);
  node.give(0, node.has(2) ? y + parameter(2) : y);
  if (!node.wants(1) && !node.wants(2)) return;
  const Moments moments = moments_of(x, axes);
  const DType stash = node.dtype("stash_type", DType::F32);
  node.give(1, cast(moments.mean, stash));
  node.give(2, cast(1 / apply(Opcode::Sqrt, moments.variance + epsilon_of(node)), stash));
}

Value rms_norm(Context& node) {
  const Value y = norm(node[0], trailing_axes(node), false, epsilon_of(node));
  return cast(y, node[1].dtype()) * broadcast(node[1], y.shape());
}

Value mean_variance_norm(Context& node) {
  const Moments moments =
      moments_of(node[0], node.has("axes") ? node.integers("axes") : Axes{0, 2, 3});
  const Value deviation = apply(Opcode::Sqrt, moments.variance) + 1e-9;
  return cast((widen(node[0]) - moments.mean) / deviation, node[0].dtype());
}

Value lp_norm(Context& node) {
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p should be 1 or 2, but is {}", p);
  const Value x = widen(node[0]);
  const Value sum =
      reduce(op::Reduce::Sum, p == 1 ? apply(Opcode::Abs, x) : x * x, {node.integer("axis", -1)});
  const Value length = p == 1 ? sum : apply(Opcode::Sqrt, sum);
  return cast(select(equal(length, 0), 0, x / length), node[0].dtype());
}

// The sum over neighbouring channels is a pool along that axis.
Value local_response_norm(Context& node) {
  const Value x = widen(node[0]);
  const int64_t size = node.integer("size");
  require(size > 0, "the size must be positive");
  const Value squares = reshape(x * x, {x.dim(0), x.dim(1), product(lengths_of(x, 2))});
  const op::Window window{{size}, {1}, {1}, {(size - 1) / 2}, {x.dim(1)}};
  const Value sums = node.graph().add(op::Pool{op::Pool::Sum, window, {0}, {0}}, {squares});
  const double alpha = node.real("alpha", 1e-4F) / static_cast<double>(size);
  const Value base = reshape(sums, x.shape()) * alpha + node.real("bias", 1);
  return cast(x / apply(Opcode::Pow, base, node.real("beta", 0.75)), node[0].dtype());
}

constexpr Operator kRows[] = {
    {"BatchNormalization", 5, batch_norm, 5},
    {"GroupNormalization", 3, group_norm},
    {"InstanceNormalization", 3, instance_norm},
    {"LRN", 1, local_response_norm},
    {"LayerNormalization", {2, 3}, layer_norm, 3},
    {"LpNormalization", 1, lp_norm},
    {"MeanVarianceNormalization", 1, mean_variance_norm},
    {"RMSNormalization", 2, rms_norm},
};

}  // namespace

extern const Family kNormalizations{"Normalisations", "", kRows};

}  // namespace sanderling::onnx
