#include "onnx/ops/einsum.h"

#include <algorithm>

#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

// A tensor with a label for each axis: a letter, or a small number for an axis of the ellipsis.
struct Labelled {
  Value value;
  std::string labels;
};

constexpr std::string_view kEllipsis = "...";

bool has(std::string_view labels, char label) { return labels.find(label) != std::string::npos; }
int axis_of(const Labelled& x, char label) { return static_cast<int>(x.labels.find(label)); }

// The axes of an ellipsis are numbered from the last, so that they line up as in broadcasting.
std::string ellipsis_labels(size_t count) {
  std::string labels;
  for (size_t i = count; i > 0; --i) labels += static_cast<char>(i);
  return labels;
}

std::string parse_term(std::string_view term, size_t ellipsis_axes) {
  std::string labels(term);
  const size_t dots = labels.find(kEllipsis);
  if (dots != std::string::npos) labels.erase(dots, kEllipsis.size());
  const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  require(std::ranges::all_of(labels, is_letter),
          "a term of the equation may have only letters and one ellipsis");
  if (dots != std::string::npos) labels.insert(dots, ellipsis_labels(ellipsis_axes));
  return labels;
}

// Those of `labels` that are, or are not, among `others`.
std::string filter(std::string labels, std::string_view others, bool present) {
  std::erase_if(labels, [&](char label) { return has(others, label) != present; });
  return labels;
}

Value arranged(const Labelled& x, std::string_view labels) {
  std::vector<int> order;
  for (const char label : labels) order.push_back(axis_of(x, label));
  return permute(x.value, order);
}

Labelled take_diagonals(Labelled x) {
  for (int axis = 0; axis < x.value.rank(); ++axis) {
    const char label = x.labels[axis];
    const int first = axis_of(x, label);
    if (first == axis) continue;
    const Dim length = x.value.dim(axis);
    require(decide_equal(length, x.value.dim(first)), "the axes '{}' differ in length", label);
    const Value square = merge_axes(move_axis(x.value, axis, first), first, first + 2);
    x.value = gather(square, iota(square.graph(), DType::I32, length) * (length + 1), first);
    x.labels.erase(axis--, 1);
  }
  return x;
}

Labelled sum_all_but(Labelled x, std::string_view needed) {
  std::vector<int64_t> axes;
  Shape shape;
  for (int axis = 0; axis < x.value.rank(); ++axis) {
    if (has(needed, x.labels[axis])) {
      shape.push_back(x.value.dim(axis));
    } else {
      axes.push_back(axis);
    }
  }
  return {reshape(reduce(op::Reduce::Sum, x.value, axes), shape), filter(x.labels, needed, true)};
}

Labelled contract(Labelled a, Labelled b, const std::string& needed) {
  a = sum_all_but(a, needed + b.labels);
  b = sum_all_but(b, needed + a.labels);
  const std::string shared = filter(a.labels, b.labels, true);
  const std::string batch = filter(shared, needed, true);
  const std::string inner = filter(shared, needed, false);
  const std::string rows = filter(a.labels, shared, false);
  const std::string columns = filter(b.labels, shared, false);

  Value left = arranged(a, batch + rows + inner);
  Value right = arranged(b, batch + inner + columns);
  const int start = static_cast<int>(batch.size());
  const int left_split = start + static_cast<int>(rows.size());
  const int right_split = start + static_cast<int>(inner.size());
  const Shape row_shape = lengths_of(left, start, left_split);
  const Shape column_shape = lengths_of(right, right_split);
  const Shape inner_shape =
      broadcast_shapes(lengths_of(left, left_split), lengths_of(right, start, right_split));
  left = broadcast(left, join({lengths_of(left, 0, left_split), inner_shape}));
  right = broadcast(right, join({lengths_of(right, 0, start), inner_shape, column_shape}));
  left = merge_axes(merge_axes(left, left_split), start, left_split);
  right = merge_axes(merge_axes(right, right_split), start, right_split);

  const Value result = inner.empty() ? left * right : matmul(left, right);
  return {reshape(result, join({lengths_of(result, 0, start), row_shape, column_shape})),
          batch + rows + columns};
}

// The labels that occur once, in alphabetical order.
std::string implicit_output(const std::string& all) {
  std::string labels;
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::ranges::count(all, label) == 1) labels += label;
  }
  return labels;
}

}  // namespace

Value einsum(std::string_view equation, std::span<const Value> operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  std::string_view terms = std::string_view(compact).substr(0, arrow);
  require(std::ranges::count(terms, ',') + 1 == std::ssize(operands),
          "the equation should have a term for each of the {} inputs", operands.size());

  std::vector<Labelled> inputs;
  std::string all;
  size_t ellipsis_axes = 0;
  for (const Value operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const size_t rank = operand.rank();
    const size_t unnamed = rank - std::min(rank, parse_term(term, 0).size());
    const std::string labels = parse_term(term, unnamed);
    require(labels.size() == rank, "the term '{}' does not fit a tensor of rank {}", term, rank);
    ellipsis_axes = std::max(ellipsis_axes, unnamed);
    all += labels;
    inputs.push_back(take_diagonals({operand, labels}));
  }
  const std::string output = arrow == std::string::npos
                                 ? ellipsis_labels(ellipsis_axes) + implicit_output(all)
                                 : parse_term(compact.substr(arrow + 2), ellipsis_axes);
  for (const char label : output) {
    require(has(all, label) && std::ranges::count(output, label) == 1,
            "the output's label '{}' is repeated, or is in no input", label);
  }

  Labelled result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < inputs.size(); ++later) needed += inputs[later].labels;
    result = contract(result, inputs[i], needed);
  }
  return arranged(sum_all_but(result, output), output);
}

}  // namespace sanderling::onnx
