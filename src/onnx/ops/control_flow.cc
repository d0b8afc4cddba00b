// Operators with subgraphs. They run once, at load, and write steps: each int here is a variable.
#include <algorithm>

#include "onnx/assembler.h"
#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/sequences.h"

namespace sanderling::onnx {
namespace {

using Variables = std::vector<int>;

Variables operator+(Variables a, const Variables& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Variables part_of(const Variables& all, size_t from, size_t to = SIZE_MAX) {
  if (from > all.size() || (to != SIZE_MAX && to > all.size())) {
    fail(ErrorCode::InvalidModel, "the node or its body has too few inputs or outputs");
  }
  const auto span = std::span(all).subspan(from, std::min(to, all.size()) - from);
  return {span.begin(), span.end()};
}

void branch(Expansion& node) {
  node.outputs = node.variables(node.output_count);
  node.if_else(
      node.inputs[0], [&] { node.move(node.outputs, node.inline_graph("then_branch", {})); },
      [&] { node.move(node.outputs, node.inline_graph("else_branch", {})); });
}

// ---- What all loops share

// Inputs: the round, the number of rounds, the condition.
void goes_on(Context& node) {
  require(node.scalar(2).dtype() == DType::Bool, "the condition should be a bool");
  const Dim left = node.has(1) ? node.dim(1) - node.dim(0) : 1;
  // One guard, so that both ways of ending share a plan.
  node.give(0, integer(node.graph(), DType::Bool, decide_less(0, min(left, node.elements(2)[0]))));
}

void next_round(Context& node) { node.give(0, node[0] + 1); }

void start_sequences(Context& node) {
  for (int i = 0; i < node.output_count(); ++i) node.give(i, List());
}

// Inputs: some sequences, then a tensor for each.
void append_to_each(Context& node) {
  node.rearrange_later([](std::span<AnyValue> in) {
    const size_t count = in.size() / 2;
    std::vector<AnyValue> sequences;
    for (size_t i = 0; i < count; ++i) {
      as_sequence(in[i]).push_back(as_tensor(in[count + i]));
      sequences.push_back(std::move(in[i]));
    }
    return sequences;
  });
}

struct Loop {
  int rounds = kAbsent, condition = kAbsent;
  Variables state;
  /// Takes the round, the condition and the state. Gives the condition, the state, and tensors to
  /// collect.
  std::function<Variables(int round, int condition, const Variables& state)> body;
  size_t collected = 0;
};

// Returns the final state, then a sequence for each collected tensor.
Variables write_loop(Expansion& node, const Loop& loop) {
  const int zero = node.constant(Tensor(DType::I64, {}));
  const int yes = node.constant(Tensor::copy_of(DType::Bool, {}, std::array{std::byte{1}}));
  const Variables carried = node.variables(2 + loop.state.size(), true);
  const int round = carried[0];
  const int condition = carried[1];
  const Variables state = part_of(carried, 2);
  node.move(carried,
            Variables{zero, loop.condition == kAbsent ? yes : loop.condition} + loop.state);
  const Variables sequences = node.compute({}, loop.collected, start_sequences);

  node.loop_while([&] { return node.compute({round, loop.rounds, condition}, 1, goes_on)[0]; },
                  [&] {
                    const Variables results = loop.body(round, condition, state);
                    const Variables latest = node.variables(loop.collected, true);
                    node.move(carried + latest, node.compute({round}, 1, next_round) + results);
                    if (latest.empty()) return;
                    node.compute_into(sequences, sequences + latest, append_to_each);
                  });
  return state + sequences;
}

// With no rounds, only the body's declaration tells what the result would have looked like.
Tensor stack_of_nothing(const ValueInfo& declared, int64_t axis) {
  std::vector<int64_t> shape;
  for (const Axis& length : declared.shape.value_or(std::vector<Axis>())) {
    shape.push_back(length.size.value_or(0));
  }
  shape.insert(shape.begin() + normalize_axis(axis, static_cast<int>(shape.size()) + 1), 0);
  return {declared.dtype == DType::Undefined ? DType::F32 : declared.dtype, shape};
}

int write_stack(Expansion& node, int sequence, const ValueInfo& declared, int64_t axis = 0,
                bool reverse = false) {
  const auto stack = [&declared, axis, reverse](std::span<AnyValue> in) {
    std::vector<Tensor>& parts = as_sequence(in[0]);
    if (reverse) std::ranges::reverse(parts);
    return std::vector<AnyValue>{parts.empty() ? stack_of_nothing(declared, axis)
                                               : concatenate(parts, axis, true)};
  };
  return node.compute({sequence}, 1, [stack](Context& step) { step.compute_later(stack); })[0];
}

// The declarations of the body's outputs that follow the first `carried`.
std::span<const ValueInfo> collected_outputs(Expansion& node, size_t carried) {
  const std::span outputs(node.subgraph("body").outputs);
  if (outputs.size() < carried) {
    fail(ErrorCode::InvalidModel, "the body should give at least {} values, but gives {}", carried,
         outputs.size());
  }
  return outputs.subspan(carried);
}

// ---- Loop

void general_loop(Expansion& node) {
  Variables inputs = node.inputs;
  inputs.resize(std::max<size_t>(inputs.size(), 2), kAbsent);
  const Variables state = part_of(inputs, 2);
  const std::span collected = collected_outputs(node, 1 + state.size());
  const auto body = [&](int round, int condition, const Variables& now) {
    return node.inline_graph("body", Variables{round, condition} + now);
  };
  node.outputs = write_loop(node, {inputs[0], inputs[1], state, body, collected.size()});
  for (size_t i = 0; i < collected.size(); ++i) {
    int& output = node.outputs[state.size() + i];
    output = write_stack(node, output, collected[i]);
  }
}

// ---- Scan

// Which way each scanned tensor is walked.
struct Walks {
  Walks(std::vector<int64_t> axes, std::vector<int64_t> reversed)
      : axes(std::move(axes)), reversed(std::move(reversed)) {}
  explicit Walks(size_t count) : axes(count), reversed(count) {}
  std::vector<int64_t> axes, reversed;
};

int write_common_length(Expansion& node, const Variables& scanned, const Walks& walks) {
  return node.compute(scanned, 1, [axes = walks.axes](Context& step) {
    const Dim length = step[0].dim(axes[0]);
    for (int i = 1; i < step.input_count(); ++i) {
      require(decide_equal(step[i].dim(axes[i]), length), "the scanned inputs differ in length");
    }
    step.give(0, integer(step.graph(), DType::I64, length));
  })[0];
}

Variables write_slices(Expansion& node, int round, const Variables& scanned, const Walks& walks) {
  return node.compute(scanned + Variables{round}, scanned.size(), [walks](Context& step) {
    const Dim now = step.dim(step.output_count());
    for (int i = 0; i < step.output_count(); ++i) {
      const int64_t axis = walks.axes[i];
      step.give(i, pick(step[i], axis, walks.reversed[i] ? step[i].dim(axis) - 1 - now : now));
    }
  });
}

// `body` takes the state and a slice of each scanned input.
Variables write_scan(Expansion& node, const Variables& state, const Variables& scanned,
                     const Walks& in, std::span<const ValueInfo> collected, const Walks& out,
                     const std::function<Variables(const Variables&)>& body) {
  const auto step = [&](int round, int condition, const Variables& now) {
    return Variables{condition} + body(now + write_slices(node, round, scanned, in));
  };
  const int rounds = write_common_length(node, scanned, in);
  Variables results = write_loop(node, {rounds, kAbsent, state, step, collected.size()});
  for (size_t i = 0; i < collected.size(); ++i) {
    int& result = results[state.size() + i];
    result = write_stack(node, result, collected[i], out.axes[i], out.reversed[i] != 0);
  }
  return results;
}

size_t scanned_count(Expansion& node, size_t inputs) {
  const int64_t count = node.integer("num_scan_inputs");
  require(count >= 1 && static_cast<uint64_t>(count) <= inputs,
          "num_scan_inputs should be from 1 to {}, but is {}", inputs, count);
  return static_cast<size_t>(count);
}

// The first `length` elements of each input. The last input is that length.
void shorten(Context& node) {
  const Dim length = node.dim(node.output_count());
  for (int i = 0; i < node.output_count(); ++i) node.give(i, slice(node[i], 0, 0, length));
}

// Each input, padded with zeros to the length of the last.
void lengthen(Context& node) {
  for (int i = 0; i < node.output_count(); ++i) {
    Shape after(node[i].rank());
    after[0] = node[node.output_count()].dim(0) - node[i].dim(0);
    node.give(i, pad(node[i], op::Pad::Fill, Shape(after.size()), after));
  }
}

// In opset 8, everything has a batch axis, and each row may have a length of its own.
void batched_scan(Expansion& node) {
  const int lengths = node.inputs[0];
  const Variables inputs = part_of(node.inputs, 1);
  const size_t scanned = scanned_count(node, inputs.size());
  const size_t carried = inputs.size() - scanned;
  const std::span collected = collected_outputs(node, carried);
  const Walks in(std::vector<int64_t>(scanned), node.integers("directions", scanned, 0));
  const auto body = [&](const Variables& now) { return node.inline_graph("body", now); };

  const auto one_row = [&](const Variables& row) {
    const Variables whole = part_of(row, carried, inputs.size());
    const Variables used =
        lengths == kAbsent ? whole : node.compute(whole + Variables{row.back()}, scanned, shorten);
    const Variables results = write_scan(node, part_of(row, 0, carried), used, in, collected,
                                         Walks(collected.size()), body);
    const Variables stacked = part_of(results, carried) + Variables{whole[0]};
    return part_of(results, 0, carried) + node.compute(stacked, collected.size(), lengthen);
  };
  const Variables batched = lengths == kAbsent ? inputs : inputs + Variables{lengths};
  const std::span outputs = collected_outputs(node, 0);
  node.outputs =
      write_scan(node, {}, batched, Walks(batched.size()), outputs, Walks(outputs.size()), one_row);
}

void scan(Expansion& node) {
  if (node.opset() < 9) return batched_scan(node);
  const size_t scanned = scanned_count(node, node.inputs.size());
  const size_t carried = node.inputs.size() - scanned;
  const std::span collected = collected_outputs(node, carried);
  const Walks in(node.integers("scan_input_axes", scanned, 0),
                 node.integers("scan_input_directions", scanned, 0));
  const Walks out(node.integers("scan_output_axes", collected.size(), 0),
                  node.integers("scan_output_directions", collected.size(), 0));
  node.outputs = write_scan(node, part_of(node.inputs, 0, carried), part_of(node.inputs, carried),
                            in, collected, out,
                            [&](const Variables& now) { return node.inline_graph("body", now); });
}

// ---- SequenceMap

// An input that is a tensor is the same in each round.
void element_or_whole(Context& node) {
  if (node.kind(0) == kSequence) return sequence_at(node);
  node.give(0, node.item(0));
}

void sequence_map(Expansion& node) {
  const auto body = [&](int round, int condition, const Variables& /*state*/) {
    Variables elements;
    for (const int input : node.inputs) {
      elements.push_back(node.compute({input, round}, 1, element_or_whole)[0]);
    }
    return Variables{condition} + node.inline_graph("body", elements);
  };
  const int rounds = node.compute({node.inputs[0]}, 1, sequence_length)[0];
  node.outputs = write_loop(node, {rounds, kAbsent, {}, body, collected_outputs(node, 0).size()});
}

constexpr const char* kStacks =
    "Scan outputs are stacked on the CPU. With no rounds, their type and shape are as the body "
    "declares them.";

constexpr Operator kRows[] = {
    {"If", 1, branch, kMany},
    {"Loop", {0, kMany}, general_loop, kMany, kStacks},
    {"Scan", {1, kMany}, scan, kMany, kStacks},
    {"SequenceMap", {1, kMany}, sequence_map, kMany},
};

}  // namespace

extern const Family kControlFlow{"Control flow", "", kRows};

}  // namespace sanderling::onnx
