// Resize works on one axis at a time. The host computes, in double precision, which elements each
// result draws on, so that no device's rounding can pick a neighbour.
#include <algorithm>
#include <cmath>

#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

enum class Mode { Nearest, Linear, Cubic };
enum class Transform { HalfPixel, Symmetric, PyTorch, AlignCorners, Asymmetric, TfNearest, Crop };
enum class Rounding { PreferFloor, PreferCeil, Floor, Ceil, TowardsInput };

struct Settings {
  Mode mode = Mode::Nearest;
  Transform transform = Transform::Asymmetric;
  Rounding rounding = Rounding::TowardsInput;
  bool antialias = false, exclude_outside = false;
  double cubic = 0;
};

// What becomes of one axis. Its scale and region are the Scalars of floats, and may change from run
// to run. A scale of zero stands for the exact ratio of the lengths.
struct Target {
  int axis;
  Dim length = 0, scale = 0;
  Dim region_start = from_real(0), region_end = from_real(1);
};

// ---- The tables of one axis

class Resampling {
 public:
  Resampling(const Settings& settings, std::span<const Tensor> operands)
      : settings_(settings),
        count_(operands[0].elements<int64_t>()[1]),
        taps_(operands[0].elements<int64_t>()[2]),
        input_(static_cast<double>(operands[0].elements<int64_t>()[0])),
        output_(static_cast<double>(count_)),
        given_scale_(operands[1].elements<double>()[0]),
        region_(operands[1].elements<double>().subspan(1)) {}

  // The positions, their weights, and which results lie inside the input.
  std::vector<Tensor> tables() const {
    Tensor positions(DType::I32, {count_, taps_});
    Tensor weights(DType::F32, {count_, taps_});
    Tensor inside(DType::Bool, {count_});
    for (int64_t i = 0; i < count_; ++i) {
      const double x = source_of(static_cast<double>(i));
      inside.elements<bool>()[i] = x >= 0 && x <= input_ - 1;
      const std::span row = positions.elements<int32_t>().subspan(i * taps_, taps_);
      if (settings_.mode == Mode::Nearest) {
        row[0] = in_range(nearest(x));
      } else {
        interpolate(x, row, weights.elements<float>().subspan(i * taps_, taps_));
      }
    }
    return {positions, weights, inside};
  }

 private:
  double scale() const { return given_scale_ == 0 ? output_ / input_ : given_scale_; }

  double unscaled(double x) const {
    if (given_scale_ == 0) return x * input_ / output_;
    // A scale such as 0.6 is only the float next to it, so the quotient is no more exact than that.
    return static_cast<float>(x / given_scale_);
  }

  double source_of(double x) const {
    const double fraction = output_ > 1 ? x * (input_ - 1) / (output_ - 1) : 0;
    switch (settings_.transform) {
      case Transform::HalfPixel: return unscaled(x + 0.5) - 0.5;
      case Transform::Symmetric: return input_ / 2 + unscaled(x + 0.5 - output_ / 2) - 0.5;
      case Transform::PyTorch: return output_ > 1 ? unscaled(x + 0.5) - 0.5 : 0;
      case Transform::AlignCorners: return fraction;
      case Transform::Asymmetric: return unscaled(x);
      case Transform::TfNearest: return unscaled(x + 0.5);
      case Transform::Crop: break;
    }
    const double span = region_[1] - region_[0];
    return region_[0] * (input_ - 1) + span * (output_ > 1 ? fraction : (input_ - 1) / 2);
  }

  double nearest(double x) const {
    constexpr double kHalfway = 0.5 + 1e-6;  // a tie stays one, though its scale is rounded
    switch (settings_.rounding) {
      case Rounding::PreferFloor: return std::ceil(x - kHalfway);
      case Rounding::PreferCeil: return std::floor(x + kHalfway);
      case Rounding::Floor: return std::floor(x);
      case Rounding::Ceil: return std::ceil(x);
      case Rounding::TowardsInput: break;
    }
    return scale() < 1 ? std::ceil(x) : std::floor(x);
  }

  int32_t in_range(double position) const {
    return position > 0 ? static_cast<int32_t>(std::min(position, input_ - 1)) : 0;
  }

  double filter(double distance) const {
    const double d = std::abs(distance);
    const double a = settings_.cubic;
    if (settings_.mode == Mode::Linear) return std::max(1 - d, 0.0);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
  }

