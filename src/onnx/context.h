// What an operator sees while a stage is traced.
#pragma once

#include "graph/build.h"
#include "graph/stage.h"
#include "onnx/attributes.h"

namespace sanderling::onnx {

/// Whatever a register held when the stage started.
struct Stored {
  int index;
};
/// A sequence whose length the trace knows. It costs nothing at run time.
using List = std::vector<Value>;
/// A value of the model. Nothing stands for an empty optional.
using Item = std::variant<std::monostate, Value, List, Stored>;

class Context : public Attributes {
 public:
  using Function = decltype(Call::function);

  /// `wanted` says which outputs the node names.
  Context(const Site& site, Tracer& tracer, std::vector<std::optional<Item>> inputs,
          std::vector<bool> wanted);

  Graph& graph() const { return tracer_.graph(); }

  // ---- Inputs

  using Attributes::has;
  /// Like all that follow, this marks the input as read.
  bool has(int index) const;
  int input_count() const { return static_cast<int>(inputs_.size()); }
  /// Throws unless the input is there and is a tensor.
  Value operator[](int index) const;
  /// The same, with exactly `rank` axes.
  Value input(int index, int rank) const;
  /// Null if the input is left out.
  Value optional(int index) const { return has(index) ? (*this)[index] : Value(); }
  /// An input of one element, with no axes.
  Value scalar(int index) const;
  std::vector<Value> tensors() const;

  /// An input of any kind.
  const Item& item(int index) const;
  /// Which alternative of AnyValue it is.
  size_t kind(int index) const;

  // ---- The elements of small inputs. If a kernel has to compute them, the stage ends before this
  // node, which is then traced again.

  /// Each a Scalar. An input that is left out has none.
  std::vector<Dim> elements(int index) const;
  /// The same for an input that must hold integers.
  std::vector<Dim> dims(int index) const;
  Dim dim(int index) const;
  /// For what later opsets moved from an attribute to an input.
  std::vector<Dim> dims(int index, std::string_view attribute) const;
  /// A single Bool, guarded.
  bool decide(int index) const;
  /// As Tracer::decide_within, which never ends the stage.
  bool decide_within(int index, Dim low, Dim end) const {
    return tracer_.decide_within((*this)[index], low, end);
  }
  /// As in Tracer.
  bool is_target(Value value) const { return tracer_.is_target(value); }
  bool fixes_lengths() const { return tracer_.fixes_lengths(); }

  // ---- Outputs

  int output_count() const { return static_cast<int>(wanted_.size()); }
  bool wants(int index) const { return index < output_count() && wanted_[index]; }
  /// An output that is not wanted is ignored.
  void give(int index, Item item);
  void give_all(const std::vector<Value>& values);
  /// Leaves the node to run between two stages, on its inputs as CPU tensors. This is for results
  /// whose shapes the data decides. An input that is left out is an empty optional.
  void compute_later(Function function) { call_ = Call{.function = std::move(function)}; }
  /// The same for a function that only passes tensors around, wherever they are.
  void rearrange_later(decltype(Call::rearrange) function) {
    call_ = Call{.rearrange = std::move(function)};
  }
  /// Passes that function another value in place of an input.
  void replace_argument(int index, Value value) { replacements_[index] = value; }

  // ---- For the tracer

  const std::map<int, Value>& replacements() const { return replacements_; }
  std::optional<Call>& call() { return call_; }
  Item take_output(int index);
  /// For a step that is a whole node, once it is lowered. See leftovers.h.
  void refuse_leftovers() const;
  /// "float32[2, 3], int64[2]"
  std::string describe_inputs() const;

 private:
  Tracer& tracer_;
  mutable std::vector<std::optional<Item>> inputs_;  // a Stored becomes a Value as it is read
  mutable std::vector<bool> is_read_;
  std::vector<bool> wanted_;
  std::vector<std::optional<Item>> outputs_;
  std::optional<Call> call_;
  std::map<int, Value> replacements_;
};

/// The alternatives of AnyValue.
enum : size_t { kEmpty, kTensor, kSequence };

/// The values, guarded. Only for what is structural, such as axes.
std::vector<int64_t> pin_all(std::span<const Dim> dims);

}  // namespace sanderling::onnx
