#include "onnx/ops/common.h"
#include "onnx/ops/indexing.h"
#include "onnx/ops/log_softmax.h"

namespace sanderling::onnx {
namespace {

// `log_chances` is [batch, classes, ...], and input 1 has the right class of each case.
Value negative_log_likelihood(Context& node, Value log_chances) {
  enum { kMean, kSum, kNone };
  Graph& graph = node.graph();
  Value classes = node[1];
  Value counted = filled(graph, DType::Bool, classes.shape(), 1);
  if (node.has("ignore_index")) {
    counted = ~equal(classes, node.integer("ignore_index"));
    classes = select(counted, classes, 0);
  }
  const Value picked = widen(squeeze(gather_elements(log_chances, unsqueeze(classes, 1), 1), 1));
  const Value weights =
      node.has(2) ? widen(gather(node.input(2, 1), classes, 0)) : real(graph, picked.dtype(), 1);
  Value loss = select(counted, -picked * weights, 0);

  const auto total = [](Value x) {
    return reshape(reduce(op::Reduce::Sum, x, axis_range(0, x.rank())), {});
  };
  const int reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction != kNone) loss = total(loss);
  if (reduction == kMean) loss = loss / total(select(counted, weights, 0));
  return cast(loss, log_chances.dtype());
}

void softmax_cross_entropy(Context& node) {
  const Value log_chances = log_softmax(node[0], 1);
  node.give_all({negative_log_likelihood(node, log_chances), log_chances});
}

constexpr Operator kRows[] = {
    {"NegativeLogLikelihoodLoss",
     {2, 3},
     [](Context& node) { return negative_log_likelihood(node, node[0]); }},
    {"SoftmaxCrossEntropyLoss", {2, 3}, softmax_cross_entropy, 2},
};

}  // namespace

extern const Family kLosses{"Losses", "", kRows};

}  // namespace sanderling::onnx
