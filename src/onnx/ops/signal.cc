#include <algorithm>
#include <cmath>
#include <numbers>

#include "onnx/ops/fourier.h"
#include "onnx/ops/host_table.h"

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

// A table of the node's output type, made from its inputs, which are all scalars, and from `more`.
template <auto kFill>
Value table_from_inputs(Context& node, const char* name, const Shape& shape,
                        std::initializer_list<double> more = {}) {
  std::vector<Value> numbers;
  for (int i = 0; i < node.input_count(); ++i) {
    const DType given = node.scalar(i).dtype();
    numbers.push_back(cast(literal(node.graph(), given, {1}, node.elements(i)), DType::F64));
  }
  for (const double number : more) numbers.push_back(filled(node.graph(), DType::F64, {1}, number));
  const DType type = node.dtype("output_datatype", DType::F32);
  require(type != DType::String, "it cannot give strings");
  return host_table<kFill>(name, {type, shape}, concat(numbers, 0));
}

void set_element(Tensor& table, int64_t index, double value) {
  const DType type = table.dtype();
  const Scalar real = from_real(value);
  store_scalar(type, is_float(type) ? real : cast_scalar(real, DType::F64, type),
               &table.bytes()[index * size_of(type)]);
}

// a - b cos(t) + c cos(2t), once around.
void fill_window(Tensor& table, const Tensor& numbers) {
  enum { kSize, kPeriodic, kA, kB, kC };
  const std::span in = numbers.elements<double>();
  const double period = in[kPeriodic] != 0 ? in[kSize] : in[kSize] - 1;
  for (int64_t i = 0, size = table.size(); i < size; ++i) {
    const double cosine = std::cos(2 * std::numbers::pi * static_cast<double>(i) / period);
    set_element(table, i, in[kA] - in[kB] * cosine + in[kC] * (2 * cosine * cosine - 1));
  }
}

Value cosine_window(Context& node, double a, double b, double c) {
  const double periodic = node.flag("periodic", true);
  return table_from_inputs<fill_window>(node, "Window", {node.dim(0)}, {periodic, a, b, c});
}

Value hamming_window(Context& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.real("alpha", 0.54F), node.real("beta", 0.46F), 0);
}

// Triangles whose corners are evenly spaced in mel, and rounded down to bins of the spectrum.
void fill_mel_weights(Tensor& table, const Tensor& numbers) {
  enum { kBands, kLength, kRate, kLowest, kHighest };
  const std::span in = numbers.elements<double>();
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double step = (to_mel(in[kHighest]) - to_mel(in[kLowest])) / (in[kBands] + 2);
  const auto corner = [&](int64_t number) {
    const double mel = to_mel(in[kLowest]) + step * static_cast<double>(number);
    return std::floor((in[kLength] + 1) * (700 * (std::pow(10, mel / 2595) - 1)) / in[kRate]);
  };
  std::ranges::fill(table.bytes(), std::byte());
  const int64_t bands = table.shape()[1];
  const auto row_at = [rows = static_cast<double>(table.shape()[0])](double bin) {
    return static_cast<int64_t>(std::fmin(std::fmax(bin, 0), rows));
  };
  for (int64_t band = 0; band < bands; ++band) {
    const double left = corner(band), peak = corner(band + 1), right = corner(band + 2);
    for (int64_t row = row_at(left), end = row_at(right + 1); row < end; ++row) {
      const auto bin = static_cast<double>(row);
      const double foot = bin < peak ? left : right;
      set_element(table, row * bands + band,
                  bin == peak ? 1 : std::abs((bin - foot) / (peak - foot)));
    }
  }
}

Value mel_weight_matrix(Context& node) {
  return table_from_inputs<fill_mel_weights>(node, "MelWeightMatrix",
                                             {bins_of(node.dim(1), true), node.dim(0)});
}

constexpr Operator kRows[] = {
    {"BlackmanWindow", 1, [](Context& node) { return cosine_window(node, 0.42, 0.5, 0.08); }},
    {"DFT", {1, 3}, dft},
    {"HammingWindow", 1, hamming_window},
    {"HannWindow", 1, [](Context& node) { return cosine_window(node, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 5, mel_weight_matrix},
    {"STFT", {2, 4}, stft},
};

}  // namespace

extern const Family kSignal{"Signals", "", kRows};

}  // namespace sanderling::onnx
