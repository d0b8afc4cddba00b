#include <cmath>
#include <numbers>

#include "onnx/ops/common.h"
#include "onnx/ops/fourier.h"
#include "onnx/ops/host_tensors.h"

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

// A table that the host fills in, element by element, from the node's inputs, which are all
// scalars.
Value table_from_inputs(
    Context& node, const Shape& shape,
    std::function<double(std::span<const double> inputs, int64_t index)> entry) {
  std::vector<Value> numbers;
  for (int i = 0; i < node.input_count(); ++i) {
    const DType given = node.scalar(i).dtype();
    numbers.push_back(cast(literal(node.graph(), given, {1}, node.elements(i)), DType::F64));
  }
  const DType type = node.dtype("output_datatype", DType::F32);
  require(type != DType::String, "it cannot give strings");
  const auto fill = [type, entry = std::move(entry)](std::span<const Tensor> in) {
    Tensor table(type, integers_of(in[0]));
    for (int64_t i = 0; i < table.size(); ++i) {
      const Scalar value = from_real(entry(in[1].elements<double>(), i));
      store_scalar(type, cast_scalar(value, DType::F64, type), &table.bytes()[i * size_of(type)]);
    }
    return table;
  };
  return host(node.op_type().c_str(), {shape_tensor(node.graph(), shape), concat(numbers, 0)},
              {type, shape}, fill);
}

// a - b cos(t) + c cos(2t), once around.
Value cosine_window(Context& node, double a, double b, double c) {
  const bool periodic = node.flag("periodic", true);
  return table_from_inputs(node, {node.dim(0)}, [=](std::span<const double> size, int64_t index) {
    const double t =
        2 * std::numbers::pi * static_cast<double>(index) / (periodic ? size[0] : size[0] - 1);
    return a - b * std::cos(t) + c * std::cos(2 * t);
  });
}

// Triangles whose corners are evenly spaced in mel, and rounded down to bins of the spectrum.
double mel_weight(std::span<const double> inputs, int64_t index) {
  enum { kBands, kLength, kRate, kLowest, kHighest };
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double step = (to_mel(inputs[kHighest]) - to_mel(inputs[kLowest])) / (inputs[kBands] + 2);
  const auto corner = [&](double number) {
    const double hertz = 700 * (std::pow(10, (to_mel(inputs[kLowest]) + step * number) / 2595) - 1);
    return std::floor((inputs[kLength] + 1) * hertz / inputs[kRate]);
  };
  const double bin = std::floor(static_cast<double>(index) / inputs[kBands]);
  const double band = static_cast<double>(index) - bin * inputs[kBands];
  const double peak = corner(band + 1);
  if (bin == peak) return 1;
  const double foot = corner(bin < peak ? band : band + 2);
  return foot == peak ? 0 : std::fmax((bin - foot) / (peak - foot), 0);
}

Value mel_weight_matrix(Context& node) {
  return table_from_inputs(node, {bins_of(node.dim(1), true), node.dim(0)}, mel_weight);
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
