#include "runtime/registers.h"

#include <algorithm>

#include "graph/shape_arithmetic.h"

namespace sanderling {
namespace {

/// What the next stage should know of a value that this one computed.
Register register_for(Tensor tensor, Value value, bool varies) {
  Register contents{std::move(tensor)};
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (!value.shape()[axis].is_constant()) contents.dynamic_axes |= 1U << axis;
  }
  if (const auto* literal = value.as<op::Literal>()) {
    contents.literal = true;
    for (size_t i = 0; i < literal->elements.size(); ++i) {
      if (varies || !literal->elements[i].is_constant()) {
        contents.dynamic_elements |= uint64_t{1} << std::min<size_t>(i, 63);
      }
    }
  }
  return contents;
}

/// The literal's present elements, written over those of an earlier one if nothing else has that.
Tensor rewritten(const op::Literal& literal, Register& earlier) {
  Tensor* tensor = earlier.literal ? std::get_if<Tensor>(&earlier.value) : nullptr;
  const DType type = literal.type.dtype;
  if (!tensor || TensorAccess::buffer(*tensor).use_count() > 1 || tensor->dtype() != type ||
      !std::ranges::equal(tensor->shape(), literal.type.shape, {}, {}, &Dim::value)) {
    return tensor_of(literal);
  }
  std::byte* elements = TensorAccess::buffer(*tensor)->host;
  for (size_t i = 0; i < literal.elements.size(); ++i) {
    store_scalar(type, literal.elements[i].value(), elements + i * size_of(type));
  }
  return std::move(*tensor);
}

}  // namespace

Register& register_at(std::vector<Register>& registers, int index) {
  if (index >= std::ssize(registers)) registers.resize(index + 1);
  return registers[index];
}

void write_registers(const Plan& plan, std::span<Tensor> outputs, std::vector<Register>& registers,
                     std::vector<Register>& values) {
  const Stage& stage = plan.stage;
  for (const auto& [to, from] : stage.moves) {
    values.push_back(from < 0 ? Register() : register_at(registers, from));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    register_at(registers, stage.moves[i].first) = std::move(values[i]);
  }
  values.clear();
  for (size_t i = 0; i < outputs.size(); ++i) {
    register_at(registers, stage.writes[i].index) =
        register_for(std::move(outputs[i]), stage.graph->outputs[i], stage.writes[i].varies);
  }
  for (const auto& [write, value] : plan.literals) {
    Register& contents = register_at(registers, write.index);
    contents = register_for(rewritten(*value.as<op::Literal>(), contents), value, write.varies);
  }
  for (const auto& [index, constant] : stage.constant_writes) {
    register_at(registers, index) = {.constant = constant};
  }
}

void take_arguments(const Stage& stage, std::vector<Register>& registers,
                    std::vector<Register>& values) {
  if (stage.call) {
    for (const int index : stage.call->arguments) {
      values.push_back(index < 0 ? Register() : register_at(registers, index));
    }
    // A sequence that the call replaces has no other holder then, and is edited in place.
    for (const int index : stage.call->results) {
      if (index >= 0) register_at(registers, index) = {};
    }
  }
  for (const int index : stage.releases) register_at(registers, index) = {};
}

void give_results(const Call& call, std::vector<Register>& values,
                  std::vector<Register>& registers) {
  for (size_t i = 0; i < call.results.size(); ++i) {
    if (call.results[i] >= 0) register_at(registers, call.results[i]) = std::move(values.at(i));
  }
  values.clear();
}

}  // namespace sanderling
