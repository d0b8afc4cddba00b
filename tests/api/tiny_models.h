// ONNX files for the tests of the public API.
#pragma once

#include <protozero/pbf_writer.hpp>

#include "sanderling/sanderling.h"

namespace sanderling {

using protozero::pbf_writer;

/// A ValueInfoProto of rank one, or of any shape.
inline void write_value(pbf_writer value, const char* name, DType dtype, bool is_vector) {
  value.add_string(1, name);
  pbf_writer type(value, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, static_cast<int>(dtype));
  if (!is_vector) return;
  pbf_writer shape(tensor, 2);
  pbf_writer(shape, 1).add_string(2, "n");
}

/// It is named after its output.
inline void write_node(pbf_writer node, const char* op_type, const std::vector<const char*>& inputs,
                       const char* output) {
  for (const char* input : inputs) node.add_string(1, input);
  node.add_string(2, output);
  node.add_string(3, output);
  node.add_string(4, op_type);
}

inline std::string model_of(const std::function<void(pbf_writer&)>& write_graph) {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 10);
  pbf_writer(model, 8).add_int64(2, 21);
  {
    pbf_writer graph(model, 7);
    write_graph(graph);
  }
  return bytes;
}

/// y = Relu(negated), where negated = Neg(x).
inline std::string tiny_model() {
  return model_of([](pbf_writer& graph) {
    write_node({graph, 1}, "Neg", {"x"}, "negated");
    write_node({graph, 1}, "Relu", {"negated"}, "y");
    write_value({graph, 11}, "x", DType::F32, true);
    write_value({graph, 12}, "y", DType::F32, true);
  });
}

constexpr int64_t kTableSize = 64;

/// y = Relu(rows) × w, where rows = Gather(table, ids). Row i of the table is all i, and w is all
/// ones, so row n of y is all kTableSize * ids[n].
inline std::string lookup_model() {
  std::vector<float> table, ones(kTableSize * kTableSize, 1);
  for (int row = 0; row < kTableSize; ++row) table.resize(table.size() + kTableSize, float(row));
  return model_of([&](pbf_writer& graph) {
    write_node({graph, 1}, "Gather", {"table", "ids"}, "rows");
    write_node({graph, 1}, "Relu", {"rows"}, "rectified");
    write_node({graph, 1}, "MatMul", {"rectified", "w"}, "y");
    graph.add_message(5,
                      to_tensor_proto(Tensor::copy_of(table, {kTableSize, kTableSize}), "table"));
    graph.add_message(5, to_tensor_proto(Tensor::copy_of(ones, {kTableSize, kTableSize}), "w"));
    write_value({graph, 11}, "ids", DType::I32, true);
    write_value({graph, 12}, "y", DType::F32, false);
  });
}

}  // namespace sanderling
