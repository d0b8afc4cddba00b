#include "training/gradients/gradients.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "graph/decompose.h"
#include "training/gradients/backward.h"

namespace sanderling::training {
namespace {

/// For an op with no rule of its own.
void differentiate_parts(const Backward& back) {
  const std::vector<Value> parts = decompose(back.node);
  if (parts.empty()) back.refuse();
  for (size_t i = 0; i < parts.size(); ++i) {
    if (back.gradients[i]) back.tape.add(parts[i], back.gradients[i]);
  }
}

void apply_rule(const Backward& back) {
  const auto apply_to = [&](const auto& some) {
    if constexpr (requires { differentiate(some, back); }) {
      differentiate(some, back);
    } else {
      differentiate_parts(back);
    }
  };
  std::visit(apply_to, back.node.op);
}

/// A quantised activation would cut its weights off from the loss, and they would never learn.
void refuse_quantizing(Value loss, Tape& tape) {
  std::set<const Node*> seen = {loss.node};
  for (std::vector left = {loss.node}; !left.empty();) {
    const Node& node = *left.back();
    left.pop_back();
    const DType type = node.results[0].dtype;
    const bool quantizes =
        (node.as<op::Map>() || node.as<op::Quantize>()) && is_integer(type) && bits_of(type) <= 16;
    for (const Value operand : node.operands) {
      if (quantizes && tape.varies(operand)) {
        fail(ErrorCode::Unsupported,
             "{}: rounding to {} has no gradient, so the weights before it must be frozen",
             describe_origin(node), name_of(type));
      }
      if (seen.insert(operand.node).second) left.push_back(operand.node);
    }
  }
}

}  // namespace

void Backward::refuse() const {
  fail(ErrorCode::Unsupported, "{}: {} has no gradient", describe_origin(node), describe_op(node));
}

Tape::Tape(std::span<const Value> variables) {
  for (const Value variable : variables) varies_[variable.node] = true;
}

bool Tape::varies(Value value) {
  if (!is_float(value.dtype())) return false;
  const auto is_unknown = [&](Value x) { return is_float(x.dtype()) && !varies_.contains(x.node); };
  // Without recursion, as a model may be very deep.
  for (std::vector path = {value}; !path.empty() && is_unknown(value);) {
    const std::vector<Value>& operands = path.back().node->operands;
    if (const auto unknown = std::ranges::find_if(operands, is_unknown);
        unknown != operands.end()) {
      path.push_back(*unknown);
      continue;
    }
    varies_[path.back().node] = std::ranges::any_of(
        operands, [&](Value x) { return is_float(x.dtype()) && varies_.at(x.node); });
    path.pop_back();
  }
  return varies_.at(value.node);
}

Tape::Pending& Tape::pending_for(Value value) {
  const Pending none = {value.node, std::vector<Value>(value.node->results.size())};
  return pending_.try_emplace(value.node->id, none).first->second;
}

void Tape::add(Value value, Value gradient) {
  if (!varies(value)) return;
  Value& sum = pending_for(value).gradients[value.index];
  gradient = broadcast(cast(gradient, value.dtype()), value.shape());
  sum = sum ? sum + gradient : gradient;
}

void Tape::add_part(Value value, int axis, Dim start, Value gradient) {
  if (varies(value)) pending_for(value).parts.push_back({value.index, axis, start, gradient});
}

void Tape::join_parts(const Node& node, std::vector<Part> parts) {
  std::ranges::stable_sort(parts, {}, [](const Part& part) {
    return std::array<int64_t, 3>{part.result, part.axis, part.start.value()};
  });
  for (auto part = parts.begin(); part != parts.end();) {
    const Part first = *part;
    std::vector<Value> run;
    Dim end = first.start;
    for (; part != parts.end() && part->result == first.result && part->axis == first.axis &&
           part->start == end;
         ++part) {
      run.push_back(part->gradient);
      end = end + part->gradient.dim(first.axis);
    }
    const Value whole = node.result(first.result);
    Shape before(whole.rank());
    Shape after(whole.rank());
    before[first.axis] = first.start;
    after[first.axis] = whole.dim(first.axis) - end;
    add(whole, pad(concat(std::move(run), first.axis), op::Pad::Fill, before, after));
  }
}

void Tape::propagate() {
  while (!pending_.empty()) {
    const auto last = std::prev(pending_.end());
    const Node& node = *last->second.node;
    node.graph->origins = node.origins;
    join_parts(node, std::move(last->second.parts));
    const std::vector<Value> gradients = pending_.extract(last).mapped().gradients;
    if (is_leaf(node.op)) {
      Value& sum = finished_[&node];
      sum = sum ? sum + gradients[0] : gradients[0];
    } else {
      apply_rule({node, gradients[0], gradients, *this});
    }
  }
}

Value Tape::gradient_of(Value leaf) const {
  const auto found = finished_.find(leaf.node);
  return found == finished_.end() ? Value() : found->second;
}

Value zeros(Graph& graph, DType type, const Shape& shape) {
  return broadcast(real(graph, type, 0), shape);
}

std::vector<Value> gradients(Value loss, std::span<const Value> variables) {
  Graph& graph = loss.graph();
  Tape tape(variables);
  refuse_quantizing(loss, tape);
  tape.add(loss, real(graph, loss.dtype(), 1));
  tape.propagate();
  std::vector<Value> results;
  for (const Value variable : variables) {
    const Value gradient = tape.gradient_of(variable);
    results.push_back(gradient ? gradient : zeros(graph, variable.dtype(), variable.shape()));
  }
  return results;
}

}  // namespace sanderling::training
