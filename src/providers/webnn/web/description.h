// Core ops as plain JavaScript data, from which js/src/webnn builds a graph.
#pragma once

#include <map>

#include "base/web/value.h"
#include "graph/graph.h"

namespace sanderling::webnn {

/// A list of operations, each after those that it reads. Describing a dimension pins it.
class Description {
 public:
  struct Operation {
    js::Value record;  // as in nodes.ts
    Value value;       // null for a step inside a Map
  };

  explicit Description(const js::Value& bridge) : bridge_(bridge) {}

  /// Adds the node, the views under it and their constants. What else it reads becomes an input,
  /// unless it was added before. Returns the places of its results.
  std::vector<int> add(const Node& node);
  /// For Bridge.objection.
  js::Value question(const std::vector<int>& results) const;

  std::vector<Operation> operations;
  std::vector<Value> inputs;

 private:
  int place_of(Value value);
  int add_op(const Op& op, std::vector<Value> operands, const TensorType& type);
  int add_program(const Program& program, std::span<const Value> operands, const Shape& shape,
                  Graph& graph);
  int add_quantized(Value constant);
  bool takes_quantized(Value constant) const;
  int push(const char* op, const TensorType& type, const std::vector<int>& operands,
           const js::Value& attributes = {}, const js::Value& number = {});

  const js::Value& bridge_;
  std::map<std::pair<const Node*, int>, int> places_;
};

/// The question whether WebNN takes this one node.
js::Value question_about(const Node& node, const js::Value& bridge);

js::Value lengths_of(const Shape& shape);

}  // namespace sanderling::webnn
