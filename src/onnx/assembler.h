// From a model's nested graphs to a script.
#pragma once

#include <set>

#include "onnx/script.h"

namespace sanderling::onnx {

struct Family;

/// The script's inputs are the graph's `inputs`, and its outputs the values named `outputs`. The
/// model must outlive it. `more` may be null, or has operators beside the table's.
Script assemble(const ModelDef& model, Constants& constants, std::span<const ValueInfo> inputs,
                std::span<const ValueInfo> outputs, const Family* more,
                const CustomLowering& custom);

class Assembler;

using Variables = std::vector<int>;

Variables operator+(Variables a, const Variables& b);
/// Throws if there are too few.
Variables part_of(const Variables& all, size_t from, size_t to = SIZE_MAX);

/// What an operator with subgraphs sees as it writes its steps. Each int is a variable.
class Expansion : public Attributes {
 public:
  Expansion(const Site& site, Assembler& assembler, std::vector<int> inputs, int output_count);

  const std::vector<int> inputs;
  const int output_count;
  /// To be filled in.
  std::vector<int> outputs;

  /// Whether the node names that output.
  bool wants(int index) const;
  Constants& constants() const;
  int constant(const Constant* constant);
  int constant(Tensor tensor) { return constant(constants().add(std::move(tensor))); }
  /// For move() to set.
  std::vector<int> variables(size_t count, bool varies = false);

  /// A step that is traced like a node with this one's attributes. Returns its outputs.
  std::vector<int> compute(std::vector<int> arguments, size_t results,
                           std::function<void(Context&)> lower);
  void compute_into(std::vector<int> results, std::vector<int> arguments,
                    std::function<void(Context&)> lower);
  void move(std::vector<int> to, std::vector<int> from);
  /// Writes the steps of a graph attribute. Returns its outputs.
  std::vector<int> inline_graph(std::string_view attribute, const std::vector<int>& arguments);

  // Each function is called once, to write its steps.
  void if_else(int condition, const std::function<void()>& then,
               const std::function<void()>& otherwise);
  /// Returns the loop's first step.
  int loop_while(const std::function<int()>& condition, const std::function<void()>& body);
  /// As Step::Rehearse. No stage may end between the loop and this.
  std::vector<int> rehearse(int loop, std::vector<int> results);

  /// For the assembler, once the steps are written. See leftovers.h.
  void refuse_leftovers();

 private:
  int add(Step step);
  int here() const;

  Assembler& assembler_;
  Script& script_;
  std::set<int> used_;  // the variables that its steps and subgraphs were given
};

}  // namespace sanderling::onnx
