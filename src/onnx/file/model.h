// An ONNX file's contents, as they are written there.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/constant.h"
#include "sanderling/info.h"

namespace sanderling::onnx {

struct GraphDef;

struct Attribute {
  /// Numbered as in ONNX. A sparse tensor is read as a dense one.
  enum class Kind { Other, Float, Int, String, Tensor, Graph, Floats, Ints, Strings };

  std::string name;
  Kind kind = Kind::Other;
  /// A single value is a list of one.
  std::vector<float> floats;
  std::vector<int64_t> ints;
  std::vector<std::string> strings;
  const Constant* tensor = nullptr;
  std::shared_ptr<const GraphDef> graph;
  /// Inside a function, the caller's attribute that this one stands for.
  std::string reference;
};

struct NodeDef {
  std::string name, op_type, domain, overload;
  std::vector<std::string> inputs, outputs;  // an empty name is one that is left out
  std::vector<Attribute> attributes;
};

struct GraphDef {
  std::string name, description;
  std::vector<NodeDef> nodes;  // each after those that it reads
  std::vector<ValueInfo> inputs, outputs, inner_values;
  std::map<std::string, const Constant*> initializers;
  std::vector<std::string> initializer_order;  // as in the file
};

/// By domain. The default domain is "".
using Opsets = std::map<std::string, int64_t>;

struct FunctionDef {
  std::string name, domain, overload;
  GraphDef body;
  std::vector<std::string> attributes;  // those that have no default
  std::vector<Attribute> defaults;
  Opsets opsets;
};

struct ModelDef {
  int64_t ir_version = 0;
  GraphDef graph;
  std::vector<FunctionDef> functions;
  /// All but the inputs, outputs and nodes.
  ModelInfo info;
};

/// Names a node that has no name after its output, for messages and profiles. Of attributes with
/// one name it keeps the last, as ONNX Runtime does.
void complete_node(NodeDef& node);
void add_initializer(GraphDef& graph, const std::string& name, const Constant* value);
/// Those of subgraphs and functions too.
std::vector<const NodeDef*> all_nodes_of(const ModelDef& model);

}  // namespace sanderling::onnx
