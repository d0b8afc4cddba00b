// Operators with subgraphs. They run once, at load, and write steps: each int here is a variable.
#include <algorithm>

#include "onnx/assembler.h"
#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/sequences.h"

namespace sanderling::onnx {
namespace {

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
  node.rearrange_later([count = node.output_count()](std::span<Register> values) {
    for (int i = 0; i < count; ++i) {
      Sequence& sequence = as_sequence(values[i]);
      sequence.insert(sequence.size(), std::move(as_tensor(values[count + i])));
    }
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

/// What a loop leaves behind.
struct Ended {
  int first_step = 0;
  int rounds = kAbsent;
  Variables state;
  /// For each collected tensor, that of one round and those of all.
  Variables latest, sequences;
};

int write_true(Expansion& node) {
  return node.constant(Tensor::copy_of(DType::Bool, {}, std::array{std::byte{1}}));
}

Ended write_loop(Expansion& node, const Loop& loop) {
  const int zero = node.constant(Tensor(DType::I64, {}));
  const Variables carried = node.variables(2 + loop.state.size(), true);
  const int round = carried[0];
  const int condition = carried[1];
  const Variables state = part_of(carried, 2);
  const int first_condition = loop.condition == kAbsent ? write_true(node) : loop.condition;
  node.move(carried, Variables{zero, first_condition} + loop.state);
  const Variables latest = node.variables(loop.collected, true);
  const Variables sequences = node.compute({}, loop.collected, start_sequences);

  const int first_step =
      node.loop_while([&] { return node.compute({round, loop.rounds, condition}, 1, goes_on)[0]; },
                      [&] {
                        const Variables results = loop.body(round, condition, state);
                        node.move(carried + latest, node.compute({round}, 1, next_round) + results);
                        if (!latest.empty())
                          node.compute_into(sequences, sequences + latest, append_to_each);
                      });
  return {first_step, round, state, latest, sequences};
}

// Which way each scanned or collected tensor is walked.
struct Walks {
  Walks(std::vector<int64_t> axes, std::vector<int64_t> reversed)
      : axes(std::move(axes)), reversed(std::move(reversed)) {}
  explicit Walks(size_t count) : axes(count), reversed(count) {}
  std::vector<int64_t> axes, reversed;
};

bool is_declared(const ValueInfo& value) { return value.dtype != DType::Undefined && value.shape; }

// The stack of no tensors like `sample`, which may be null. As in ONNX Runtime, a length that is
// not fixed is zero.
Tensor stack_of_nothing(const ValueInfo& declared, Value sample, int64_t axis) {
  std::vector<int64_t> shape;
  if (declared.shape) {
    for (const Axis& length : *declared.shape) shape.push_back(length.size.value_or(0));
  } else if (sample) {
    for (const Dim length : sample.shape())
      shape.push_back(length.is_constant() ? length.value() : 0);
  }
  const bool has_rank = declared.shape || sample;
  const int place = has_rank ? normalize_axis(axis, static_cast<int>(shape.size()) + 1) : 0;
  shape.insert(shape.begin() + place, 0);
  const DType traced = sample ? sample.dtype() : DType::F32;
  return {declared.dtype == DType::Undefined ? traced : declared.dtype, shape};
}

Variables write_empty_stacks(Expansion& node, const Ended& loop,
                             std::span<const ValueInfo> declared, const Walks& walks) {
  const Variables samples = std::ranges::all_of(declared, is_declared)
                                ? Variables()
                                : node.rehearse(loop.first_step, loop.latest);
  return node.compute(samples, declared.size(), [declared, axes = walks.axes](Context& step) {
    for (int i = 0; i < step.output_count(); ++i) {
      const Value sample = step.has(i) && step.kind(i) == kTensor ? step[i] : Value();
      step.give(i, constant(step.graph(), stack_of_nothing(declared[i], sample, axes[i])));
    }
  });
}

Variables write_full_stacks(Expansion& node, const Variables& sequences, const Walks& walks) {
  return node.compute(sequences, sequences.size(), [walks](Context& step) {
    step.compute_later([walks](std::span<AnyValue> in) {
      std::vector<AnyValue> stacks;
      for (size_t i = 0; i < in.size(); ++i) {
        std::vector<Tensor>& parts = as_sequence(in[i]);
        if (walks.reversed[i]) std::ranges::reverse(parts);
        stacks.emplace_back(concatenate(parts, walks.axes[i], true));
      }
      return stacks;
    });
    step.call()->reason = "it stacks the results of a loop's rounds";
  });
}

void is_zero(Context& node) {
  node.give(0, integer(node.graph(), DType::Bool, decide_equal(node.dim(0), 0)));
}

// Each collected tensor of all rounds, along a new axis.
Variables write_stacks(Expansion& node, const Ended& loop, std::span<const ValueInfo> declared,
                       const Walks& walks) {
  if (declared.empty()) return {};
  const Variables stacks = node.variables(declared.size());
  node.if_else(
      node.compute({loop.rounds}, 1, is_zero)[0],
      [&] { node.move(stacks, write_empty_stacks(node, loop, declared, walks)); },
      [&] { node.move(stacks, write_full_stacks(node, loop.sequences, walks)); });
  return stacks;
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

// The round and the first condition have one element. As in ONNX Runtime, the body's input number
// `position` says whether they have an axis too.
int write_as_declared(Expansion& node, int variable, size_t position) {
  const std::vector<ValueInfo>& inputs = node.subgraph("body").inputs;
  if (position >= inputs.size() || !inputs[position].shape) return variable;
  const Shape shape = inputs[position].shape->empty() ? Shape() : Shape{1};
  return node.compute({variable}, 1, [shape](Context& step) {
    step.give(0, step[0].shape() == shape ? step[0] : reshape(step.scalar(0), shape));
  })[0];
}

void general_loop(Expansion& node) {
  Variables inputs = node.inputs;
  inputs.resize(std::max<size_t>(inputs.size(), 2), kAbsent);
  const Variables state = part_of(inputs, 2);
  const std::span collected = collected_outputs(node, 1 + state.size());
  const auto body = [&](int round, int condition, const Variables& now) {
    return node.inline_graph("body", Variables{write_as_declared(node, round, 0), condition} + now);
  };
  const int condition =
      write_as_declared(node, inputs[1] == kAbsent ? write_true(node) : inputs[1], 1);
  const Ended loop = write_loop(node, {inputs[0], condition, state, body, collected.size()});
  node.outputs = loop.state + write_stacks(node, loop, collected, Walks(collected.size()));
}

// ---- Scan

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
      Value x = step[i];
      if (decide_equal(x.dim(axis), 0)) {  // in a rehearsal
        Shape shape = x.shape();
        shape[normalize_axis(axis, x.rank())] = 1;
        x = broadcast(constant(step.graph(), Tensor(x.dtype(), {})), shape);
      }
      step.give(i, pick(x, axis, walks.reversed[i] ? x.dim(axis) - 1 - now : now));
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
  const Ended loop = write_loop(node, {rounds, kAbsent, state, step, collected.size()});
  return loop.state + write_stacks(node, loop, collected, out);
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
  const size_t collected = collected_outputs(node, 0).size();
  node.outputs = write_loop(node, {rounds, kAbsent, {}, body, collected}).sequences;
}

constexpr const char* kStacks = "Scan outputs are stacked on the CPU.";

constexpr Operator kRows[] = {
    {"If", 1, branch, kMany},
    {"Loop", {0, kMany}, general_loop, kMany, kStacks},
    {"Scan", {1, kMany}, scan, kMany, kStacks},
    {"SequenceMap", {1, kMany}, sequence_map, kMany},
};

}  // namespace

extern const Family kControlFlow{"Control flow", "", kRows};

}  // namespace sanderling::onnx
