// What is trained, and how: the same for an ordinary model and for ONNX Runtime's artifacts.
#pragma once

#include <set>

#include "training/checkpoint.h"
#include "training/editing.h"
#include "training/optimizer.h"
#include "training/provenance.h"

namespace sanderling::training {

struct Course {
  /// Each one's first output is the loss. They read the parameters by name, and do not define them.
  ModelDef train;
  std::optional<ModelDef> eval;
  /// What is exported, also without its parameters. For an adapter's it has empty defaults.
  std::optional<ModelDef> inference;
  /// The names of the BatchNormalization nodes' first outputs, for those that learn statistics.
  std::set<std::string> learning_norms;
  std::optional<UpdateRule> optimizer;
  Progress progress;
  /// The type in which the models have each parameter.
  std::vector<DType> declared_types;
  /// Set if the parameters are an adapter's: each layer's A, and then its B. The exported model
  /// does not scale their product, so B is exported times this.
  std::optional<double> lora_scale;
};

/// `saved` is what a checkpoint held.
Task<Course> course_for_model(ModelDef model, Provenance provenance, TrainingOptions options,
                              std::optional<Progress> saved, Constants& constants);

Course course_for_artifacts(ModelDef train, std::optional<ModelDef> eval,
                            const std::optional<ModelDef>& optimizer, Progress saved);

/// A copy on the host, in another float type.
Tensor converted(const Tensor& floats, DType type);
/// A parameter that a checkpoint holds, for a model that declares it so. Floats become F32.
Tensor fitted(const Parameter& saved, DType type, const std::vector<int64_t>& shape);

}  // namespace sanderling::training
