#include "onnx/ops/ml/scores.h"

namespace sanderling::onnx {
namespace {

using namespace ml;

Value linear_scores(Context& node, int64_t columns) {
  const Value x = cast(rows_of(node), DType::F32);
  const Value products = dot_products(x, matrix_for(x, node, "coefficients", columns));
  const std::vector<float> intercepts = node.reals("intercepts");
  if (intercepts.empty()) return products;
  expect(std::ssize(intercepts) == columns, "it has {} intercepts for {} targets",
         intercepts.size(), columns);
  return products + vector_of(node.graph(), intercepts);
}

Value linear_regressor(Context& node) {
  return transformed(linear_scores(node, node.integer("targets", 1)), transform_of(node));
}

void linear_classifier(Context& node) {
  const Tensor labels = strings_or_integers(node, "classlabels_strings", "classlabels_ints");
  const int64_t intercepts = std::ssize(node.reals("intercepts"));
  const int64_t columns = intercepts > 0 ? intercepts : labels.size();
  const Value scores = linear_scores(node, columns);
  const Transform transform = transform_of(node);
  const int64_t classes = std::max<int64_t>(columns, 2);
  expect(labels.size() == classes, "it has {} labels for {} classes", labels.size(), classes);
  if (columns == 1) {
    node.give_all({labels_at(less(0, scores), labels), both_classes(scores, transform, true)});
  } else {
    node.give_all({labels_at(best_of(scores), labels), transformed(scores, transform)});
  }
}

constexpr Operator kRows[] = {
    {"LinearClassifier", 1, linear_classifier, 2},
    {"LinearRegressor", 1, linear_regressor},
};

}  // namespace

extern const Family kLinearModels{"Linear models", ml::kDomain, kRows};

}  // namespace sanderling::onnx
