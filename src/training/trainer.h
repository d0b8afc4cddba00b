// A training session whose calls can wait. The public TrainingSession blocks on it, and a browser
// awaits it.
#pragma once

#include "session/core.h"
#include "training/course.h"

namespace sanderling::training {

struct NamedFile {
  /// Null for one that was not given.
  std::shared_ptr<const Source> source;
  /// For messages. Empty for bytes.
  std::string name;
  FileOpener open_external;
};

struct Files {
  NamedFile model, checkpoint, eval_model, optimizer_model;
};

/// Its model, `run` and `steps` are those of a train step.
class Trainer final : public SessionCore {
 public:
  using SessionCore::SessionCore;

  /// Without options the files are ONNX Runtime's artifacts.
  Task<> load(Files files, std::optional<TrainingOptions> options);
  Task<> prepare() override;

  Task<std::vector<AnyValue>> run(const Feeds& inputs, const RunOptions& options,
                                  const Checkpoint* checkpoint, const Landing* landing) override;
  Task<std::vector<AnyValue>> evaluate(const Feeds& inputs, const RunOptions& options,
                                       const Checkpoint* checkpoint);
  Task<> optimize();
  void reset_gradients() { progress().accumulates = false; }

  bool can_evaluate() const { return eval_ != nullptr; }
  const ModelInfo& eval_model() const;
  double learning_rate() const;
  void set_learning_rate(double rate);

  /// The float ones.
  std::vector<ValueInfo> parameter_infos(bool trainable_only) const;
  Task<Tensor> parameters(bool trainable_only);
  void load_parameters(std::span<const std::byte> floats, bool trainable_only);
  Task<Bytes> save_checkpoint();
  Task<std::string> export_model(std::vector<std::string> outputs);
  Task<std::vector<std::byte>> export_adapter();

 private:
  bool trains() const override { return true; }
  Progress& progress() { return course_.progress; }
  Constants& constants() const { return *context().constants; }
  void start_course(Course course);
  void require_values() const;
  const UpdateRule& rule() const;
  std::vector<Register> state() const;
  Tensor placed(const Tensor& tensor) const;
  Task<std::vector<Tensor>> values_on_host() const;
  Task<> fetch(std::vector<Tensor*> tensors) const;

  Course course_;
  std::vector<Parameter*> trainable_;
  std::vector<size_t> statistics_;
  /// For each parameter that nothing changes, the constant that it is: so it is folded and packed.
  std::vector<const Constant*> fixed_;
  Runner *train_ = nullptr, *eval_ = nullptr, *sum_ = nullptr, *update_ = nullptr;
};

}  // namespace sanderling::training
