#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sanderling {

/// Both kinds update as PyTorch's do.
struct Optimizer {
  enum class Kind { AdamW, Sgd };
  Kind kind = Kind::AdamW;
  double learning_rate = 1e-3;
  double weight_decay = 0;
  /// If positive, the gradients are scaled down until the L2 norm of them all is no larger.
  double max_gradient_norm = 0;
  /// For AdamW.
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  /// For SGD.
  double momentum = 0;
};

/// Low-rank adaptation: each target layer `x * W` becomes `x * W + x * A * B * alpha / rank`, and
/// only A and B are trained.
struct Lora {
  int rank = 8;
  /// By default the rank.
  std::optional<double> alpha;
  /// Linear layers, named as for TrainingOptions::trainable or by the end of their module's name,
  /// such as "q_proj". By default all but the output layers. An empty list is an error.
  std::optional<std::vector<std::string>> targets;
};

/// How to train an ordinary ONNX model.
struct TrainingOptions {
  /// Stands for the weights that the checkpoint trains, or without one, for all. Beside other names
  /// it stands for nothing.
  static constexpr const char* kDefaultWeights = "<default>";

  /// "cross_entropy", "mse", "bce_with_logits", "l1", or the name of one of the model's outputs.
  std::string loss;
  /// What to train: the names of weights, modules or nodes, or patterns with * and ?. An empty list
  /// is an error.
  std::vector<std::string> trainable = {kDefaultWeights};
  Optimizer optimizer;
  /// The output that the loss judges. If empty, the first.
  std::string prediction;
  /// The input that it is compared with, which is added if the model lacks it. If empty, "labels"
  /// for cross-entropy and "target" for the others.
  std::string target;
  /// For cross-entropy. By default 1 if the prediction has four axes or more, else the last.
  std::optional<int> class_axis;
  /// Fixes what Dropout draws, and what an adapter starts from.
  uint64_t seed = 0;
  /// Trains an adapter in place of the model's weights.
  std::optional<Lora> lora;
};

}  // namespace sanderling
