// Small tools that many operators use.
#pragma once

#include <limits>

#include "onnx/table.h"

namespace sanderling::onnx {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A float of fewer than 32 bits as F32, for work of several steps. Other types stay.
Value widen(Value x);
/// A float of at least 32 bits, and for integers F64.
Value to_float(Value x);
Value filled(Graph& graph, DType type, const Shape& shape, double value);
/// An I64 vector.
Value shape_tensor(Graph& graph, std::vector<Dim> elements);

/// from, from + 1, ..., to - 1.
std::vector<int64_t> axis_range(int from, int to);
/// Normalised, in the order given. Throws if one is repeated.
std::vector<int> distinct_axes(std::span<const int64_t> axes, int rank);
/// The lengths of the axes from `from` up to `to`.
Shape lengths_of(Value x, int from, int to = Graph::kMaxRank);
Shape join(std::initializer_list<Shape> parts);
/// With the axes from `from` up to `to` as one.
Value merge_axes(Value x, int from, int to = Graph::kMaxRank);
/// With one axis as several.
Value split_axis(Value x, int axis, const Shape& lengths);
/// Element `index` of an axis, without that axis.
Value pick(Value x, int64_t axis, Dim index);
Value stack(std::vector<Value> parts, int64_t axis);
/// With axes of length 1 around it, so that it broadcasts from `axis` on in a tensor of `rank`.
Value along(Value x, int axis, int rank);
/// Each element's I32 position along an axis, ready to broadcast.
Value positions(Graph& graph, Dim length, int axis, int rank);
Value clamp(Value x, const Term& low, const Term& high);

/// [batch, channels, spatial...] to [batch, spatial..., channels], and back.
Value channels_last(Value x);
Value channels_first(Value x);

/// One result, computed by a callback on the CPU.
Value host(const char* name, std::vector<Value> operands, TensorType result,
           std::function<Tensor(std::span<const Tensor>)> function);

/// An operator of the default domain that has one output, on this node's inputs and attributes.
Value as_standard(Context& node, std::string_view name);

/// As ONNX's Cast between numbers. With `saturate`, what overflows a float8 is its largest value.
Value convert(Value x, DType type, bool saturate = true);

}  // namespace sanderling::onnx
