#include "base/native/platform.h"
#include "sanderling/training.h"
#include "session/native/blocking.h"
#include "session/native/model_folder.h"
#include "training/trainer.h"

namespace sanderling {
namespace {

using training::Trainer;

training::NamedFile opened(const File& file) {
  if (const auto* path = std::get_if<std::filesystem::path>(&file)) {
    return {open_file(*path), shown(*path), files_beside(*path)};
  }
  const auto* bytes = std::get_if<std::span<const std::byte>>(&file);
  return {bytes ? source_in_memory(*bytes) : nullptr, "", files_beside(std::nullopt)};
}

std::vector<std::byte> copy_of(std::span<const std::byte> bytes) {
  return {bytes.begin(), bytes.end()};
}

}  // namespace

struct TrainingSession::State : Blocking {
  State(const training::Files& files, const std::optional<TrainingOptions>& training,
        const SessionOptions& options)
      : Blocking(std::make_unique<Trainer>(options), options.memory_limit) {
    open([&] { return trainer().load(files, training); }, options.providers, files.model.name);
  }

  Trainer& trainer() const { return static_cast<Trainer&>(core()); }

  template <class Work>
  auto ask(const Work& work) {
    std::invoke_result_t<Work, Trainer&> answer;
    exclusively([&] { answer = work(trainer()); });
    return answer;
  }

  Bytes checkpoint() {
    Bytes bytes;
    exclusively([&] { bytes = trainer().save_checkpoint().get(); });
    return bytes;
  }
};

TrainingSession::TrainingSession() = default;
TrainingSession::TrainingSession(TrainingSession&&) noexcept = default;
TrainingSession& TrainingSession::operator=(TrainingSession&&) noexcept = default;
TrainingSession::~TrainingSession() = default;

TrainingSession::TrainingSession(const File& model, const TrainingOptions& training,
                                 const SessionOptions& options, const File& checkpoint)
    : state_(new State({opened(model), opened(checkpoint)}, training, options)) {}

TrainingSession::TrainingSession(const Artifacts& artifacts, const SessionOptions& options)
    : state_(new State({opened(artifacts.train_model), opened(artifacts.checkpoint),
                        opened(artifacts.eval_model), opened(artifacts.optimizer_model)},
                       std::nullopt, options)) {}

TrainingSession::State& TrainingSession::state() const {
  if (!state_) fail(ErrorCode::InvalidArgument, "the session is default-constructed or moved from");
  return *state_;
}

const ModelInfo& TrainingSession::train_model() const { return state().trainer().model(); }
const ModelInfo& TrainingSession::eval_model() const { return state().trainer().eval_model(); }
const DeviceInfo& TrainingSession::device() const { return state().trainer().primary().device(); }

std::vector<Tensor> TrainingSession::train_step(const std::map<std::string, Tensor>& inputs,
                                                const RunOptions& options) {
  const auto step = [&](const Feeds& feeds, const Checkpoint* pause) {
    return state_->trainer().run(feeds, options, pause, nullptr);
  };
  return as_tensors(state().run({inputs.begin(), inputs.end()}, options, train_model(), step));
}

std::vector<Tensor> TrainingSession::eval_step(const std::map<std::string, Tensor>& inputs,
                                               const RunOptions& options) {
  const auto step = [&](const Feeds& feeds, const Checkpoint* pause) {
    return state_->trainer().evaluate(feeds, options, pause);
  };
  return as_tensors(state().run({inputs.begin(), inputs.end()}, options, eval_model(), step));
}

void TrainingSession::optimizer_step() {
  state().exclusively([&] { state_->trainer().optimize().get(); });
}

void TrainingSession::reset_gradients() {
  state().exclusively([&] { state_->trainer().reset_gradients(); });
}

double TrainingSession::learning_rate() const {
  return state().ask([](Trainer& trainer) { return trainer.learning_rate(); });
}

void TrainingSession::set_learning_rate(double rate) {
  state().exclusively([&] { state_->trainer().set_learning_rate(rate); });
}

std::vector<ValueInfo> TrainingSession::parameter_infos(bool trainable_only) const {
  return state().ask([&](Trainer& trainer) { return trainer.parameter_infos(trainable_only); });
}

Tensor TrainingSession::parameters(bool trainable_only) const {
  return state().ask([&](Trainer& trainer) { return trainer.parameters(trainable_only).get(); });
}

void TrainingSession::load_parameters(const Tensor& parameters, bool trainable_only) {
  const Tensor on_host = parameters.to({});
  const auto floats = std::as_bytes(on_host.elements<float>());
  state().exclusively([&] { state_->trainer().load_parameters(floats, trainable_only); });
}

std::vector<std::byte> TrainingSession::checkpoint() const {
  return copy_of(state().checkpoint().span);
}

void TrainingSession::save_checkpoint(const std::filesystem::path& path) const {
  replace_file(path, state().checkpoint().span);
}

std::vector<std::byte> TrainingSession::export_model(
    const std::vector<std::string>& outputs) const {
  const std::string model =
      state().ask([&](Trainer& trainer) { return trainer.export_model(outputs).get(); });
  return copy_of(std::as_bytes(std::span(model)));
}

void TrainingSession::save_model(const std::filesystem::path& path,
                                 const std::vector<std::string>& outputs) const {
  replace_file(path, export_model(outputs));
}

std::vector<std::byte> TrainingSession::export_adapter() const {
  return state().ask([](Trainer& trainer) { return trainer.export_adapter().get(); });
}

void TrainingSession::save_adapter(const std::filesystem::path& path) const {
  replace_file(path, export_adapter());
}

std::vector<StepInfo> TrainingSession::steps() const { return state().steps(); }
Statistics TrainingSession::statistics() const { return state().statistics(); }

}  // namespace sanderling
