// Operators that prepare numeric features.
#include <cmath>

#include "onnx/ops/ml/common.h"

namespace sanderling::onnx {
namespace {

using namespace ml;

Value array_feature_extractor(Context& node) {
  const Value x = node[0].rank() == 1 ? unsqueeze(node[0], 0) : node[0];
  return gather(x, reshape(node[1], {node[1].size()}), -1);
}

Value binarizer(Context& node) {
  return cast(less(node.real("threshold", 0), to_float(numbers_of(node))), node[0].dtype());
}

Value feature_vectorizer(Context& node) {
  const std::vector<int64_t> widths = node.integers("inputdimensions");
  expect(std::ssize(widths) == node.input_count(), "inputdimensions has {} widths for {} inputs",
         widths.size(), node.input_count());
  std::vector<Value> parts;
  for (int i = 0; i < node.input_count(); ++i) {
    expect(widths[i] >= 0 && widths[i] <= INT32_MAX, "an input cannot be {} wide", widths[i]);
    const Value rows = node[i].rank() == 1 ? unsqueeze(node[i], 0) : merge_axes(node[i], 1);
    parts.push_back(
        pad(cast(rows, DType::F32), op::Pad::Fill, {0, 0}, {0, Dim(widths[i]) - rows.dim(1)}));
  }
  return concat(std::move(parts), 1);
}

Value imputer(Context& node) {
  const Value x = numbers_of(node);
  const std::vector<float> reals = node.reals("imputed_value_floats");
  const std::vector<int64_t> integers = node.integers("imputed_value_int64s");
  const bool is_real = is_float(x.dtype());
  expect(is_real ? !reals.empty() : !integers.empty(), "it has no values to impute of this type");
  Value imputed = is_real ? vector_of(node.graph(), reals) : vector_of(node.graph(), integers);
  // As in ONNX Runtime, the first serves all features unless each has its own.
  if (!decide_equal(imputed.dim(0), x.dim(-1))) imputed = pick(imputed, 0, 0);
  const float replaced = node.real("replaced_value_float", 0);
  const Value is_missing = !is_real ? equal(x, node.integer("replaced_value_int64", 0))
                           : std::isnan(replaced) ? apply(Opcode::IsNan, x)
                                                  : equal(x, replaced);
  return select(is_missing, cast(imputed, x.dtype()), x);
}

Value normalizer(Context& node) {
  enum { kMax, kL1, kL2 };
  const Value x = cast(rows_of(node), DType::F32);
  const int norm = node.choice("norm", {"MAX", "L1", "L2"});
  const Value size =
      norm == kMax  ? reduce(op::Reduce::Max, select(apply(Opcode::IsNan, x), -kInfinity, x), {1})
      : norm == kL1 ? reduce(op::Reduce::Sum, apply(Opcode::Abs, x), {1})
                    : apply(Opcode::Sqrt, reduce(op::Reduce::Sum, x * x, {1}));
  return reshape(select(equal(size, 0), x, x / size), node[0].shape());
}

Value scaler(Context& node) {
  const Value x = cast(numbers_of(node), node[0].dtype() == DType::F64 ? DType::F64 : DType::F32);
  const auto for_each_feature = [&](const char* name, float otherwise) {
    std::vector<float> numbers = node.reals(name);
    if (numbers.empty()) numbers = {otherwise};
    require(numbers.size() == 1 || decide_equal(x.dim(-1), std::ssize(numbers)),
            "each row should have {} features, as {} has", numbers.size(), name);
    return cast(vector_of(node.graph(), numbers), x.dtype());
  };
  return cast((x - for_each_feature("offset", 0)) * for_each_feature("scale", 1), DType::F32);
}

constexpr Operator kRows[] = {
    {"ArrayFeatureExtractor", 2, array_feature_extractor},
    {"Binarizer", 1, binarizer},
    {"FeatureVectorizer", {1, kMany}, feature_vectorizer},
    {"Imputer", 1, imputer},
    {"Normalizer", 1, normalizer},
    {"Scaler", 1, scaler},
};

}  // namespace

extern const Family kFeatures{"Features", ml::kDomain, kRows};

}  // namespace sanderling::onnx
