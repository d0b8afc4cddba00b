// Sequences and optionals. A sequence stays a List, which costs nothing, for as long as the stage
// that made it lasts. After that, and if it is an input, each operator on it runs between stages.
#include "onnx/ops/sequences.h"

#include <numeric>

#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/movement.h"

namespace sanderling::onnx {
namespace {

using Values = std::vector<AnyValue>;

/// A split into more parts than this, in a number that may change, is left to the CPU.
constexpr int64_t kMaxChangingParts = 64;

const List* list_of(Context& node) { return std::get_if<List>(&node.item(0)); }

// A position in a sequence of `size`, where `last` is the highest that is allowed.
int64_t place_of(int64_t position, int64_t size, int64_t last) {
  require(position >= -size && position <= last, "position {} is outside a sequence of {}",
          position, size);
  return position < 0 ? position + size : position;
}

// An edit of a sequence of Values or Tensors at the position in input `index`, which is by default
// the highest allowed. That position must reach the host without the tensors doing so.
template <class Edit>
void edit(Context& node, int index, bool may_append, Edit function) {
  const std::optional<Dim> position =
      node.has(index) ? std::optional(node.dim(index)) : std::nullopt;
  const auto place = [may_append](std::optional<int64_t> given, size_t count) {
    const auto size = static_cast<int64_t>(count);
    const int64_t last = may_append ? size : size - 1;
    return place_of(given.value_or(last), size, last);
  };
  if (const List* known = list_of(node)) {
    const int64_t at =
        place(position ? std::optional(pin(*position)) : std::nullopt, known->size());
    node.give(0, function(*known, at, may_append ? node[1] : Value()));
    return;
  }
  if (position) node.replace_argument(index, integer(node.graph(), DType::I64, *position));
  node.rearrange_later([=, given = position.has_value()](std::span<AnyValue> in) {
    std::vector<Tensor>& sequence = as_sequence(in[0]);
    const int64_t at =
        place(given ? std::optional(integers_of(as_tensor(in[index]))[0]) : std::nullopt,
              sequence.size());
    Values results;
    results.emplace_back(
        function(std::move(sequence), at, may_append ? as_tensor(in[1]) : Tensor()));
    return results;
  });
}

void sequence_insert(Context& node) {
  edit(node, 2, true, [](auto sequence, int64_t at, const auto& element) {
    require(sequence.empty() || sequence[0].dtype() == element.dtype(),
            "a sequence holds tensors of one type");
    sequence.insert(sequence.begin() + at, element);
    return sequence;
  });
}

void sequence_erase(Context& node) {
  edit(node, 1, false, [](auto sequence, int64_t at, const auto&) {
    sequence.erase(sequence.begin() + at);
    return sequence;
  });
}

void concat_from_sequence(Context& node) {
  const int64_t axis = node.integer("axis");
  const bool new_axis = node.flag("new_axis");
  if (const List* list = list_of(node)) {
    node.give(0, new_axis ? stack(*list, axis) : concat(*list, axis));
    return;
  }
  node.compute_later([=](std::span<AnyValue> in) {
    return Values{concatenate(as_sequence(in[0]), axis, new_axis)};
  });
}

std::vector<Tensor> split_evenly(const Tensor& x, int axis, int64_t size, bool keeps_axis) {
  std::vector<Tensor> parts;
  for (int64_t start = 0, length = x.shape()[axis]; start < length; start += size) {
    std::vector<int64_t> indices(std::min(size, length - start));
    std::iota(indices.begin(), indices.end(), start);
    const Tensor part = take(x, axis, indices);
    std::vector<int64_t> shape = part.shape();
    if (!keeps_axis) shape.erase(shape.begin() + axis);
    parts.push_back(reshaped(part, shape));
  }
  return parts;
}

void split_to_sequence(Context& node) {
  const Value x = node[0];
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  if (node.has(1) && node[1].rank() > 0) {
    node.give(0, split(x, axis, node.dims(1)));
    return;
  }
  const bool keeps_axis = node.has(1) || node.flag("keepdims", true);
  const Dim size = node.has(1) ? node.dim(1) : 1;
  require(decide_less(0, size), "the size of the parts must be positive");
  const Dim count = ceil_div(x.dim(axis), size);
  require(decide_less(count, INT32_MAX >> 7), "{} parts are too many", count.value());
  if (!count.is_constant() && decide_less(kMaxChangingParts, count)) {
    node.compute_later([=, size = pin(size)](std::span<AnyValue> in) {
      return Values{split_evenly(as_tensor(in[0]), axis, size, keeps_axis)};
    });
    return;
  }
  std::vector<Dim> lengths(pin(count), size);
  if (!lengths.empty()) lengths.back() = x.dim(axis) - size * (std::ssize(lengths) - 1);
  List parts = split(x, axis, lengths);
  for (Value& part : parts) part = keeps_axis ? part : squeeze(part, axis);
  node.give(0, std::move(parts));
}

void optional_element(Context& node) {
  require(node.kind(0) != kEmpty, "the optional is empty");
  node.give(0, node.item(0));
}

Value optional_has_element(Context& node) {
  return integer(node.graph(), DType::Bool, node.has(0) && node.kind(0) != kEmpty);
}

constexpr Operator kRows[] = {
    {"ConcatFromSequence", 1, concat_from_sequence, 1,
     "On the CPU if the sequence is an input or comes out of a loop."},
    {"Optional", {0, 1}, [](Context& node) { node.give(0, node.has(0) ? node.item(0) : Item()); }},
    {"OptionalGetElement", 1, optional_element},
    {"OptionalHasElement", {0, 1}, optional_has_element},
    {"SequenceAt", 2, sequence_at},
    {"SequenceConstruct", {1, kMany}, [](Context& node) { node.give(0, node.tensors()); }},
    {"SequenceEmpty", 0, [](Context& node) { node.give(0, List()); }},
    {"SequenceErase", {1, 2}, sequence_erase},
    {"SequenceInsert", {2, 3}, sequence_insert},
    {"SequenceLength", 1, sequence_length},
    {"SplitToSequence",
     {1, 2},
     split_to_sequence,
     1,
     "On the CPU if there are over 64 parts and their number can change."},
};

}  // namespace

void sequence_at(Context& node) {
  edit(node, 1, false, [](const auto& sequence, int64_t at, const auto&) { return sequence[at]; });
}

void sequence_length(Context& node) {
  if (const List* list = list_of(node)) {
    node.give(0, integer(node.graph(), DType::I64, std::ssize(*list)));
    return;
  }
  node.rearrange_later([](std::span<AnyValue> in) {
    return Values{reshaped(integer_vector({std::ssize(as_sequence(in[0]))}), {})};
  });
}

extern const Family kSequences{"Sequences and optionals", "", kRows};

}  // namespace sanderling::onnx