  void interpolate(double x, std::span<int32_t> positions, std::span<float> weights) const {
    const double squeeze = settings_.antialias ? std::min(scale(), 1.0) : 1;
    const double first = std::floor(x - static_cast<double>(taps_) / 2) + 1;
    const auto weight = [&](int64_t tap) {
      const double position = first + static_cast<double>(tap);
      const bool excluded = settings_.exclude_outside && (position < 0 || position >= input_);
      return excluded ? 0 : filter((position - x) * squeeze);
    };
    double total = 0;
    for (int64_t tap = 0; tap < taps_; ++tap) total += weight(tap);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      positions[tap] = in_range(first + static_cast<double>(tap));
      weights[tap] = static_cast<float>(total == 0 ? 0 : weight(tap) / total);
    }
  }

  const Settings& settings_;
  int64_t count_, taps_;
  double input_, output_, given_scale_;
  std::span<const double> region_;
};

// ---- Lengths, as functions of dimensions

int64_t to_whole(double value) { return cast_scalar(from_real(value), DType::F64, DType::I64); }

Scalar ratio(int64_t /*id*/, int64_t a, int64_t b, int64_t /*unused*/) {
  return from_real(static_cast<double>(a) / static_cast<double>(b));
}

int64_t scaled_down(int64_t /*id*/, int64_t length, Scalar scale, int64_t /*unused*/) {
  return to_whole(static_cast<float>(static_cast<double>(length) * to_real(scale)));
}

int64_t scaled_to_nearest(int64_t /*id*/, int64_t length, Scalar scale, int64_t /*unused*/) {
  return to_whole(static_cast<double>(length) * to_real(scale) + 0.5);
}

// A filter that is `width` wide gets wider as the axis shrinks.
int64_t antialiased_taps(int64_t width, Scalar scale, int64_t /*unused*/, int64_t /*unused*/) {
  const double squeeze = to_real(scale) > 0 ? std::min(to_real(scale), 1.0) : 1;
  return to_whole(std::ceil(static_cast<double>(width) / squeeze));
}

Dim scaled_length(Dim length, Dim scale) {
  require(decide_less(0, scale), "a scale is not positive");  // floats are ordered as their bits
  // A whole number of sixteenths gives an expression that later shapes can be compared with.
  const double sixteenths = to_real(scale.value()) * 16;
  if (scale.is_constant() && sixteenths < INT32_MAX && sixteenths == std::floor(sixteenths)) {
    return floor_div(length * to_whole(sixteenths), 16);
  }
  return opaque(scaled_down, 0, {length, scale});
}

// ---- The graph

Value resize_axis(Value x, const Target& target, const Settings& settings, float outside) {
  Graph& graph = x.graph();
  const Dim input = x.dim(target.axis);
  const bool unscaled = target.scale == 0 || settings.antialias
                            ? decide_equal(target.length, input)
                            : decide_equal(target.scale, from_real(1));
  const bool is_whole = decide_equal(target.region_start, from_real(0)) &&
                        decide_equal(target.region_end, from_real(1));
  if (unscaled && is_whole) return x;
  for (const Dim length : {input, target.length}) {
    require(decide_less_equal(0, length) && decide_less(length, INT32_MAX),
            "the length {} is out of range", length.value());
  }

  constexpr std::array kWidths = {1, 2, 4};
  Dim taps = kWidths[static_cast<size_t>(settings.mode)];
  if (settings.antialias && settings.mode != Mode::Nearest) {
    const Dim scale = target.scale == 0 ? opaque(ratio, 0, {target.length, input}) : target.scale;
    taps = opaque(antialiased_taps, taps.value(), {scale});
  }
  const Shape shape = {target.length, taps};
  const op::Host compute{
      "ResizeTables",
      {{DType::I32, shape}, {DType::F32, shape}, {DType::Bool, {target.length}}},
      std::make_shared<const op::HostFunction>(
          [settings](std::span<const Tensor> in) { return Resampling(settings, in).tables(); })};
  const std::vector<Value> tables = graph.add_all(
      compute,
      {shape_tensor(graph, {input, target.length, taps}),
       literal(graph, DType::F64, {3}, {target.scale, target.region_start, target.region_end})});

  x = settings.mode == Mode::Nearest
          ? gather(x, squeeze(tables[0], 1), target.axis)
          : graph.add(op::Resize{target.axis}, {x, tables[0], tables[1]});
  if (settings.transform != Transform::Crop) return x;
  return select(along(tables[2], target.axis, x.rank()), x, outside);
}

