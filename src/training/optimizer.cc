#include "training/optimizer.h"

#include <cmath>

#include "graph/build.h"
#include "onnx/attributes.h"
#include "training/formula.h"

namespace sanderling::training {
namespace {

/// The elements of `update_factors`.
enum Factor { kRate, kDecay, kSpreadScale };

void check_range(const char* name, double value, double end) {
  if (value >= 0 && value < end) return;
  fail(ErrorCode::InvalidArgument, "{} should be {}, not {}", name,
       end == 1 ? "from 0 to under 1" : "finite and not negative", value);
}

UpdateRule checked(const UpdateRule& rule) {
  check_learning_rate(rule.learning_rate);
  check_range("the weight decay", rule.weight_decay, INFINITY);
  check_range("the largest gradient norm", rule.max_gradient_norm, INFINITY);
  check_range("beta1", rule.beta1, 1);
  check_range("beta2", rule.beta2, 1);
  check_range("epsilon", rule.epsilon, INFINITY);
  check_range("the momentum", rule.momentum, 1);
  return rule;
}

/// What brings the gradients' norm down to the largest that is allowed.
Value clipping(const std::vector<Value>& gradients, double largest) {
  Value squares = real(gradients[0].graph(), DType::F32, 0);
  for (const Value gradient : gradients) {
    const Value flat = reshape(gradient, {gradient.size()});
    squares = squares + reshape(reduce(op::Reduce::Sum, flat * flat, {0}), {});
  }
  return minimum(largest / (apply(Opcode::Sqrt, squares) + 1e-6), 1);
}

std::vector<Value> update(const UpdateRule& rule, Value factors, Value weight, Value gradient,
                          std::span<const Value> moments) {
  const auto factor = [&](Factor which) { return reshape(slice(factors, 0, which, 1), {}); };
  const bool decays = rule.weight_decay > 0;
  if (rule.kind == Optimizer::Kind::Sgd) {
    if (decays) gradient = gradient + weight * rule.weight_decay;
    if (moments.empty()) return {weight - gradient * factor(kRate)};
    const Value velocity = moments[0] * rule.momentum + gradient;
    return {weight - velocity * factor(kRate), velocity};
  }
  const Value mean = moments[0] * rule.beta1 + gradient * (1 - rule.beta1);
  const Value squares = moments[1] * rule.beta2 + gradient * gradient * (1 - rule.beta2);
  Value spread = apply(Opcode::Sqrt, squares);
  if (!rule.corrects_rate) spread = spread * factor(kSpreadScale);
  if (decays && !rule.corrects_rate) weight = weight * factor(kDecay);
  weight = weight - mean * factor(kRate) / (spread + rule.epsilon);
  if (decays && rule.corrects_rate) weight = weight * factor(kDecay);
  return {weight, mean, squares};
}

}  // namespace

void check_learning_rate(double rate) { check_range("the learning rate", rate, 1e38); }

UpdateRule rule_of(const Optimizer& optimizer) { return checked({optimizer}); }

UpdateRule rule_in(const onnx::GraphDef& graph) {
  UpdateRule rule;
  int updates = 0;
  for (const onnx::NodeDef& node : graph.nodes) {
    onnx::Site site;
    for (const onnx::Attribute& each : node.attributes)
      site.attributes.push_back({each.name, &each});
    const onnx::Attributes settings(site);
    if (node.op_type == "InplaceClipGradNorm") {
      rule.max_gradient_norm = settings.real("max_norm", 1);
      continue;
    }
    if (++updates > 1 || (node.op_type != "AdamWOptimizer" && node.op_type != "SGDOptimizerV2")) {
      fail(ErrorCode::Unsupported,
           "the optimizer model has node '{}' ({}); it may have one AdamWOptimizer or "
           "SGDOptimizerV2, and InplaceClipGradNorm",
           node.name, node.op_type);
    }
    if (node.op_type == "SGDOptimizerV2") rule.kind = Optimizer::Kind::Sgd;
    rule.beta1 = settings.real("alpha", 0.9F);
    rule.beta2 = settings.real("beta", 0.999F);
    rule.epsilon = settings.real("epsilon", 1e-8F);
    rule.weight_decay =
        rule.kind == Optimizer::Kind::Sgd ? 0 : settings.real("weight_decay", 1e-2F);
    rule.corrects_bias = settings.flag("correct_bias", true);
    rule.corrects_rate = settings.flag("adam_mode");
  }
  if (updates == 0) fail(ErrorCode::InvalidModel, "the optimizer model has no optimizer");
  return checked(rule);
}

std::unique_ptr<FrontEnd> update_model(const UpdateRule& rule, size_t parameters) {
  const size_t each = 2 + rule.moments();
  const auto update_all = [=](std::span<const Value> inputs) {
    std::vector<Value> gradients(parameters);
    for (size_t i = 0; i < parameters; ++i) gradients[i] = inputs[i * each + 1];
    const Value scale =
        rule.max_gradient_norm > 0 ? clipping(gradients, rule.max_gradient_norm) : Value();
    std::vector<Value> results;
    for (size_t i = 0; i < parameters; ++i) {
      const std::vector<Value> updated =
          update(rule, inputs.back(), inputs[i * each], scale ? gradients[i] * scale : gradients[i],
                 inputs.subspan(i * each + 2, rule.moments()));
      results.insert(results.end(), updated.begin(), updated.end());
    }
    return results;
  };
  const Origin origin{"optimizer", rule.kind == Optimizer::Kind::Sgd ? "SGD" : "AdamW"};
  return std::make_unique<Formula>(origin, parameters * each + 1, parameters * (each - 1),
                                   update_all);
}

Tensor update_factors(const UpdateRule& rule, double rate, int64_t step) {
  const bool corrects = rule.kind == Optimizer::Kind::AdamW && rule.corrects_bias;
  const auto bias = [&](double beta) {
    return corrects ? 1 - std::pow(beta, static_cast<double>(step)) : 1;
  };
  const double root = std::sqrt(bias(rule.beta2));
  return Tensor::copy_of(
      std::vector{static_cast<float>(rate / bias(rule.beta1) * (rule.corrects_rate ? root : 1)),
                  static_cast<float>(1 - rate * rule.weight_decay), static_cast<float>(1 / root)},
      {3});
}

}  // namespace sanderling::training
