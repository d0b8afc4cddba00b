// A model with its functions and subgraphs inlined: one list of steps over numbered variables.
#pragma once

#include <deque>

#include "onnx/context.h"

namespace sanderling::onnx {

/// In place of a variable, an input or output that is left out.
constexpr int kAbsent = -1;

struct Variable {
  /// If it is set, the variable is only a name for it.
  const Constant* constant = nullptr;
  /// Whether a loop changes it.
  bool varies = false;

  /// The first step that sets it and the last that needs it.
  int first = INT32_MAX, last = -1;
  /// The register that holds it between stages. Variables that are never live together share one.
  int home = kAbsent;

  bool live_before(int step) const { return first < step && step <= last; }
};

struct Step {
  enum Kind : uint8_t {
    Compute,
    Move,    // each input to its output, all at once
    Branch,  // to `target` unless the input is true
    Jump,    // to `target`
    Header,  // starts a loop, which ends with the Jump at `target`
    /// For the loop at `target`, which has had no round: gives each output the value that a round
    /// would give that input, as far as tracing can tell. Only its type and shape may be used.
    Rehearse,
  } kind;
  const Site* site = nullptr;
  std::vector<int> inputs, outputs;
  std::function<void(Context&)> lower;
  int target = 0;
};

/// Gives the lowering of a node that the caller computes, and nothing for any other. It is told
/// which inputs are constants.
using CustomLowering = std::function<std::function<void(Context&)>(
    const ModelDef&, const NodeDef&, const Site&, std::vector<const Constant*>, Constants&)>;

struct Script {
  std::vector<Step> steps;
  std::deque<Site> sites;
  /// The model's inputs come first, and keep the registers of the same numbers.
  std::vector<Variable> variables;
  int input_count = 0;
  std::vector<int> outputs;
  int register_count = 0;

  int add_variable(Variable variable = {});
  /// Finds each variable's lifetime and register, once the steps are complete.
  void allocate_registers();
  /// Whether a run that has come to the step `at` may read the variable before it sets it again.
  bool reads_again(int variable, int at) const;
};

/// Traces from the step `entry` for as long as the host can tell what comes next.
Task<Stage> trace(const Script& script, Tracer& tracer, int entry);

}  // namespace sanderling::onnx
