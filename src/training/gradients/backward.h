// What a gradient rule works with.
#pragma once

#include <map>

#include "graph/build.h"

namespace sanderling::training {

/// The gradients that have yet to be passed on.
class Tape {
 public:
  explicit Tape(std::span<const Value> variables);

  /// Whether it is a float that changes with a variable.
  bool varies(Value value);
  /// `gradient` broadcasts to the value's shape. A rule may also give one to a value that it has
  /// built itself, such as its op's decomposition.
  void add(Value value, Value gradient);
  /// The gradient of a stretch of one axis, from `start` on. Stretches that adjoin are joined.
  void add_part(Value value, int axis, Dim start, Value gradient);
  /// Applies the rules until only leaves have gradients.
  void propagate();
  /// Null if it has none.
  Value gradient_of(Value leaf) const;

 private:
  struct Part {
    int result, axis;
    Dim start;
    Value gradient;
  };
  struct Pending {
    const Node* node;
    std::vector<Value> gradients;  // by result
    std::vector<Part> parts;
  };

  Pending& pending_for(Value value);
  void join_parts(const Node& node, std::vector<Part> parts);

  std::map<const Node*, bool> varies_;
  std::map<int, Pending> pending_;  // by id, so that the last has no readers among them
  std::map<const Node*, Value> finished_;
};

/// One node on the way back.
struct Backward {
  const Node& node;
  Value dy;                          // the gradient of its first result
  std::span<const Value> gradients;  // of all results; null for one that has none
  Tape& tape;

  Value y() const { return node.result(); }
  Value x(int operand = 0) const { return node.operands[operand]; }
  Graph& graph() const { return *node.graph; }
  /// Builds the operand's gradient only if it is needed.
  void give(int operand, const std::function<Value()>& gradient) const {
    if (tape.varies(x(operand))) tape.add(x(operand), gradient());
  }
  [[noreturn]] void refuse() const;
};

// The rules, by file.

void differentiate(const op::Map& map, const Backward& back);

void differentiate(const op::Reshape& view, const Backward& back);
void differentiate(const op::Permute& view, const Backward& back);
void differentiate(const op::Slice& view, const Backward& back);
void differentiate(const op::Broadcast& view, const Backward& back);
void differentiate(const op::Concat& join, const Backward& back);
void differentiate(const op::Pad& padding, const Backward& back);
void differentiate(const op::Gather& gathering, const Backward& back);
void differentiate(const op::Scatter& scatter, const Backward& back);
void differentiate(const op::TopK& top, const Backward& back);

void differentiate(const op::Reduce& reduction, const Backward& back);
void differentiate(const op::Cumulative& running, const Backward& back);
void differentiate(const op::Norm& norm, const Backward& back);
void differentiate(const op::Softmax& softmax, const Backward& back);
void differentiate(const op::MatMul& product, const Backward& back);
void differentiate(const op::Attention& attention, const Backward& back);

void differentiate(const op::Conv& conv, const Backward& back);
void differentiate(const op::ConvTranspose& conv, const Backward& back);
void differentiate(const op::Pool& pool, const Backward& back);

void differentiate(const op::Recurrent& layer, const Backward& back);

/// The value of each instruction, as Maps of one opcode. Each has this shape.
std::vector<Value> spell_out(std::span<const Instruction> program, std::span<const Value> inputs,
                             Graph& graph, const Shape& shape);
Value zeros(Graph& graph, DType type, const Shape& shape);
/// The reverse of a Gather from a tensor of this shape: each part of `parts` is added to its place.
Value ungather(Value parts, Value indices, int axis, const Shape& shape);

}  // namespace sanderling::training
