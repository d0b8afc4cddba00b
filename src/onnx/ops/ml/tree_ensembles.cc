// The operators read and check their trees once, as the model is loaded.
#include <algorithm>

#include "onnx/assembler.h"
#include "onnx/ops/ml/forest.h"
#include "onnx/ops/ml/scores.h"

namespace sanderling::onnx {
namespace {

using namespace ml;

/// Numbered as in TreeEnsemble.
enum class Aggregate { Average, Sum, Min, Max };

/// A node's trees, for all its traces. Those go one at a time.
class Ensemble {
 public:
  Ensemble(Trees trees, Aggregate aggregate) : trees_(std::move(trees)), aggregate_(aggregate) {}

  /// [rows, targets] for input 0: F64 if that is, and else F32.
  Value scores(const Context& node) {
    const Value x = rows_of(node);
    const Value folded = x.dtype() == DType::F64 ? walk(x, doubles_) : walk(x, floats_);
    return aggregate_ == Aggregate::Average ? folded / std::ssize(trees_.roots) : folded;
  }

 private:
  template <class T>
  Value walk(Value x, std::shared_ptr<const Forest<T>>& forest) {
    const Fold fold = aggregate_ == Aggregate::Min   ? Fold::Min
                      : aggregate_ == Aggregate::Max ? Fold::Max
                                                     : Fold::Sum;
    if (!forest) forest = std::make_shared<Forest<T>>(trees_, fold);
    if (!forest->features.empty()) {
      const int64_t last = forest->features.back();
      require(decide_less(last, x.dim(1)), "the trees read feature {}, which a row lacks", last);
    }
    return host("Trees", {cast(x, dtype_of<T>())}, {dtype_of<T>(), {x.dim(0), trees_.targets}},
                [forest](std::span<const Tensor> in) { return forest->scores(in[0]); });
  }

  Trees trees_;
  Aggregate aggregate_;
  std::shared_ptr<const Forest<float>> floats_;
  std::shared_ptr<const Forest<double>> doubles_;
};

/// Has `finish(node, scores)` give the outputs.
template <class Finish>
void expand(Expansion& node, Trees trees, Aggregate aggregate, Finish finish) {
  const auto ensemble = std::make_shared<Ensemble>(std::move(trees), aggregate);
  node.outputs = node.compute(node.inputs, node.output_count, [=](Context& context) {
    finish(context, ensemble->scores(context));
  });
}

Value plus_base(Value scores, const std::vector<double>& base) {
  if (base.empty()) return scores;
  const Value added = vector_of(scores.graph(), base);
  return scores + cast(added, scores.dtype());
}

void tree_ensemble(Expansion& node) {
  const int64_t aggregate = node.integer("aggregate_function", 1);
  const int64_t transform = node.integer("post_transform", 0);
  expect(aggregate >= 0 && aggregate <= static_cast<int>(Aggregate::Max),
         "there is no aggregate_function {}", aggregate);
  expect(transform >= 0 && transform <= static_cast<int>(Transform::Probit),
         "there is no post_transform {}", transform);
  expand(node, read_trees(node), static_cast<Aggregate>(aggregate), [=](Context& it, Value scores) {
    require(is_float(it[0].dtype()), "the input should be floats");
    it.give(0, cast(transformed(scores, static_cast<Transform>(transform)), it[0].dtype()));
  });
}

void regressor(Expansion& node) {
  constexpr Aggregate kNamed[] = {Aggregate::Sum, Aggregate::Average, Aggregate::Min,
                                  Aggregate::Max};
  const Aggregate aggregate =
      kNamed[node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const int64_t targets = node.integer("n_targets");
  const std::vector<double> base = reals_or_tensor(node, "base_values");
  expect(base.empty() || std::ssize(base) == targets, "it has {} base values for {} targets",
         base.size(), targets);
  expand(node, read_numbered_trees(node, "target", targets), aggregate,
         [base, transform = transform_of(node)](Context& it, Value scores) {
           it.give(0, transformed(cast(plus_base(scores, base), DType::F32), transform));
         });
}

struct Classifier {
  Tensor labels;
  Transform transform;
  std::vector<double> base;
  /// Whether no vote is negative.
  bool has_probabilities = true;
  /// Set if there are two classes, and the trees vote only for this one. Whichever it is, its score
  /// is the second's.
  std::optional<int> only_column;

  void operator()(Context& node, Value sums) const {
    const Value scores = plus_base(sums, base);
    const Value narrow = cast(scores, DType::F32);
    if (!only_column) {
      node.give_all(
          {labels_at(best_of(candidates(scores)), labels), transformed(narrow, transform)});
      return;
    }
    const Value score = slice(scores, 1, *only_column, 1);
    node.give(0, labels_at(less(has_probabilities ? 0.5 : 0.0, score), labels));
    node.give(1, decide_equal(scores.dim(1), 1) ? both_classes(narrow, transform, has_probabilities)
                                                : transformed(narrow, transform));
  }

  /// A class that has neither a vote nor a base value cannot win, though its score is 0.
  Value candidates(Value scores) const {
    if (!base.empty() || has_probabilities) return scores;
    const Value bits = bitcast(scores, scores.dtype() == DType::F32 ? DType::I32 : DType::I64);
    return select(equal(bits, lowest_of(bits.dtype())), -kInfinity, scores);
  }
};

void classifier(Expansion& node) {
  Classifier finish{strings_or_integers(node, "classlabels_strings", "classlabels_int64s"),
                    transform_of(node), reals_or_tensor(node, "base_values")};
  const int64_t classes = finish.labels.size();
  Trees trees = read_numbered_trees(node, "class", classes);
  finish.has_probabilities =
      std::ranges::none_of(trees.votes, [](const auto& vote) { return vote.weight < 0; });
  const auto for_first = std::ranges::count(trees.votes, 0U, &Trees::Vote::target);
  if (classes == 2 && (for_first == 0 || for_first == std::ssize(trees.votes))) {
    finish.only_column = for_first == 0 ? 1 : 0;
  }
  expect(std::ssize(finish.base) <= classes, "it has {} base values for {} classes",
         finish.base.size(), classes);
  if (finish.only_column == 0 && finish.base.size() < 2) trees.targets = 1;
  if (!finish.base.empty()) finish.base.resize(trees.targets);
  expand(node, std::move(trees), Aggregate::Sum, std::move(finish));
}

constexpr Operator kRows[] = {
    {"TreeEnsemble", 1, tree_ensemble, 1, "On the CPU."},
    {"TreeEnsembleClassifier", 1, classifier, 2, "On the CPU."},
    {"TreeEnsembleRegressor", 1, regressor, 1, "On the CPU."},
};

}  // namespace

extern const Family kTreeEnsembles{"Trees", ml::kDomain, kRows};

}  // namespace sanderling::onnx
