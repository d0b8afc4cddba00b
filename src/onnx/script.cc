#include "onnx/script.h"

#include <algorithm>
#include <set>

namespace sanderling::onnx {
namespace {

void find_lifetimes(Script& script) {
  const int end = static_cast<int>(script.steps.size());
  for (int i = 0; i < script.input_count; ++i) script.variables[i].first = -1;

  std::vector<int> headers;  // of the loops around the step, the outermost first
  for (int at = 0; at < end; ++at) {
    const Step& step = script.steps[at];
    if (step.kind == Step::Header) headers.push_back(at);
    for (const auto* indices : {&step.inputs, &step.outputs}) {
      for (const int index : *indices) {
        if (index == kAbsent || script.variables[index].constant) continue;
        Variable& variable = script.variables[index];
        variable.first = std::min(variable.first, at);
        // What enters a loop is needed again in its next round.
        const auto loop = std::ranges::upper_bound(headers, variable.first);
        const int until = loop == headers.end() ? at : script.steps[*loop].target;
        variable.last = std::max(variable.last, until);
      }
    }
    if (!headers.empty() && script.steps[headers.back()].target == at) headers.pop_back();
  }
  for (const int output : script.outputs) script.variables[output].last = end;
}

}  // namespace

int Script::add_variable(Variable variable) {
  variables.push_back(variable);
  return static_cast<int>(variables.size()) - 1;
}

void Script::allocate_registers() {
  find_lifetimes(*this);
  for (register_count = 0; register_count < input_count; ++register_count) {
    variables[register_count].home = register_count;
  }
  std::vector<int> free;
  std::vector<std::vector<int>> freed_by(steps.size() + 1);
  for (size_t at = 0; at < steps.size(); ++at) {
    for (const int index : steps[at].outputs) {
      if (index == kAbsent || variables[index].home != kAbsent) continue;
      if (free.empty()) free.push_back(register_count++);
      variables[index].home = free.back();
      freed_by[variables[index].last].push_back(free.back());
      free.pop_back();
    }
    free.insert(free.end(), freed_by[at].begin(), freed_by[at].end());
  }
}

bool Script::reads_again(int variable, int at) const {
  std::vector<int> starts = {at};
  std::set<int> targets;
  while (!starts.empty()) {
    at = starts.back();
    starts.pop_back();
    for (; at <= variables[variable].last; ++at) {
      if (at == std::ssize(steps)) return true;  // it is an output
      const Step& step = steps[at];
      if (std::ranges::count(step.inputs, variable) > 0) return true;
      if (std::ranges::count(step.outputs, variable) > 0) break;
      const bool leaves = step.kind == Step::Branch || step.kind == Step::Jump;
      if (leaves && targets.insert(step.target).second) starts.push_back(step.target);
      if (step.kind == Step::Jump) break;
    }
  }
  return false;
}

}  // namespace sanderling::onnx
