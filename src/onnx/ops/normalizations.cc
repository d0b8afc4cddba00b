#include "onnx/ops/normalizations.h"

#include <algorithm>

#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

using Axes = std::vector<int64_t>;

float epsilon_of(Context& node) { return node.real("epsilon", 1e-5F); }

// The first two terms joined by the opcode, plus any third, computed in `work`.
Value combine(Opcode opcode, std::vector<Value> terms, DType work, DType type) {
  const Shape shape = terms[0].shape();
  std::erase(terms, Value());
  for (Value& term : terms) term = broadcast(term, shape);
  const auto is_narrow = [](DType some) { return bits_of(some) < 32; };
  if (std::ranges::none_of(terms, is_narrow, &Value::dtype) && !is_narrow(type)) {
    const Value y = apply(opcode, cast(terms[0], work), cast(terms[1], work));
    return cast(terms.size() > 2 ? y + cast(terms[2], work) : y, type);
  }

  // One Map, so that nothing narrow is stored half way, and narrow weights stay narrow in memory.
  Program program;
  const auto add = [&](Instruction instruction) {
    program.push_back(instruction);
    return static_cast<int>(program.size()) - 1;
  };
  const auto converted = [&](int from, DType to) {
    return program[from].type == to ? from : add({Opcode::Cast, to, {from}});
  };
  const auto term = [&](int i) {
    return converted(add({Opcode::Input, terms[i].dtype(), {}, i}), work);
  };
  int y = add({opcode, work, {term(0), term(1)}});
  if (terms.size() > 2) y = add({Opcode::Add, work, {y, term(2)}});
  converted(y, type);
  return terms[0].graph().add(op::Map{std::move(program), shape}, terms);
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
  const auto parameter = [&](int index) {
    return along(broadcast(node[index], {x.dim(1)}), 1, x.rank());
  };
  return scale_and_shift(y, parameter(1), parameter(2), x.dtype());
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
    return along(shaped, 1, grouped.rank());
  };
  const Value y = norm(grouped, axis_range(2, grouped.rank()), true, epsilon_of(node));
  return reshape(scale_and_shift(y, parameter(1), parameter(2), x.dtype()), x.shape());
}

Axes trailing_axes(Context& node) {
  const int rank = node[0].rank();
  return axis_range(normalize_axis(node.integer("axis", -1), rank), rank);
}

// Over the trailing axes, with the scale and any bias.
Value scaled_norm(Context& node, bool center, DType type) {
  const Value x = bits_of(type) > bits_of(node[0].dtype()) ? cast(node[0], type) : node[0];
  const Value y = norm(x, trailing_axes(node), center, epsilon_of(node));
  return scale_and_shift(y, node[1], node.optional(2), type);
}

void layer_norm(Context& node) {
  // Before ONNX had it, this was ONNX Runtime's operator, whose result has the scale's type.
  node.give(0, scaled_norm(node, true, node[node.opset() < 17 ? 1 : 0].dtype()));
  if (!node.wants(1) && !node.wants(2)) return;
  const Moments moments = moments_of(node[0], trailing_axes(node));
  const DType stash = node.dtype("stash_type", DType::F32);
  node.give(1, cast(moments.mean, stash));
  node.give(2, cast(1 / apply(Opcode::Sqrt, moments.variance + epsilon_of(node)), stash));
}

Value rms_norm(Context& node) { return scaled_norm(node, false, node[1].dtype()); }

Value mean_variance_norm(Context& node) {
  // Before opset 9, flags said what to do. As in ONNX Runtime, the batch is always among the axes.
  const bool is_old = node.opset() < 9;
  Axes axes = is_old && node.flag("across_channels") ? Axes{0, 1, 2, 3} : Axes{0, 2, 3};
  std::erase_if(axes, [&](int64_t axis) { return axis >= node[0].rank(); });
  if (!is_old && node.has("axes")) axes = node.integers("axes");
  if (axes.empty()) axes = axis_range(0, node[0].rank());
  const Moments moments = moments_of(node[0], axes);
  Value y = widen(node[0]) - moments.mean;
  if (!is_old || node.flag("normalize_variance", true)) {
    y = y / (apply(Opcode::Sqrt, moments.variance) + node.real("epsilon", 1e-9F));
  }
  return cast(y, node[0].dtype());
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

Value wide_sum(Value x, Value y, Value z) {
  const DType wide = widen(x).dtype();
  return y || z ? combine(Opcode::Add, {x, y, z}, wide, wide) : x;
}

Value scale_and_shift(Value normalized, Value scale, Value bias, DType type) {
  const bool are_alike =
      normalized.dtype() == type && scale.dtype() == type && (!bias || bias.dtype() == type);
  return combine(Opcode::Mul, {normalized, scale, bias},
                 are_alike ? type : widen(normalized).dtype(), type);
}

extern const Family kNormalizations{"Normalisations", "", kRows};

}  // namespace sanderling::onnx
