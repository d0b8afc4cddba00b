#include "training/layers.h"

#include <algorithm>
#include <ranges>

#include "base/buffer.h"
#include "onnx/file/sort.h"
#include "onnx/file/tensor_proto.h"
#include "training/patterns.h"

namespace sanderling::training {
namespace {

/// A value that is an initializer, or is made of one by dequantising, casting and transposing.
struct Stored {
  std::string initializer;
  DType dtype;
  std::vector<int64_t> shape;
};
using StoredValues = std::map<std::string, Stored>;

/// Null if that input is left out, or is no such value.
const Stored* stored_at(const NodeDef& node, size_t input, const StoredValues& values) {
  const auto found = input < node.inputs.size() ? values.find(node.inputs[input]) : values.end();
  return found == values.end() ? nullptr : &found->second;
}

std::optional<Stored> stored_result(const NodeDef& node, const StoredValues& values) {
  const Stored* source = stored_at(node, 0, values);
  if (!source) return std::nullopt;
  Stored result = *source;
  if (is_standard(node, "Identity")) return result;
  if (is_standard(node, "Transpose")) {
    const onnx::Attribute* order = attribute_of(node, "perm");
    if (result.shape.size() != 2) return std::nullopt;
    if (!order || !std::ranges::is_sorted(order->ints)) std::ranges::reverse(result.shape);
    return result;
  }
  const Stored* scale = stored_at(node, 1, values);
  const bool dequantizes = node.op_type == "DequantizeLinear" && scale;
  if (!dequantizes && !is_standard(node, "Cast")) return std::nullopt;
  const int64_t type = integer_of(node, dequantizes ? "output_dtype" : "to", 0);
  if (type != 0) {
    result.dtype = onnx::to_dtype(type);
  } else if (dequantizes) {
    result.dtype = scale->dtype == DType::F8E8M0 ? DType::F32 : scale->dtype;
  }
  return result;
}

/// With no place and no name as yet. Its type is undefined if the node is no layer.
Layer layer_of(const NodeDef& node, const StoredValues& values) {
  const Stored* weights = stored_at(node, 1, values);
  if (!weights || stored_at(node, 0, values)) return {};
  Layer layer{.weights = weights->initializer, .dtype = weights->dtype};
  if (node.op_type == "MatMulNBits" || node.op_type == "MatMulBnb4") {
    const Stored* scales = stored_at(node, 2, values);
    if (!scales || integer_of(node, "transB", 1) == 0) return {};
    layer.dtype = scales->dtype;
    layer.depth = integer_of(node, "K", 0);
    layer.columns = integer_of(node, "N", 0);
    // The operator checks these in full, but only after an adapter of their size has been made.
    const int64_t most = 4 * element_count(weights->shape);
    return layer.depth > 0 && layer.columns <= most / layer.depth ? layer : Layer();
  }
  const bool multiplies = is_standard(node, "MatMul") || is_standard(node, "Gemm");
  if (!multiplies || weights->shape.size() != 2 || integer_of(node, "transA", 0) != 0) return {};
  layer.depth = weights->shape[0];
  layer.columns = weights->shape[1];
  if (integer_of(node, "transB", 0) != 0) std::swap(layer.depth, layer.columns);
  return layer;
}

std::string name_for(const Layer& layer, const NodeDef& node, const Provenance& provenance) {
  std::string module = provenance.module_of(node);
  if (!module.empty()) return module;
  const std::string& weights = layer.weights;
  if (!node.name.empty() && weights.starts_with(node.name + '.')) return node.name;
  return weights.substr(0, weights.rfind(".weight"));
}

std::vector<Layer> layers_in(const GraphDef& graph, const Provenance& provenance) {
  StoredValues values;
  for (const auto& [name, constant] : graph.initializers)
    values[name] = {name, constant->dtype, constant->shape};
  std::vector<Layer> layers;
  std::map<std::string, int> uses;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const NodeDef& node = graph.nodes[i];
    if (node.outputs.size() != 1 || node.outputs[0].empty()) continue;
    if (const auto result = stored_result(node, values)) values[node.outputs[0]] = *result;
    Layer layer = layer_of(node, values);
    if (layer.depth <= 0 || layer.columns <= 0) continue;
    if (!is_float(layer.dtype) || bits_of(layer.dtype) < 16) continue;
    layer.node = i;
    const std::string name = layer.name = name_for(layer, node, provenance);
    while (uses.contains(layer.name)) layer.name = text("{}_{}", name, ++uses[name]);
    uses[layer.name] = 0;
    layers.push_back(std::move(layer));
  }
  return layers;
}

std::vector<Alias> aliases_of(const std::vector<Layer>& layers, const GraphDef& graph) {
  std::vector<Alias> aliases;
  for (const Layer& layer : layers) {
    const std::string& name = layer.name;
    aliases.push_back({name, &name});
    aliases.push_back({layer.weights, &name, false});
    aliases.push_back({graph.nodes[layer.node].name, &name, false});
    if (name.size() > kLongestName) continue;
    for (size_t dot = name.find('.'); dot != name.npos; dot = name.find('.', dot + 1))
      aliases.push_back({name.substr(dot + 1), &name, dot == name.rfind('.')});
  }
  return aliases;
}

/// The names of the layers that lead to another.
std::set<std::string> inner_layers(const std::vector<Layer>& layers, const GraphDef& graph) {
  std::set<std::string_view> before_layers;
  for (const Layer& layer : layers) before_layers.insert(graph.nodes[layer.node].inputs[0]);
  const auto leads_on = [&](const std::string& name) {
    return !name.empty() && before_layers.contains(name);
  };
  for (const NodeDef& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, leads_on)) continue;
    for (const std::string_view name : onnx::names_read_by(node)) before_layers.insert(name);
  }
  std::set<std::string> names;
  for (const Layer& layer : layers) {
    if (leads_on(graph.nodes[layer.node].outputs[0])) names.insert(layer.name);
  }
  return names;
}

}  // namespace

std::vector<Layer> choose_layers(const GraphDef& graph, const Provenance& provenance,
                                 const std::optional<std::vector<std::string>>& patterns) {
  if (patterns && patterns->empty()) {
    fail(ErrorCode::InvalidArgument,
         "targets is empty, so nothing would learn; leave it out to adapt all inner layers");
  }
  std::vector<Layer> layers = layers_in(graph, provenance);
  if (layers.empty()) {
    fail(ErrorCode::InvalidArgument,
         "the model has no linear layer to adapt: its main graph has no MatMul, Gemm, MatMulNBits "
         "or MatMulBnb4 of floats and constant weights");
  }
  const std::set<std::string> chosen =
      patterns ? picked_by(*patterns, aliases_of(layers, graph), "linear layer")
               : inner_layers(layers, graph);
  if (chosen.empty()) return layers;
  std::erase_if(layers, [&](const Layer& layer) { return !chosen.contains(layer.name); });
  return layers;
}

}  // namespace sanderling::training
