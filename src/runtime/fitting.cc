#include "runtime/fitting.h"

#include <algorithm>

#include "base/buffer.h"

namespace sanderling {
namespace {

const Tensor& tensor_in(const Register& contents) { return std::get<Tensor>(contents.value); }

Scalar element_of(const Tensor& tensor, size_t position) {
  const std::byte* elements = TensorAccess::buffer(tensor)->host;
  return load_scalar(tensor.dtype(), elements + position * size_of(tensor.dtype()));
}

bool has_form(const Stage::Read& read, const Register& contents) {
  if (read.constant != contents.constant || read.kind != contents.value.index()) return false;
  if (read.is_target && *read.is_target != contents.is_target) return false;
  return !read.tensor || (tensor_in(contents).dtype() == read.dtype &&
                          tensor_in(contents).shape().size() == read.lengths.size());
}

/// A bit for each number that the trace took as fixed, and that has changed.
template <class Actual>
uint64_t changes(std::span<const Dim> assumed, Actual actual) {
  uint64_t bits = 0;
  for (size_t i = 0; i < assumed.size(); ++i) {
    if (assumed[i].is_number() && assumed[i].value() != actual(i)) {
      bits |= uint64_t{1} << std::min<size_t>(i, 63);
    }
  }
  return bits;
}

}  // namespace

bool has_forms(const Stage& stage, std::span<const Register> registers) {
  return std::ranges::all_of(
      stage.reads, [&](const Stage::Read& read) { return has_form(read, registers[read.index]); });
}

std::optional<int> out_of_reach(const Stage& stage, std::span<const Register> registers) {
  const auto is_away = [&](int index) {
    const Buffer& buffer = *TensorAccess::buffer(tensor_in(registers[index]));
    return buffer.memory || buffer.prefix;
  };
  for (const Stage::Read& read : stage.reads) {
    if (read.elements.empty() || !is_away(read.index)) continue;
    if (tensor_in(registers[read.index]).size() == std::ssize(read.elements)) return read.index;
  }
  for (const auto& [guard, outcome] : stage.range_guards) {
    for (const int index : guard.inputs()) {
      if (is_away(index)) return index;
    }
  }
  return std::nullopt;
}

bool Fitter::fits(const Stage& stage, std::span<const Register> registers) {
  bool same = true;
  for (const Stage::Read& read : stage.reads) {
    if (!read.tensor) continue;
    const Tensor& tensor = tensor_in(registers[read.index]);
    const uint64_t axes = changes(read.lengths, [&](size_t i) { return tensor.shape()[i]; });
    uint64_t elements = 0;
    if (!read.elements.empty() && tensor.size() != std::ssize(read.elements)) {
      same = false;
    } else {
      elements = changes(read.elements, [&](size_t i) { return element_of(tensor, i); });
    }
    if (axes == 0 && elements == 0) continue;
    changes_[read.index].axes |= axes;
    changes_[read.index].elements |= elements;
    same = false;
  }
  if (!same) return false;

  values_.clear();
  for (const auto& [index, is_element, position] : stage.symbol_sources) {
    const Tensor& tensor = tensor_in(registers[index]);
    values_.push_back(is_element ? element_of(tensor, position) : tensor.shape()[position]);
  }
  stage.graph->symbols.assign(values_);
  const auto holds = [&](const std::pair<RangeGuard, bool>& guard) {
    return guard.first.is_within([&](int index) { return tensor_in(registers[index]); }) ==
           guard.second;
  };
  return stage.graph->symbols.guards().hold() && std::ranges::all_of(stage.range_guards, holds);
}

void Fitter::loosen(std::span<Register> registers) const {
  for (const auto& [index, changed] : changes_) {
    registers[index].dynamic_axes |= changed.axes;
    registers[index].dynamic_elements |= changed.elements;
  }
}

}  // namespace sanderling