Value resize_all(Context& node, std::span<const Target> targets, const Settings& settings) {
  // As in ONNX Runtime and PyTorch, scales too close to 1 to change a length change nothing.
  const auto stays = [&](const Target& target) {
    return decide_equal(target.length, node[0].dim(target.axis));
  };
  if (settings.transform != Transform::Crop && std::ranges::all_of(targets, stays)) return node[0];

  const DType type = node[0].dtype();
  const bool rounds = is_integer(type) && settings.mode != Mode::Nearest;
  Value x = rounds ? cast(node[0], DType::F32) : node[0];
  for (const Target& target : targets) {
    x = resize_axis(x, target, settings, node.real("extrapolation_value", 0));
  }
  if (!rounds) return x;
  const auto bound = [&](Scalar value) { return to_real(cast_scalar(value, type, DType::F64)); };
  return cast(clamp(apply(Opcode::Round, x), bound(lowest_of(type)), bound(highest_of(type))),
              type);
}

std::vector<Dim> floats_of(Context& node, int index) {
  require(!node.has(index) || is_float(node[index].dtype()), "input {} should hold floats", index);
  return node.elements(index);
}

std::vector<Target> list_targets(Context& node, size_t count) {
  const int rank = node[0].rank();
  std::vector<Target> targets;
  for (const int axis :
       distinct_axes(node.has("axes") ? node.integers("axes") : axis_range(0, rank), rank)) {
    targets.push_back({axis});
  }
  require(targets.size() == count, "{} axes need as many scales or sizes, not {}", targets.size(),
          count);
  return targets;
}

std::vector<Target> targets_by_scales(Context& node, const std::vector<Dim>& scales) {
  std::vector<Target> targets = list_targets(node, scales.size());
  for (size_t i = 0; i < scales.size(); ++i) {
    targets[i].scale = scales[i];
    targets[i].length = scaled_length(node[0].dim(targets[i].axis), scales[i]);
  }
  return targets;
}

std::vector<Target> targets_by_sizes(Context& node, const std::vector<Dim>& sizes) {
  std::vector<Target> targets = list_targets(node, sizes.size());
  const int policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Dim common;
  for (size_t i = 0; i < sizes.size(); ++i) {
    targets[i].length = sizes[i];
    const Dim scale = opaque(ratio, 0, {sizes[i], node[0].dim(targets[i].axis)});
    if (policy != 0)
      common = i == 0 || decide_less(scale, common) == (policy == 1) ? scale : common;
  }
  if (policy == 0) return targets;
  for (Target& target : targets) {
    target.scale = common;
    target.length = opaque(scaled_to_nearest, 0, {node[0].dim(target.axis), common});
  }
  return targets;
}

// Upsample, and Resize in opset 10.
Value upsample(Context& node) {
  std::vector<Dim> scales = floats_of(node, 1);
  for (const float scale : node.reals("scales")) scales.emplace_back(from_real(scale));
  if (node.has("height_scale")) {
    scales = {from_real(1), from_real(1), from_real(node.real("height_scale")),
              from_real(node.real("width_scale"))};
  }
  const bool nearest = node.choice("mode", {"nearest", "linear", "bilinear"}) == 0;
  return resize_all(node, targets_by_scales(node, scales),
                    {nearest ? Mode::Nearest : Mode::Linear});
}

Value resize(Context& node) {
  if (node.opset() < 11) return upsample(node);
  const Settings settings{
      static_cast<Mode>(node.choice("mode", {"nearest", "linear", "cubic"})),
      static_cast<Transform>(
          node.choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      static_cast<Rounding>(node.choice(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      node.flag("antialias"),
      node.flag("exclude_outside"),
      node.real("cubic_coeff_a", -0.75)};
  const std::vector<Dim> sizes = node.dims(3);
  const std::vector<Dim> scales = floats_of(node, 2);
  require(sizes.empty() || scales.empty(), "it takes scales or sizes, but not both");
  std::vector<Target> targets =
      sizes.empty() ? targets_by_scales(node, scales) : targets_by_sizes(node, sizes);
  if (settings.transform == Transform::Crop) {
    const std::vector<Dim> region = floats_of(node, 1);
    require(region.size() == 2 * targets.size(), "roi should have {} numbers", 2 * targets.size());
    for (size_t i = 0; i < targets.size(); ++i) {
      targets[i].region_start = region[i];
      targets[i].region_end = region[targets.size() + i];
    }
  }
  return resize_all(node, targets, settings);
}

constexpr Operator kRows[] = {
    {"Resize",
     {2, 4},
     resize,
     1,
     "With scales, `align_corners` uses the output's whole length, as ONNX Runtime and PyTorch "
     "do."},
    {"Upsample", {1, 2}, upsample},
};

}  // namespace

extern const Family kResizing{"Resizing", "", kRows};

}  // namespace sanderling::onnx
