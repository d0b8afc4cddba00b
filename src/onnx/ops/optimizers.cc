// The inputs of each are a rate, the number of updates so far, and then lists of equal length: the
// parameters, their gradients, and each kind of state. It gives those lists but the gradients.
#include "onnx/ops/common.h"

namespace sanderling::onnx {
namespace {

struct Update {
  Value rate, count;  // in the parameter's type
  Value x, gradient;  // which includes that of the L2 penalty
  std::vector<Value> state;
};

template <int states, std::vector<Value> (*rule)(Context&, const Update&)>
void optimize(Context& node) {
  const int count = (node.input_count() - 2) / (2 + states);
  require(node.input_count() == 2 + count * (2 + states), "each parameter needs {} inputs",
          2 + states);
  for (int i = 0; i < count; ++i) {
    const Value x = node[2 + i];
    Update update{cast(node.scalar(0), x.dtype()), cast(node.scalar(1), x.dtype()), x,
                  x * node.real("norm_coefficient", 0) + node[2 + count + i]};
    for (int s = 0; s < states; ++s) update.state.push_back(node[2 + (2 + s) * count + i]);
    const std::vector<Value> results = rule(node, update);
    for (int r = 0; r <= states; ++r) node.give(r * count + i, results[r]);
  }
}

std::vector<Value> adagrad(Context& node, const Update& in) {
  const Value rate = in.rate / (in.count * node.real("decay_factor", 0) + 1);
  const Value squares = in.state[0] + in.gradient * in.gradient;
  const Value spread = apply(Opcode::Sqrt, squares) + node.real("epsilon", 1e-6F);
  return {in.x - rate * in.gradient / spread, squares};
}

std::vector<Value> adam(Context& node, const Update& in) {
  const float alpha = node.real("alpha", 0.9F);
  const float beta = node.real("beta", 0.999F);
  const Value mean = in.state[0] * alpha + in.gradient * (1 - alpha);
  const Value squares = in.state[1] * beta + in.gradient * in.gradient * (1 - beta);
  const Value correction = apply(Opcode::Sqrt, 1 - apply(Opcode::Pow, beta, in.count)) /
                           (1 - apply(Opcode::Pow, alpha, in.count));
  const Value rate = in.rate * select(less(0, in.count), correction, 1);
  const Value spread = apply(Opcode::Sqrt, squares) + node.real("epsilon", 1e-6F);
  const Value x = in.x - rate * (mean / spread);
  return {x * (1 - node.real("norm_coefficient_post", 0)), mean, squares};
}

std::vector<Value> momentum(Context& node, const Update& in) {
  const float alpha = node.real("alpha");
  const Value weighted = select(less(0, in.count), in.gradient * node.real("beta"), in.gradient);
  const Value velocity = in.state[0] * alpha + weighted;
  const bool nesterov = node.choice("mode", {"standard", "nesterov"}) == 1;
  return {in.x - in.rate * (nesterov ? in.gradient + velocity * alpha : velocity), velocity};
}

constexpr Operator kRows[] = {
    {"Adagrad", {5, kMany}, optimize<1, adagrad>, kMany},
    {"Adam", {6, kMany}, optimize<2, adam>, kMany},
    {"Momentum", {5, kMany}, optimize<1, momentum>, kMany},
};

}  // namespace

extern const Family kOptimizers{"Optimizers", "ai.onnx.preview.training", kRows};

}  // namespace sanderling::onnx
