// The graph of core ops. Nodes never change: a pass builds new ones, and those that no output
// reaches are ignored. build.h has the functions that make them.
#pragma once

#include <deque>
#include <string>

#include "graph/constant.h"

namespace sanderling {

class Graph;
struct Node;

/// One result of a node. Null stands for an optional operand that is absent.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// A negative axis counts from the end. Throws if there is no such axis.
  Dim dim(int64_t axis) const;
  Dim size() const { return product(shape()); }
  Graph& graph() const;
  /// The op that makes this value, if it is a T.
  template <class T>
  const T* as() const;
  /// Null unless the value is a constant.
  const Constant* constant() const;
};

/// Where in the model a node came from.
struct Origin {
  std::string name, op_type;
};

struct Node {
  Graph* graph = nullptr;
  int id = 0;  // higher than those of the nodes it reads
  Op op;
  /// The op's own operands, then the epilogue's, which have the result's shape.
  std::vector<Value> operands;
  int own_operands = 0;
  /// A Map fused onto the result, or empty. Its input 0 is what the op computed, and its input i
  /// is operands[own_operands + i - 1].
  Program epilogue;
  std::vector<TensorType> results;  // after the epilogue
  std::vector<const Origin*> origins;

  Value result(int index = 0) const { return {this, index}; }
  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
};

/// "MatMul+Add+Gelu"
std::string describe_op(const Node& node);
/// "node 'fc1' (Gemm)", for messages.
std::string describe_origin(const Node& node);

class Graph {
 public:
  /// No value has more axes.
  static constexpr int kMaxRank = 16;

  explicit Graph(Constants& constants);
  Graph(const Graph&) = delete;
  ~Graph();

  /// Checks the operands and adds a node, unless an equal one exists. Work on constants gives a
  /// constant, and shape arithmetic a Literal.
  std::vector<Value> add_all(Op op, std::vector<Value> operands);
  Value add(Op op, std::vector<Value> operands) {
    return add_all(std::move(op), std::move(operands))[0];
  }
  /// `node`, which has no epilogue yet, on other operands and with one.
  Value add_fused(const Node& node, std::vector<Value> operands, Program epilogue);

  /// The nodes that the outputs depend on, each after its operands.
  std::vector<const Node*> live_nodes() const;
  /// One more than the highest id.
  size_t node_count() const { return nodes_.size(); }

  Constants& constants;
  Symbols symbols;
  std::vector<Value> outputs;
  /// Given to the nodes that are added. They must outlive the graph.
  std::vector<const Origin*> origins;

 private:
  std::vector<TensorType> results_of(const Op& op, std::span<const Value> operands) const;
  const Node& intern(Node node);

  std::deque<Node> nodes_;
  struct Index;
  std::unique_ptr<Index> index_;
};

inline const TensorType& Value::type() const { return node->results[index]; }
inline Graph& Value::graph() const { return *node->graph; }
template <class T>
const T* Value::as() const {
  return node->as<T>();
}

}  // namespace sanderling
