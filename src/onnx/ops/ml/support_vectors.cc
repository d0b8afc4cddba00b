// Support vector machines, laid out as LIBSVM does.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/buffer.h"
#include "onnx/ops/ml/scores.h"

namespace sanderling::onnx {
namespace {

using namespace ml;

/// exp(-gamma * distance²). The distances come from products, which cancel, so everything is moved
/// to the vectors' mean. If they are still far from it on gamma's scale, F32 will not do.
Value radial_basis(Value x, Value vectors, float gamma) {
  constexpr double kFarthestInF32 = 32;
  const std::span elements = vectors.constant()->resident.elements<const float>();
  const int64_t count = pin(vectors.dim(0));
  const int64_t features = pin(vectors.dim(1));
  std::vector<float> mean(features);
  for (size_t i = 0; i < elements.size(); ++i) {
    mean[i % features] += elements[i] / static_cast<float>(count);
  }
  std::vector<double> squares(count);
  for (size_t i = 0; i < elements.size(); ++i) {
    squares[i / features] += std::pow(elements[i] - mean[i % features], 2);
  }
  const bool is_near = std::abs(gamma) * std::ranges::max(squares) <= kFarthestInF32;
  const DType type = is_near ? DType::F32 : DType::F64;
  const Value middle = cast(vector_of(x.graph(), mean), type);
  const Value distances = squared_distances(cast(x, type) - middle, cast(vectors, type) - middle);
  return apply(Opcode::Exp, cast(distances, DType::F32) * -gamma);
}

/// [rows, count]: each row against each support vector.
Value kernel_values(Context& node, Value x, int64_t count) {
  enum { kLinear, kPolynomial, kRadialBasis, kSigmoid };
  const Value vectors = matrix_for(x, node, "support_vectors", count);
  const int kernel = node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kernel == kLinear) return dot_products(x, vectors);
  std::vector<float> parameters = node.reals("kernel_params");
  if (parameters.empty()) parameters.resize(3);
  expect(parameters.size() == 3, "kernel_params should be gamma, coef0 and degree");
  if (kernel == kRadialBasis) return radial_basis(x, vectors, parameters[0]);
  const Value inner = dot_products(x, vectors) * parameters[0] + parameters[1];
  return kernel == kSigmoid ? apply(Opcode::Tanh, inner) : apply(Opcode::Pow, inner, parameters[2]);
}

float first_rho(const Attributes& node) {
  const std::vector<float> rho = node.reals("rho");
  expect(!rho.empty(), "it has no rho");
  return rho[0];
}

Value svm_regressor(Context& node) {
  Value x = cast(rows_of(node), DType::F32);
  if (const int64_t count = node.integer("n_supports", 0)) x = kernel_values(node, x, count);
  const Value y = dot_products(x, matrix_for(x, node, "coefficients", 1)) + first_rho(node);
  return node.flag("one_class") ? cast(less(0, y), DType::F32) * 2 - 1 : y;
}

/// Each class meets each other in a duel: (0, 1), (0, 2), ..., (1, 2), ... It also has a slot for
/// each of its rivals, in their order.
struct Duels {
  explicit Duels(int classes) : classes(classes), of_slot(size_t{1} * classes * (classes - 1)) {
    for (int first = 0; first < classes; ++first) {
      for (int second = first + 1; second < classes; ++second) {
        const int duel = static_cast<int>(first_slots.size());
        of_slot[first_slots.emplace_back(first * (classes - 1) + second - 1)] = duel;
        of_slot[second_slots.emplace_back(second * (classes - 1) + first)] = duel;
      }
    }
  }

