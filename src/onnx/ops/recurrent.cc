#include "onnx/ops/recurrent.h"

#include <algorithm>

#include "base/buffer.h"
#include "onnx/ops/activations.h"
#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"

namespace sanderling::onnx {
namespace {

using enum op::Recurrent::Cell;

enum Input { kX, kW, kR, kBias, kLengths, kState, kCell, kPeepholes };

// For all directions, one after the other.
std::vector<Program> read_activations(Context& node, op::Recurrent::Cell cell, int directions) {
  constexpr std::array kDefaults = {"Sigmoid", "Tanh", "Tanh"};
  const size_t each = cell == Lstm ? 3 : cell == Gru ? 2 : 1;
  const std::vector<std::string> names = node.strings("activations");
  require(names.empty() || names.size() >= each * directions, "it needs {} activations",
          each * directions);
  // Only the functions that take a parameter use one up.
  std::array parameters = {node.reals("activation_alpha"), node.reals("activation_beta")};
  const auto next = [&](int which, std::optional<float> otherwise) {
    std::vector<float>& rest = parameters[which];
    if (!otherwise || rest.empty()) return otherwise.value_or(0);
    const float first = rest[0];
    rest.erase(rest.begin());
    return first;
  };

  std::vector<Program> programs;
  for (size_t i = 0; i < each * directions; ++i) {
    const char* standard = cell == Plain ? "Tanh" : kDefaults[i % each];
    const Activation& activation = find_activation(names.empty() ? standard : names[i]);
    const float alpha = next(0, activation.alpha);
    const float beta = next(1, activation.beta);
    const bool clips = node.has("clip") && i % each < 2;  // the gates, but not an LSTM's cell
    programs.push_back(program_of(node.graph(), node[kX].dtype(), [&](Value x) {
      if (clips) x = clamp(x, -node.real("clip"), node.real("clip"));
      return activation.function(x, alpha, beta);
    }));
  }
  return programs;
}

Value shaped(Value x, const Shape& shape, const char* what) {
  require(std::ranges::equal(x.shape(), shape, decide_equal), "{} should have the shape {}", what,
          describe(values_of(shape)));
  return x;
}

template <op::Recurrent::Cell cell>
void layer(Context& node) {
  recurrent_layer(node, cell, node[kW], node[kR]);
}

constexpr Operator kRows[] = {
    {"GRU", {3, 6}, layer<Gru>, 2},
    {"LSTM", {3, 8}, layer<Lstm>, 3},
    {"RNN", {3, 6}, layer<Plain>, 2},
};

}  // namespace

void recurrent_layer(Context& node, op::Recurrent::Cell cell, Value w, Value r) {
  enum { kForward, kReverse, kBoth };
  Graph& graph = node.graph();
  const int direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const int count = direction == kBoth ? 2 : 1;
  const bool batch_first = node.flag("layout");
  const Value x = batch_first ? swap_axes(node.input(kX, 3), 0, 1) : node.input(kX, 3);
  const Dim batch = x.dim(1);
  const Dim hidden = node.has("hidden_size") ? node.integer("hidden_size") : r.dim(-1);
  const Dim width = hidden * (cell == Lstm ? 4 : cell == Gru ? 3 : 1);

  const auto or_zeros = [&](int index, const Shape& shape, const char* what) {
    return node.has(index) ? shaped(node[index], shape, what) : filled(graph, x.dtype(), shape, 0);
  };
  const auto initial = [&](int index, const char* what) {
    if (!batch_first) return or_zeros(index, {count, batch, hidden}, what);
    return swap_axes(or_zeros(index, {batch, count, hidden}, what), 0, 1);
  };
  shaped(w, {count, width, x.dim(2)}, "W");
  shaped(r, {count, width, hidden}, "R");
  const Value biases = or_zeros(kBias, {count, 2 * width}, "B");
  const Value lengths = node.has(kLengths)
                            ? checked_indices(node[kLengths], x.dim(0) + 1)
                            : broadcast(integer(graph, DType::I32, x.dim(0)), {batch});
  const std::vector<Program> activations = read_activations(node, cell, count);
  const auto each = std::ssize(activations) / count;

  std::array<std::vector<Value>, 3> outputs;
  for (int d = 0; d < count; ++d) {
    const Value input_bias = slice(pick(biases, 0, d), 0, 0, width);
    const Value recurrent_bias = slice(pick(biases, 0, d), 0, width, width);
    // A GRU's reset gate may scale the candidate's recurrent bias, so that one stays apart.
    const Dim merged = cell == Gru ? 2 * hidden : width;
    const Value bias =
        input_bias + pad(slice(recurrent_bias, 0, 0, merged), op::Pad::Fill, {0}, {width - merged});
    std::vector<Value> operands = {matmul(x, swap_axes(pick(w, 0, d), 0, 1)) + bias,
                                   swap_axes(pick(r, 0, d), 0, 1),
                                   pick(initial(kState, "initial_h"), 0, d), lengths};
    if (cell == Gru) operands.push_back(slice(recurrent_bias, 0, merged, hidden));
    if (cell == Lstm) {
      operands.push_back(pick(initial(kCell, "initial_c"), 0, d));
      operands.push_back(pick(or_zeros(kPeepholes, {count, 3 * hidden}, "P"), 0, d));
    }
    const op::Recurrent steps{
        cell,
        direction == kReverse || d == 1,
        node.flag("linear_before_reset"),
        node.flag("input_forget"),
        {activations.begin() + d * each, activations.begin() + (d + 1) * each}};
    const std::vector<Value> results = graph.add_all(steps, std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) outputs[i].push_back(results[i]);
  }
  const Value states = stack(outputs[0], 1);
  node.give(0, batch_first ? move_axis(states, 2, 0) : states);
  node.give(1, stack(outputs[1], batch_first));
  if (cell == Lstm) node.give(2, stack(outputs[2], batch_first));
}

extern const Family kRecurrent{"Recurrent layers", "", kRows};

}  // namespace sanderling::onnx
