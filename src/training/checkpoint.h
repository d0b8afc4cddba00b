// Checkpoints, in the format of checkpoint.fbs.
#pragma once

#include <map>
#include <optional>

#include "base/source.h"
#include "sanderling/tensor.h"

namespace sanderling::training {

struct Parameter {
  std::string name;
  bool trainable = false;
  Tensor value;
  /// Null before the first train step.
  Tensor gradient;
  /// The optimizer's. None before its first step.
  std::vector<Tensor> moments;
};

/// All that training changes.
struct Progress {
  std::vector<Parameter> parameters;
  /// Whether the parameters have only their names as yet.
  bool nominal = false;
  /// Whether the next train step adds to the gradients, rather than replace them.
  bool accumulates = false;
  int64_t optimizer_steps = 0;
  std::optional<float> learning_rate;
  std::optional<uint64_t> draws;
  /// What someone noted in the checkpoint through ONNX Runtime. It is only passed on.
  std::vector<std::pair<std::string, std::variant<int64_t, float, std::string>>> properties;
};

/// Throws InvalidModel if it is damaged. The tensors are copies.
Progress parse_checkpoint(std::span<const std::byte> bytes);
/// The tensors must be on the host.
Bytes write_checkpoint(const Progress& progress);

}  // namespace sanderling::training
