#include <cmath>
#include <numbers>

#include "onnx/ops/common.h"
#include "onnx/ops/fourier.h"

namespace sanderling::onnx {
namespace {

// Cut, or padded with zeros, along the axis before the last.
Value with_length(Value x, Dim length) {
  Shape after(x.rank());
  after[x.rank() - 2] = length - x.dim(-2);
  return pad(x, op::Pad::Fill, Shape(x.rank()), after);
}

Dim bins_of(Dim length, bool one_sided) { return one_sided ? floor_div(length, 2) + 1 : length; }

// The real signal of `length` whose spectrum starts with `half`.
Value real_inverse(Value half, Dim length) {
  half = with_length(half, bins_of(length, true));
  Value mirrored = flip(slice(half, -2, 1, length - half.dim(-2)), -2);
  if (decide_equal(half.dim(-1), 2)) mirrored = conjugate(mirrored);
  return slice(fourier_transform(concat({half, mirrored}, -2), 1, length), -1, 0, 1);
}

Value dft(Context& node) {
  const int rank = node[0].rank();
  const int64_t given = node.opset() < 20 ? node.integer("axis", 1)
                        : node.has(2)     ? pin(node.dim(2))
                                          : -2;
  const int axis = normalize_axis(given, rank);
  require(axis < rank - 1, "the last axis holds the parts of complex numbers");
  const Value x = move_axis(widen(node[0]), axis, -2);
  const bool inverse = node.flag("inverse");
  const bool one_sided = node.flag("onesided");
  const Dim implied = inverse && one_sided ? 2 * x.dim(-2) - 2 : x.dim(-2);
  const Dim length = node.has(1) ? node.dim(1) : implied;
  require(decide_less(0, length), "the length must be positive");

  Value y = inverse && one_sided ? real_inverse(x, length)
                                 : fourier_transform(with_length(x, length), inverse ? 1 : -1,
                                                     bins_of(length, one_sided));
  if (inverse) y = y / length;
  return cast(move_axis(y, -2, axis), node[0].dtype());
}

Value stft(Context& node) {
  Graph& graph = node.graph();
  const Value signal = node[0].rank() == 2 ? unsqueeze(node[0], 2) : node.input(0, 3);
  const Dim step = node.dim(1);
  const Dim implied = node.has(2) ? node.input(2, 1).dim(0) : signal.dim(1);
  const Dim length = node.has(3) ? node.dim(3) : implied;
  require(decide_less(0, step) && decide_less(0, length),
          "a frame's step and length must be positive");
  const Dim count = max(floor_div(signal.dim(1) - length, step) + 1, 0);
  const Value places = positions(graph, count, 0, 2) * step + positions(graph, length, 1, 2);
  Value frames = widen(gather(signal, places, 1));
  if (node.has(2)) frames = frames * reshape(widen(node[2]), {length, 1});
  const Dim bins = bins_of(length, node.flag("onesided", true));
  return cast(fourier_transform(frames, -1, bins), signal.dtype());
}

// Inputs that steer the graph, as F64 numbers for a callback to read.
Value host_numbers(Context& node) {
  std::vector<Value> numbers;
  for (int i = 0; i < node.input_count(); ++i) {
    const DType type = node.scalar(i).dtype();
    numbers.push_back(cast(literal(node.graph(), type, {1}, node.elements(i)), DType::F64));
  }
  return concat(numbers, 0);
}

// a - b cos(t) + c cos(2t), once around.
Value cosine_window(Context& node, double a, double b, double c) {
  const bool periodic = node.flag("periodic", true);
  const auto compute = [=](std::span<const Tensor> in) {
    const double size = in[0].elements<double>()[0];
    const double step = 2 * std::numbers::pi / (periodic ? size : size - 1);
    Tensor window(DType::F64, {static_cast<int64_t>(size)});
    double position = 0;
    for (double& element : window.elements<double>()) {
      const double t = step * position++;
      element = a - b * std::cos(t) + c * std::cos(2 * t);
    }
    return window;
  };
  return cast(host("Window", {host_numbers(node)}, {DType::F64, {node.dim(0)}}, compute),
              node.dtype("output_datatype", DType::F32));
}

// Triangles whose corners are evenly spaced in mel, and rounded down to bins of the spectrum.
Tensor mel_weights(std::span<const Tensor> in) {
  const std::span given = in[0].elements<double>();
  const auto bands = static_cast<int64_t>(given[0]);
  const int64_t bins = static_cast<int64_t>(given[1]) / 2 + 1;
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double step = (to_mel(given[4]) - to_mel(given[3])) / (given[0] + 2);
  const auto corner = [&](int64_t i) {
    const double mel = to_mel(given[3]) + step * static_cast<double>(i);
    return std::floor((given[1] + 1) * 700 * (std::pow(10, mel / 2595) - 1) / given[2]);
  };
  Tensor weights(DType::F64, {bins, bands});
  for (int64_t band = 0; band < bands; ++band) {
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto at = static_cast<double>(bin);
      double& weight = weights.elements<double>()[bin * bands + band];
      if (at == peak) weight = 1;
      if (at > low && at < peak) weight = (at - low) / (peak - low);
      if (at > peak && at < high) weight = (high - at) / (high - peak);
    }
  }
  return weights;
}

Value mel_weight_matrix(Context& node) {
  require(decide_less_equal(0, node.dim(1)), "dft_length is negative");
  const TensorType type{DType::F64, {bins_of(node.dim(1), true), node.dim(0)}};
  return cast(host("MelWeightMatrix", {host_numbers(node)}, type, mel_weights),
              node.dtype("output_datatype", DType::F32));
}

constexpr Operator kRows[] = {
    {"BlackmanWindow", 1, [](Context& node) { return cosine_window(node, 0.42, 0.5, 0.08); }},
    {"DFT", {1, 3}, dft, 1, "Above 256 points, each new length may cost a compile."},
    {"HammingWindow", 1,
     [](Context& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); }},
    {"HannWindow", 1, [](Context& node) { return cosine_window(node, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 5, mel_weight_matrix},
    {"STFT", {2, 4}, stft},
};

}  // namespace

extern const Family kSignal{"Signals", "", kRows};

}  // namespace sanderling::onnx
