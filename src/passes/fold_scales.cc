#include <algorithm>
#include <cmath>

#include "passes/passes.h"
#include "passes/projection.h"

namespace sanderling {
namespace {

/// A larger one, an infinity above all, does not give the same when it scales each term of a sum.
constexpr float kLargestFactor = 1e12F;

/// Adds what it scales weights by to `factors`.
Value fold(Value value, Opcode opcode, const Uses& uses, std::vector<const Constant*>& factors) {
  // Scaled weights, or a sum of biases, could leave a narrow float's range.
  if (bits_of(value.dtype()) < 32) return {};
  const std::vector<Value> arguments = match(value, opcode);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (uses.of(arguments[i]) > 1 || arguments[i].shape() != value.shape()) continue;
    const Projection projection = match_projection(arguments[i], uses);
    if (!projection.product) continue;
    const Value vector = as_channel_vector(arguments[1 - i], value.dim(-1));
    if (!vector) continue;
    if (opcode == Opcode::Add) {
      return projection.bias ? projection.product->result() + (projection.bias + vector) : Value();
    }
    // One number is not worth a second copy of a matrix, which an embedding may share.
    const std::optional<double> number = uniform_value(vector);
    if (number && !(projection.product->as<op::Conv>() && is_moderate(*number))) continue;
    if (projection.product->as<op::BlockMatMul>()) continue;
    const Value weights = projection.product->operands[1] * vector;
    const Constant* factor = cast(without_broadcast(vector), DType::F32).constant();
    if (!weights.constant() || !factor) continue;
    factors.push_back(factor);
    absorb_origins(*projection.product);
    const Value product =
        rebuild(*projection.product, {projection.product->operands[0], weights})[0];
    return projection.bias ? product + projection.bias * vector : product;
  }
  return {};
}

bool is_pointwise(const op::Window& window, Value x) {
  for (int axis = 0; axis < std::ssize(window.size); ++axis) {
    if (window.size[axis] != 1 || window.stride[axis] != 1 || window.pad[axis] != 0 ||
        window.output[axis] != x.dim(axis + 1)) {
      return false;
    }
  }
  return true;
}

/// A Conv of x * scale + shift, for two plain numbers.
Value fold_from_input(const Node& node, const Uses& uses) {
  const auto* conv = node.as<op::Conv>();
  if (!conv || node.results[0].dtype != DType::F32 || !node.operands[1].constant()) return {};
  const auto [scaled, shift] = match_number(node.operands[0], Opcode::Add);
  const auto [x, scale] = match_number(scaled, Opcode::Mul);
  if (!x || x.shape() != node.operands[0].shape() || !is_moderate(scale)) return {};
  if (!(std::abs(shift) < kLargestFactor)) return {};
  if (uses.of(node.operands[0]) > 1 || uses.of(scaled) > 1) return {};
  const Value weights = node.operands[1];
  const Value scaled_weights = weights * scale;
  if (!scaled_weights.constant()) return {};

  absorb_origins(*node.operands[0].node);
  absorb_origins(*scaled.node);
  // Padding is not shifted, so only a window that stays inside can take the shift as a bias.
  // A large shift would also cancel against that bias.
  if (!is_pointwise(conv->window, x) || std::abs(shift) > 4 * std::abs(scale)) {
    return rebuild(node, {x + shift / scale, scaled_weights})[0];
  }
  const Value sums = reshape(reduce(op::Reduce::Sum, weights, {-2}), {weights.dim(-1)});
  return rebuild(node, {x, scaled_weights})[0] + sums * shift;
}

/// Reads the vectors as one, since each read of the file starts the compile again.
bool are_all_small(Constants& constants, const std::vector<const Constant*>& vectors) {
  if (vectors.empty()) return true;
  int64_t count = 0;
  for (const Constant* vector : vectors) count += vector->size();
  const TensorType type = {DType::F32, {count}};
  const Tensor all = constants.read(constants.derive(op::Concat{0}, vectors, {&type, 1})[0]);
  return std::ranges::all_of(all.elements<float>(),
                             [](float factor) { return std::abs(factor) < kLargestFactor; });
}

}  // namespace

void fold_scales(Graph& graph) {
  const std::vector<Value> unfolded = graph.outputs;
  std::vector<const Constant*> factors;
  rewrite(graph, [&](const Node& node, const Uses& uses) {
    if (const Value conv = fold_from_input(node, uses)) return std::vector{conv};
    const Value scaled = fold(node.result(), Opcode::Mul, uses, factors);
    return one_or_none(scaled ? scaled : fold(node.result(), Opcode::Add, uses, factors));
  });
  if (!are_all_small(graph.constants, factors)) graph.outputs = unfolded;
}

}  // namespace sanderling