  int classes;
  std::vector<int32_t> first_slots, second_slots;  // of each duel
  std::vector<int32_t> of_slot;
};

/// [rows, duels]. The first class wins where it is positive.
Value duel_scores(Context& node, Value x, const std::vector<int64_t>& counts, const Duels& duels) {
  Graph& graph = node.graph();
  const Value kernels = kernel_values(node, x, std::reduce(counts.begin(), counts.end()));
  const Value coefficients = matrix_for(kernels, node, "coefficients", duels.classes - 1);
  const Value rho = vector_of(graph, node.reals("rho"));
  if (duels.classes == 2) return dot_products(kernels, coefficients) + rho;
  std::vector<Value> shares;
  int64_t start = 0;
  for (const int64_t count : counts) {
    shares.push_back(
        dot_products(slice(kernels, 1, start, count), slice(coefficients, 1, start, count)));
    start += count;
  }
  const Value slots = concat(std::move(shares), 1);
  return gather(slots, vector_of(graph, duels.first_slots), 1) +
         gather(slots, vector_of(graph, duels.second_slots), 1) + rho;
}

/// [rows, classes]
Value wins_of(Value scores, const Duels& duels) {
  Graph& graph = scores.graph();
  const Value first_wins = less(0, gather(scores, vector_of(graph, duels.of_slot), 1));
  const Value is_first =
      less_equal(positions(graph, duels.classes, 1, 3), positions(graph, duels.classes - 1, 2, 3));
  const Value won = equal(split_axis(first_wins, 1, {duels.classes, duels.classes - 1}), is_first);
  return squeeze(reduce(op::Reduce::Sum, cast(won, DType::F32), {2}), 2);
}

/// The classes' probabilities, from the chance that the first wins each duel: the second method of
/// Wu, Lin and Weng (2004). It stops early, and where LIBSVM does. `form` is scratch.
void couple(std::span<const float> chances, std::span<float> form, std::span<float> p) {
  constexpr int kMostRounds = 100;
  constexpr float kTolerance = 0.005F;
  const size_t k = p.size();
  std::ranges::fill(form, 0);
  for (size_t i = 0, duel = 0; i < k; ++i) {
    for (size_t j = i + 1; j < k; ++j) {
      const float win = chances[duel++];
      form[i * k + i] += (1 - win) * (1 - win);
      form[j * k + j] += win * win;
      form[i * k + j] = form[j * k + i] = -win * (1 - win);
    }
  }
  const auto slope = [&](size_t i) {
    return std::inner_product(p.begin(), p.end(), &form[i * k], 0.0F);
  };
  std::ranges::fill(p, 1 / static_cast<float>(k));
  for (int round = 0; round < kMostRounds; ++round) {
    float loss = 0;
    for (size_t i = 0; i < k; ++i) loss += p[i] * slope(i);
    float worst = 0;
    for (size_t i = 0; i < k; ++i) worst = std::max(worst, std::abs(slope(i) - loss));
    if (worst < kTolerance / static_cast<float>(k)) return;
    for (size_t i = 0; i < k; ++i) {
      const float own = slope(i);
      const float step = (loss - own) / form[i * k + i];
      loss = (loss + step * (step * form[i * k + i] + 2 * own)) / ((1 + step) * (1 + step));
      p[i] += step;
      for (float& each : p) each /= 1 + step;
    }
  }
}

Value probabilities(Context& node, Value scores, int64_t classes) {
  constexpr float kLeastChance = 1e-7F;
  const std::vector<float> slopes = node.reals("prob_a");
  const std::vector<float> offsets = node.reals("prob_b");
  expect(slopes.size() == offsets.size() && decide_equal(scores.dim(1), std::ssize(slopes)),
         "prob_a and prob_b should have a number for each pair of classes");
  const Value odds = scores * vector_of(node.graph(), slopes) + vector_of(node.graph(), offsets);
  const Value chances = clamp(apply(Opcode::Sigmoid, -odds), kLeastChance, 1 - kLeastChance);
  return host("PairwiseCoupling", {chances}, {DType::F32, {scores.dim(0), classes}},
              [classes](std::span<const Tensor> in) {
                const int64_t rows = in[0].shape()[0];
                const int64_t duels = in[0].shape()[1];
                const Tensor form = uninitialized_tensor(DType::F32, {classes, classes});
                Tensor result = uninitialized_tensor(DType::F32, {rows, classes});
                for (int64_t row = 0; row < rows; ++row) {
                  couple(in[0].elements<float>().subspan(row * duels, duels),
                         form.elements<float>(),
                         result.elements<float>().subspan(row * classes, classes));
                }
                return result;
              });
}

/// Without support vectors, each class has a row of coefficients.
void classify_linearly(Context& node, Value x, const Tensor& labels) {
  const Value scores =
      dot_products(x, matrix_for(x, node, "coefficients", labels.size())) + first_rho(node);
  Value best = best_of(scores);
  const bool has_odds = node.reals("prob_a").size() + node.reals("prob_b").size() > 0;
  if (labels.size() == 2 && !has_odds) {
    // ONNX Runtime takes a high score in either column to speak for the second class.
    const Value highest = reduce(op::Reduce::Max, scores, {1});
    const bool is_probability = std::ranges::min(node.reals("coefficients")) >= 0;
    best = select(is_probability ? less_equal(0.5, highest) : less(0, highest), 1, best);
  }
  node.give_all({labels_at(best, labels), transformed(scores, transform_of(node))});
}

void svm_classifier(Context& node) {
  const Value x = cast(rows_of(node), DType::F32);
  const Tensor labels = strings_or_integers(node, "classlabels_strings", "classlabels_ints");
  const std::vector<int64_t> counts = node.integers("vectors_per_class");
  if (std::ranges::count(counts, 0) == std::ssize(counts))
    return classify_linearly(node, x, labels);

  const int64_t classes = labels.size();
  expect(classes > 1 && std::ssize(counts) == classes && std::ranges::min(counts) >= 0 &&
             std::ranges::max(counts) <= INT32_MAX,
         "vectors_per_class should have a count for each of two or more classes");
  expect(std::ssize(node.reals("rho")) == classes * (classes - 1) / 2,
         "rho should have a number for each pair of classes");
  const Duels duels(static_cast<int>(classes));
  const Value scores = duel_scores(node, x, counts, duels);
  const Transform transform = transform_of(node);
  node.give(0, labels_at(best_of(wins_of(scores, duels)), labels));
  if (node.reals("prob_a").size() + node.reals("prob_b").size() > 0) {
    node.give(1, transformed(probabilities(node, scores, classes), transform));
  } else if (classes == 2) {
    node.give(1, both_classes(scores, transform, transform != Transform::None));
  } else {
    node.give(1, transformed(scores, transform));
  }
}

constexpr Operator kRows[] = {
    {"SVMClassifier", 1, svm_classifier, 2, "Its probabilities are computed on the CPU."},
    {"SVMRegressor", 1, svm_regressor, 1, "`post_transform` has no effect, as in ONNX Runtime."},
};

}  // namespace

extern const Family kSupportVectors{"Support vector machines", ml::kDomain, kRows};

}  // namespace sanderling::onnx
