#include "graph/stage.h"

#include <algorithm>
#include <set>

#include "base/prefix.h"
#include "graph/build.h"
#include "graph/shape_arithmetic.h"

namespace sanderling {
namespace {

/// The host computes on request with tensors up to this size, through up to this many nodes.
constexpr int64_t kMaxRequestedElements = 4096;
constexpr size_t kMaxRequestedNodes = 512;

bool is_given(Value value) {
  return value.as<op::Input>() || value.as<op::Literal>() || value.constant();
}

bool host_can_compute(Value value, std::set<const Node*>& seen) {
  if (!seen.insert(value.node).second) return true;
  if (seen.size() > kMaxRequestedNodes || value.size().value() > kMaxRequestedElements)
    return false;
  if (is_given(value)) return true;
  if (!is_shape_arithmetic(value.node->op) || value.dtype() == DType::String) return false;
  // Data that a kernel would reduce or pick from is not shape arithmetic.
  const auto is_data = [&](Value operand) {
    return operand.dtype() == DType::String ||
           (!operand.constant() &&
            operand.size().value() > std::max(value.size().value(), kMaxLiteralElements));
  };
  return std::ranges::none_of(value.node->operands, is_data) &&
         std::ranges::all_of(value.node->operands,
                             [&](Value operand) { return host_can_compute(operand, seen); });
}

}  // namespace

Tracer::Tracer(Constants& constants, std::span<const Register> registers,
               std::span<const ValueInfo> names, bool fixes_lengths)
    : registers_(registers), names_(names), fixes_lengths_(fixes_lengths) {
  stage_.graph = std::make_unique<Graph>(constants);
}

Stage::Read& Tracer::assume(int index) {
  const auto [position, is_new] = read_positions_.try_emplace(index, stage_.reads.size());
  if (is_new) {
    const Register& contents = registers_[index];
    stage_.reads.push_back({index, contents.value.index(), contents.constant});
  }
  return stage_.reads[position->second];
}

size_t Tracer::kind(int index) {
  const Stage::Read& read = assume(index);
  return read.constant ? AnyValue(Tensor()).index() : read.kind;
}

Value Tracer::read(int index) {
  if (const auto known = values_.find(index); known != values_.end()) return known->second;
  Stage::Read& read = assume(index);
  if (read.constant) return values_[index] = constant(graph(), read.constant);
  const Register& contents = registers_[index];
  const auto* tensor = std::get_if<Tensor>(&contents.value);
  if (!tensor) {
    fail(ErrorCode::InvalidArgument, "expected a tensor, but got {}",
         std::holds_alternative<std::monostate>(contents.value) ? "nothing" : "a sequence");
  }

  read.tensor = true;
  read.dtype = tensor->dtype();
  read.lengths = to_shape(tensor->shape());
  const ValueInfo* declared = index < std::ssize(names_) ? &names_[index] : nullptr;
  for (int axis = 0; axis < std::min<int>(Graph::kMaxRank, std::ssize(read.lengths)); ++axis) {
    if (!(contents.dynamic_axes >> axis & 1)) continue;
    std::string name;
    if (declared && declared->shape && !declared->shape->empty())
      name = declared->shape->at(axis).name;
    if (name.empty()) name = text("{}.{}", declared ? declared->name : text("r{}", index), axis);
    read.lengths[axis] = graph().symbols.add_length(std::move(name), tensor->shape()[axis]);
    stage_.symbol_sources.push_back({index, false, axis});
  }
  const TensorType type{read.dtype, read.lengths};
  if (!contents.literal) return values_[index] = graph().add(op::Input{index, type}, {});
  return values_[index] = literal(graph(), type.dtype, type.shape,
                                  elements_of_register(index, contents.dynamic_elements));
}

bool Tracer::is_target(Value value) {
  const auto* input = value.as<op::Input>();
  return input && assume(input->index).is_target.emplace(registers_[input->index].is_target);
}

Tensor Tracer::on_host(int index) const {
  const auto& tensor = std::get<Tensor>(registers_[index].value);
  const Buffer& buffer = *TensorAccess::buffer(tensor);
  if (tensor.size() > 0 && (buffer.memory || !(buffer.host || buffer.prefix))) {
    throw NeedsRegister{index};
  }
  return tensor.size() > 0 ? dense(tensor) : Tensor(tensor.dtype(), tensor.shape());
}

std::vector<Dim> Tracer::elements_of_register(int index, uint64_t dynamic) {
  const Tensor tensor = on_host(index);
  Stage::Read& read = assume(index);
  for (const Dim length : read.lengths) pin(length);
  if (tensor.size() > 0) read.elements = elements_of(tensor);
  for (int i = 0; i < std::ssize(read.elements); ++i) {
    if (!(dynamic >> std::min(i, 63) & 1)) continue;
    const std::string name = index < std::ssize(names_) ? names_[index].name : text("r{}", index);
    read.elements[i] =
        graph().symbols.add_scalar(text("{}[{}]", name, i), read.elements[i].value());
    stage_.symbol_sources.push_back({index, true, i});
  }
  return read.elements;
}

std::vector<Dim> Tracer::elements(Value value) {
  if (value.dtype() == DType::String) {
    fail(ErrorCode::InvalidArgument, "expected numbers, not strings");
  }
  if (value.size().value() > kMaxRequestedElements) {
    fail(ErrorCode::Unsupported, "a tensor of {} elements steers the graph, and the limit is {}",
         value.size().value(), kMaxRequestedElements);
  }
  std::set<const Node*> seen;
  if (!host_can_compute(value, seen)) throw NeedsComputing{};
  return evaluate(value);
}

bool Tracer::decide_within(Value value, Dim low, Dim end) {
  const std::optional<RangeGuard> guard = RangeGuard::of(value, low, end);
  if (!guard) return false;
  for (const auto& [known, outcome] : stage_.range_guards) {
    if (known == *guard) return outcome;
  }
  const bool outcome = guard->is_within([&](int index) { return on_host(index); });
  stage_.range_guards.emplace_back(*guard, outcome);
  return outcome;
}

std::vector<Dim> Tracer::evaluate(Value value) {
  if (const auto* known = value.as<op::Literal>()) return known->elements;
  if (value.constant()) return elements_of(graph().constants.read(value.constant()));
  if (const auto known = elements_.find(value.node); known != elements_.end()) return known->second;
  if (const auto* input = value.as<op::Input>()) {
    std::vector<Dim> symbols = elements_of_register(input->index, ~uint64_t{0});
    return elements_[value.node] = std::move(symbols);
  }
  std::vector<op::Literal> operands;
  for (const Value operand : value.node->operands) {
    operands.push_back({operand.type(), evaluate(operand)});
  }
  std::vector<Dim> computed = compute_on_host(value.node->op, operands, value.type());
  return elements_[value.node] = std::move(computed);
}

void Tracer::write(int index, Value value, bool varies) {
  if (const auto* input = value.as<op::Input>()) return move(index, input->index);
  if (const Constant* fixed = value.constant()) {
    if (!varies) {
      stage_.constant_writes.emplace_back(index, fixed);
      return;
    }
    // A loop's counter and condition start as constants, and should stay on the host.
    const bool counts = is_integer(value.dtype()) || value.dtype() == DType::Bool;
    if (counts && fixed->resident && fixed->size() == 1) {
      value = graph().add(op::Literal{value.type(), elements_of(fixed->resident)}, {});
    }
  }
  graph().outputs.push_back(value);
  stage_.writes.push_back({index, varies});
}

Stage Tracer::finish(int next, std::optional<Call> call) {
  stage_.next = next;
  stage_.call = std::move(call);
  return std::move(stage_);
}

}  // namespace sanderling
