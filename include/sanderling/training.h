#pragma once

#include "sanderling/session.h"
#include "sanderling/training_options.h"

namespace sanderling {

/// Nothing, a path, or bytes, which are copied.
using File = std::variant<std::monostate, std::filesystem::path, std::span<const std::byte>>;

/// What ONNX Runtime's `generate_artifacts` writes. The last two may be left out.
struct Artifacts {
  File checkpoint, train_model, eval_model, optimizer_model;
};

/// Trains a model. Its parameters, gradients and optimizer state stay on the session's device.
/// Calls from several threads take turns, and one that fails changes nothing.
class TrainingSession {
 public:
  TrainingSession();
  /// With a checkpoint, it goes on from there.
  TrainingSession(const File& model, const TrainingOptions& training,
                  const SessionOptions& options = {}, const File& checkpoint = {});
  explicit TrainingSession(const Artifacts& artifacts, const SessionOptions& options = {});
  TrainingSession(TrainingSession&&) noexcept;
  TrainingSession& operator=(TrainingSession&&) noexcept;
  ~TrainingSession();

  /// False for a default-constructed or moved-from session, whose other members throw.
  explicit operator bool() const { return state_ != nullptr; }
  /// What each kind of step takes and gives. The first output is the loss.
  const ModelInfo& train_model() const;
  const ModelInfo& eval_model() const;
  const DeviceInfo& device() const;

  /// Computes the loss, and adds its gradients to those since the last reset.
  std::vector<Tensor> train_step(const std::map<std::string, Tensor>& inputs,
                                 const RunOptions& options = {});
  /// Without Dropout, and with BatchNorm's running statistics.
  std::vector<Tensor> eval_step(const std::map<std::string, Tensor>& inputs,
                                const RunOptions& options = {});
  void optimizer_step();
  /// The next train step starts the sums afresh.
  void reset_gradients();
  double learning_rate() const;
  void set_learning_rate(double rate);

  /// The parameters that are not trainable are BatchNorm's statistics and a checkpoint's frozen
  /// ones.
  std::vector<ValueInfo> parameter_infos(bool trainable_only = true) const;
  /// Those, one after another, as a float32 vector on the CPU.
  Tensor parameters(bool trainable_only = true) const;
  void load_parameters(const Tensor& parameters, bool trainable_only = true);

  /// In ONNX Runtime's format, with all that it takes to go on as if without a stop.
  std::vector<std::byte> checkpoint() const;
  /// Ordinary ONNX. By default it has the outputs of `eval_model` that follow the loss. With
  /// `lora` it is the model as it was, with overridable initializers that take an adapter.
  std::vector<std::byte> export_model(const std::vector<std::string>& outputs = {}) const;
  /// With `lora`, the contents of an `.onnx_adapter` file for that model.
  std::vector<std::byte> export_adapter() const;
  /// These three replace the file whole, or leave it as it was.
  void save_checkpoint(const std::filesystem::path& path) const;
  void save_model(const std::filesystem::path& path,
                  const std::vector<std::string>& outputs = {}) const;
  void save_adapter(const std::filesystem::path& path) const;

  /// Those of a train step.
  std::vector<StepInfo> steps() const;
  Statistics statistics() const;

 private:
  struct State;
  State& state() const;
  std::unique_ptr<State> state_;
};

}  // namespace sanderling
