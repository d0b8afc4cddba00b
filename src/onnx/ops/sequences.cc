// Sequences and optionals. A sequence stays a List, which costs nothing, for as long as the stage
// that made it lasts. After that, and if it is an input, each operator on it runs between stages.
#include "onnx/ops/sequences.h"

#include "base/allowance.h"
#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/movement.h"

namespace sanderling::onnx {
namespace {

using Values = std::vector<AnyValue>;

/// A split into more parts than this is left to the CPU, as is one into fewer if their number may
/// change.
constexpr int64_t kMaxParts = 4096, kMaxChangingParts = 64;

const List* list_of(Context& node) { return std::get_if<List>(&node.item(0)); }

/// The input that names a position in the sequence. If it is left out, the highest that is allowed.
struct Position {
  int input;
  bool may_be_end = false;

  size_t in_list(Context& node, const List& list) const {
    return among(list.size(), node.has(input) ? std::optional(pin(node.dim(input))) : std::nullopt);
  }

  /// Brings it to the host for in_sequence, without the sequence's tensors.
  void pass_to_call(Context& node) const {
    if (!node.has(input)) return;
    node.replace_argument(input, integer(node.graph(), DType::I64, node.dim(input)));
  }

  size_t in_sequence(std::span<Register> values) const {
    const Tensor* given =
        input < std::ssize(values) ? std::get_if<Tensor>(&values[input].value) : nullptr;
    return among(as_sequence(values[0]).size(),
                 given ? std::optional(given->elements<int64_t>()[0]) : std::nullopt);
  }

  size_t among(size_t count, std::optional<int64_t> given) const {
    const auto size = static_cast<int64_t>(count);
    const int64_t last = may_be_end ? size : size - 1;
    const int64_t position = given.value_or(last);
    require(position >= -size && position <= last, "position {} is outside a sequence of {}",
            position, size);
    return static_cast<size_t>(position < 0 ? position + size : position);
  }
};

template <class Elements>
void check_type(const Elements& elements, DType newcomer) {
  require(elements.size() == 0 || elements[0].dtype() == newcomer,
          "a sequence holds tensors of one type");
}

void sequence_insert(Context& node) {
  static constexpr Position kPosition{2, true};
  if (const List* known = list_of(node)) {
    List list = *known;
    check_type(list, node[1].dtype());
    list.insert(list.begin() + static_cast<ptrdiff_t>(kPosition.in_list(node, list)), node[1]);
    return node.give(0, std::move(list));
  }
  kPosition.pass_to_call(node);
  node.rearrange_later([](std::span<Register> values) {
    Sequence& sequence = as_sequence(values[0]);
    Tensor& element = as_tensor(values[1]);
    check_type(sequence, element.dtype());
    sequence.insert(kPosition.in_sequence(values), std::move(element));
  });
}

void sequence_erase(Context& node) {
  static constexpr Position kPosition{1};
  if (const List* known = list_of(node)) {
    List list = *known;
    list.erase(list.begin() + static_cast<ptrdiff_t>(kPosition.in_list(node, list)));
    return node.give(0, std::move(list));
  }
  kPosition.pass_to_call(node);
  node.rearrange_later([](std::span<Register> values) {
    as_sequence(values[0]).erase(kPosition.in_sequence(values));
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
  node.call()->reason = "it joins a sequence whose length only the run knows";
}

// `sizes` is the size of each part, or one size for all but the last.
std::vector<Tensor> split_on_host(const Tensor& x, int axis, const Tensor& sizes, size_t count,
                                  bool keeps_axis) {
  Allowance records;
  records.cover(uint64_t{count} * Sequence::kSlotBytes);
  const std::vector<int64_t> lengths = integers_of(sizes);
  const bool is_even = sizes.shape().empty();
  std::vector<Tensor> parts;
  int64_t left = x.shape()[axis];
  while (parts.size() < count) {
    const int64_t length = is_even ? std::min(lengths[0], left) : lengths[parts.size()];
    require(length >= 0 && length <= left, "the parts do not add up to {}", x.shape()[axis]);
    const Tensor part = take(x, axis, std::array{x.shape()[axis] - left}, length);
    std::vector<int64_t> shape = part.shape();
    if (!keeps_axis) shape.erase(shape.begin() + axis);
    parts.push_back(reshaped(part, shape));
    left -= length;
  }
  require(left == 0, "the parts do not add up to {}", x.shape()[axis]);
  return parts;
}

void split_later(Context& node, int axis, bool keeps_axis) {
  node.compute_later([=, has_sizes = node.has(1)](std::span<AnyValue> in) {
    const Tensor& x = as_tensor(in[0]);
    const Tensor sizes = has_sizes ? as_tensor(in[1]) : reshaped(integer_vector({1}), {});
    const int64_t length = x.shape()[axis];
    const int64_t count =
        sizes.shape().empty() ? (length - 1) / integers_of(sizes)[0] + 1 : sizes.size();
    return Values{split_on_host(x, axis, sizes, static_cast<size_t>(count), keeps_axis)};
  });
  node.call()->reason = "it has too many parts for each to be a step";
}

void split_to_sequence(Context& node) {
  const Value x = node[0];
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  const bool keeps_axis = node.flag("keepdims", true) || node.has(1);
  const bool is_even = !node.has(1) || node[1].rank() == 0;
  const Dim size = is_even && node.has(1) ? node.dim(1) : 1;
  require(decide_less(0, size), "the size of the parts must be positive");
  const Dim count = is_even ? ceil_div(x.dim(axis), size) : node[1].size();
  require(decide_less(count, INT32_MAX >> 7), "{} parts are too many", count.value());
  if (decide_less(count.is_constant() ? kMaxParts : kMaxChangingParts, count)) {
    return split_later(node, axis, keeps_axis);
  }
  std::vector<Dim> lengths = is_even ? std::vector<Dim>(pin(count), size) : node.dims(1);
  if (is_even && !lengths.empty()) lengths.back() = x.dim(axis) - size * (std::ssize(lengths) - 1);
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
     "On the CPU if there are over 4,096 parts, or over 64 and their number can change."},
};

}  // namespace

Tensor& as_tensor(Register& contents) {
  require(contents.value.index() == kTensor, "expected a tensor");
  return std::get<Tensor>(contents.value);
}

Sequence& as_sequence(Register& contents) {
  require(contents.value.index() == kSequence, "expected a sequence");
  return std::get<Sequence>(contents.value);
}

void sequence_at(Context& node) {
  static constexpr Position kPosition{1};
  if (const List* list = list_of(node))
    return node.give(0, (*list)[kPosition.in_list(node, *list)]);
  kPosition.pass_to_call(node);
  node.rearrange_later([](std::span<Register> values) {
    values[0] = {as_sequence(values[0])[kPosition.in_sequence(values)]};
  });
}

void sequence_length(Context& node) {
  if (const List* list = list_of(node)) {
    node.give(0, integer(node.graph(), DType::I64, std::ssize(*list)));
    return;
  }
  node.rearrange_later([](std::span<Register> values) {
    Tensor length(DType::I64, {});
    length.elements<int64_t>()[0] = static_cast<int64_t>(as_sequence(values[0]).size());
    values[0] = {.value = std::move(length), .literal = true, .dynamic_elements = 1};
  });
}

extern const Family kSequences{"Sequences and optionals", "", kRows};

}  // namespace sanderling::onnx
