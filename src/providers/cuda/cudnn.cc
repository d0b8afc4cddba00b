// Convolution and attention, as the patterns of operations that cuDNN has engines for.
#include "providers/cuda/cudnn_graph.h"

namespace sanderling::cuda {
namespace {

using Node = CudnnGraph::Node;
using enum CudnnGraph::Pointwise;

Routines convolution(CudnnGraph graph, const Convolution& work, size_t most) {
  const Node x = graph.tensor(work.x), w = graph.tensor(work.w), y = graph.tensor(work.y);
  const Ending& ending = work.ending;
  int left = ending.residual.has_value() + ending.bias.has_value() + ending.relu;
  const auto next = [&] { return left-- == 0 ? y : graph.passing(y); };

  Node value = graph.convolve(work, x, w, next());
  for (const std::optional<Array>& term : {ending.residual, ending.bias}) {
    if (!term) continue;
    const Node added = graph.tensor(*term);
    value = graph.apply(Add, value, &added, next());
  }
  if (ending.relu) graph.apply(Relu, value, nullptr, next());
  return graph.routines(most, false);
}

Routines attention(CudnnGraph graph, const Attending& work, DType type) {
  const Node q = graph.tensor(work.q), k = graph.tensor(work.k), v = graph.tensor(work.v);
  const Node y = graph.tensor(work.y), scale = graph.number(work.scale, q);
  std::vector<int64_t> shape = work.q.shape;
  shape.back() = work.k.shape.back();
  Node scores = graph.multiply(q, k, graph.passing(shape));
  scores = graph.apply(Mul, scores, &scale, graph.passing(scores));
  if (work.bias) {
    const Node bias = graph.tensor(*work.bias);
    scores = graph.apply(Add, scores, &bias, graph.passing(scores));
  }
  shape.back() = 1;
  const Node peaks = graph.fold(CudnnGraph::Fold::Max, scores, graph.passing(shape));
  const Node lowered = graph.apply(Sub, scores, &peaks, graph.passing(scores));
  const Node weights = graph.apply(Exp, lowered, nullptr, graph.passing(scores));
  const Node totals = graph.fold(CudnnGraph::Fold::Sum, weights, graph.passing(shape));
  const Node logs = graph.apply(Log, totals, nullptr, graph.passing(shape));
  // The engines know a softmax only if it also yields what its gradient needs.
  graph.apply(Add, peaks, &logs, graph.passing(shape));
  graph.multiply(graph.apply(Div, weights, &totals, graph.passing(scores, type)), v, y);
  return graph.routines(1, true);
}

}  // namespace

Routines cudnn_routines(Handle library, const Problem& problem, size_t most) {
  const auto* work = std::get_if<Convolution>(&problem.work);
  return work ? convolution({library, problem}, *work, most)
              : attention({library, problem}, std::get<Attending>(problem.work), problem.type);
}

}  // namespace sanderling::cuda
