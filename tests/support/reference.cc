#include "support/reference.h"

#include <algorithm>
#include <map>

#include "support/reference_ops.h"

namespace sanderling::test {
namespace {

using reference::Arrays;

void compute_op(const Op& op, const Arrays& operands, Arrays& results) {
  std::visit(
      [&](const auto& specific) {
        if constexpr (requires { reference::compute(specific, operands, results); }) {
          reference::compute(specific, operands, results);
        } else {
          fail(ErrorCode::Unsupported, "{} has no reference", name_of(op));
        }
      },
      op);
}

std::vector<Tensor> compute_node(const Node& node, const std::vector<Tensor>& operands) {
  if (const auto* host = node.as<op::Host>()) return (*host->function)(operands);

  const auto first_extra = operands.begin() + node.own_operands;
  std::vector<TensorType> own_types;
  for (int i = 0; i < node.own_operands; ++i) own_types.push_back(node.operands[i].type());
  Arrays results;
  for (const TensorType& type : node.epilogue.empty() ? node.results : infer(node.op, own_types)) {
    results.emplace_back(type.dtype, values_of(type.shape));
  }
  compute_op(node.op, Arrays(operands.begin(), first_extra), results);

  if (!node.epilogue.empty()) {
    Arrays inputs(first_extra, operands.end());
    inputs.insert(inputs.begin(), results[0]);
    results[0].dtype = node.results[0].dtype;
    reference::compute(op::Map{node.epilogue, node.results[0].shape}, inputs, results);
  }
  std::vector<Tensor> tensors;
  for (const Array& result : results) tensors.push_back(result.tensor());
  return tensors;
}

}  // namespace

std::vector<Tensor> run_reference(const Graph& graph, std::span<const Tensor> inputs) {
  std::map<const Node*, std::vector<Tensor>> results;
  const auto look_up = [&](const std::vector<Value>& values) {
    std::vector<Tensor> tensors;
    for (Value value : values) tensors.push_back(results.at(value.node)[value.index]);
    return tensors;
  };
  for (const Node* node : graph.live_nodes()) {
    if (const auto* input = node->as<op::Input>()) {
      results[node] = {inputs[input->index]};
    } else if (const auto* leaf = node->as<op::Const>()) {
      results[node] = {graph.constants.load(leaf->constant).get()};
    } else {
      results[node] = compute_node(*node, look_up(node->operands));
    }
  }
  return look_up(graph.outputs);
}

Evaluator reference_evaluator() {
  return [](const Op& op, std::span<const Tensor> operands, std::span<const Tensor> results) {
    Arrays arrays;
    for (const Tensor& result : results) arrays.emplace_back(result.dtype(), result.shape());
    compute_op(op, Arrays(operands.begin(), operands.end()), arrays);
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor computed = arrays[i].tensor();
      std::ranges::copy(computed.bytes(), results[i].bytes().begin());
    }
  };
}

}  // namespace sanderling::test
