#include "onnx/context.h"

#include "base/buffer.h"
#include "onnx/leftovers.h"

namespace sanderling::onnx {
namespace {

std::string shown(Value value) {
  return name_of(value.dtype()) + describe(values_of(value.shape()));
}

}  // namespace

Context::Context(const Site& site, Tracer& tracer, std::vector<std::optional<Item>> inputs,
                 std::vector<bool> wanted)
    : Attributes(site),
      tracer_(tracer),
      inputs_(std::move(inputs)),
      is_read_(inputs_.size()),
      wanted_(std::move(wanted)),
      outputs_(wanted_.size()) {}

bool Context::has(int index) const {
  if (index >= input_count()) return false;
  is_read_[index] = true;
  return inputs_[index].has_value();
}

const Item& Context::item(int index) const {
  if (!has(index)) fail(ErrorCode::InvalidModel, "input {} is missing", index);
  return *inputs_[index];
}

size_t Context::kind(int index) const {
  const auto* stored = std::get_if<Stored>(&item(index));
  return stored ? tracer_.kind(stored->index) : item(index).index();
}

Value Context::operator[](int index) const {
  require(kind(index) == kTensor, "input {} should be a tensor, but is {}", index,
          kind(index) == kEmpty ? "an empty optional" : "a sequence");
  if (const auto* stored = std::get_if<Stored>(&item(index))) {
    inputs_[index] = tracer_.read(stored->index);
  }
  return std::get<Value>(item(index));
}

Value Context::input(int index, int rank) const {
  const Value value = (*this)[index];
  require(value.rank() == rank, "input {} should have {} axes, but has {}", index, rank,
          value.rank());
  return value;
}

Value Context::scalar(int index) const {
  const Value value = (*this)[index];
  require(decide_equal(value.size(), 1), "input {} should have one element", index);
  return reshape(value, {});
}

std::vector<Value> Context::tensors() const {
  std::vector<Value> values;
  values.reserve(inputs_.size());
  for (int i = 0; i < input_count(); ++i) values.push_back((*this)[i]);
  return values;
}

std::vector<Dim> Context::elements(int index) const {
  if (!has(index) || (*this)[index].size() == 0) return {};
  require((*this)[index].dtype() != DType::String, "input {} should hold numbers", index);
  return tracer_.elements((*this)[index]);
}

std::vector<Dim> Context::dims(int index) const {
  require(!has(index) || is_integer((*this)[index].dtype()), "input {} should hold integers",
          index);
  return elements(index);
}

Dim Context::dim(int index) const {
  scalar(index);
  return dims(index)[0];
}

std::vector<Dim> Context::dims(int index, std::string_view attribute) const {
  return has(attribute) ? to_shape(integers(attribute)) : dims(index);
}

bool Context::decide(int index) const {
  require(scalar(index).dtype() == DType::Bool, "input {} should be a bool", index);
  return !decide_equal(elements(index)[0], 0);
}

void Context::give(int index, Item item) {
  if (wants(index)) outputs_[index] = std::move(item);
}

void Context::give_all(const std::vector<Value>& values) {
  for (int i = 0; i < std::ssize(values); ++i) give(i, values[i]);
}

Item Context::take_output(int index) {
  if (!outputs_[index]) fail(ErrorCode::InvalidModel, "it has no output {}", index);
  return std::move(*outputs_[index]);
}

void Context::refuse_leftovers() const {
  refuse_unread_attributes(site_);
  // A call is handed every input.
  refuse_unread_inputs(site_, [&](int i) { return is_read_[i] || !inputs_[i] || call_; });
}

std::string Context::describe_inputs() const {
  constexpr int kMaxShown = 8;
  std::string list;
  for (int i = 0; i < std::min(input_count(), kMaxShown); ++i) {
    if (i > 0) list += ", ";
    if (!has(i) || kind(i) == kEmpty) {
      list += "none";
    } else {
      list += kind(i) == kTensor ? shown((*this)[i]) : "a sequence";
    }
  }
  return input_count() > kMaxShown ? list + ", ..." : list;
}

std::vector<int64_t> pin_all(std::span<const Dim> dims) {
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim dim : dims) values.push_back(pin(dim));
  return values;
}

}  // namespace sanderling::onnx
