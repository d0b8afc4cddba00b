#include "training/trainer.h"

#include <algorithm>

#include "base/prefix.h"
#include "graph/build.h"
#include "onnx/file/read.h"
#include "training/export.h"
#include "training/formula.h"
#include "training/lora.h"
#include "training/step.h"
#include "training/trial.h"

namespace sanderling::training {
namespace {

[[noreturn]] void fail_on(const char* what, const NamedFile& file, const Error& error) {
  fail(error.code(), "cannot read the {}{}: {}", what,
       file.name.empty() ? "" : text(" '{}'", file.name), error.what());
}

Task<std::optional<ModelDef>> read_model(const char* what, const NamedFile& file,
                                         Constants& constants) {
  if (!file.source) co_return std::nullopt;
  try {
    co_return co_await onnx::read_model(file.source, constants, file.open_external);
  } catch (const Error& error) {
    fail_on(what, file, error);
  }
}

Task<std::optional<Progress>> read_checkpoint(const NamedFile& file) {
  if (!file.source) co_return std::nullopt;
  // One byte past the limit is enough to refuse it.
  const Bytes bytes =
      co_await file.source->read(0, std::min<uint64_t>(file.source->size(), 1U << 31));
  try {
    co_return parse_checkpoint(bytes.span);
  } catch (const Error& error) {
    fail_on("checkpoint", file, error);
  }
}

std::unique_ptr<FrontEnd> sum_model(size_t count) {
  const auto add_pairs = [](std::span<const Value> pairs) {
    std::vector<Value> sums;
    for (size_t i = 0; i < pairs.size(); i += 2) sums.push_back(pairs[i] + pairs[i + 1]);
    return sums;
  };
  return std::make_unique<Formula>(Origin{"gradients", "Add"}, 2 * count, count, add_pairs);
}

Task<std::vector<AnyValue>> compute(Runner& formula, std::vector<Register> inputs) {
  const Feeds none;
  const RunOptions plain;
  co_return co_await formula.run(none, plain, nullptr, inputs);
}

Tensor zeros_like(const Tensor& tensor) { return {DType::F32, tensor.shape()}; }

std::vector<Tensor*> addresses_of(std::vector<Tensor>& tensors) {
  std::vector<Tensor*> addresses;
  addresses.reserve(tensors.size());
  for (Tensor& tensor : tensors) addresses.push_back(&tensor);
  return addresses;
}

void refuse_adapters(const RunOptions& options) {
  if (options.adapters.empty()) return;
  fail(ErrorCode::InvalidArgument, "the steps of a training session take no adapters");
}

bool is_listed(const Parameter& parameter, bool trainable_only) {
  return parameter.trainable || (!trainable_only && parameter.value.dtype() == DType::F32);
}

}  // namespace

Task<> Trainer::load(Files files, std::optional<TrainingOptions> options) {
  const char* what = options ? "model" : "training model";
  std::optional<ModelDef> model = co_await read_model(what, files.model, constants());
  std::optional<Progress> saved = co_await read_checkpoint(files.checkpoint);
  if (!model) fail(ErrorCode::InvalidArgument, "no {} was given", what);
  if (options) {
    Provenance provenance = co_await Provenance::read(*model, *files.model.source);
    Course course = co_await course_for_model(*std::move(model), std::move(provenance), *options,
                                              std::move(saved), constants());
    co_return start_course(std::move(course));
  }
  if (!saved) fail(ErrorCode::InvalidArgument, "no checkpoint was given");
  std::optional<ModelDef> eval = co_await read_model("eval model", files.eval_model, constants());
  const std::optional<ModelDef> optimizer =
      co_await read_model("optimizer model", files.optimizer_model, constants());
  Course course =
      course_for_artifacts(*std::move(model), std::move(eval), optimizer, *std::move(saved));
  for (const Parameter& parameter : course.progress.parameters)
    course.train.info.weight_bytes += parameter.value.bytes().size();
  start_course(std::move(course));
}

void Trainer::start_course(Course course) {
  course_ = std::move(course);
  TrainStep step = train_step(std::move(course_.train), course_, constants());
  statistics_ = std::move(step.statistics);
  train_ = &add(std::move(step.model));
  if (course_.eval) eval_ = &add(eval_step(*std::move(course_.eval), course_, constants()));

  for (Parameter& parameter : progress().parameters) {
    const bool changes =
        parameter.trainable || progress().nominal || std::ranges::count(statistics_, fixed_.size());
    fixed_.push_back(changes ? nullptr : constants().add(parameter.value));
    if (parameter.trainable) trainable_.push_back(&parameter);
  }
  if (trainable_.empty()) fail(ErrorCode::InvalidArgument, "the model has no weights to train");
  sum_ = &add(sum_model(trainable_.size()));
  if (!course_.optimizer) return;
  update_ = &add(update_model(rule(), trainable_.size()));
  progress().learning_rate = progress().learning_rate.value_or(rule().learning_rate);
  for (const Parameter* parameter : trainable_) {
    if (parameter->moments.empty() || parameter->moments.size() == rule().moments()) continue;
    fail(ErrorCode::InvalidArgument,
         "the checkpoint has the state of another kind of optimizer; to change optimizers, export "
         "the model and train that");
  }
}

Tensor Trainer::placed(const Tensor& tensor) const {
  Queue* queue = primary().queue();
  if (!queue || !tensor || TensorAccess::buffer(tensor)->memory) return tensor;
  const bool fits = std::ssize(tensor.bytes()) <= primary().max_tensor_bytes();
  return fits ? to_device(tensor, *queue) : tensor;
}

Task<> Trainer::prepare() {
  if (primary().takes_graphs()) fail(ErrorCode::Unsupported, "WebNN does not train");
  for (size_t i = 0; i < fixed_.size(); ++i) {
    Parameter& parameter = progress().parameters[i];
    if (!fixed_[i]) parameter.value = placed(parameter.value);
  }
  std::vector<Register> registers = state();
  registers.push_back({Tensor(DType::U32, {})});
  co_await train_->prepare(registers);
  // What has no gradient is named now, also if the inputs have open axes.
  if (steps().empty()) co_await trial_trace(*train_, registers, constants());
  co_await fetch({});
}

std::vector<Register> Trainer::state() const {
  std::vector<Register> registers;
  for (const Parameter& parameter : course_.progress.parameters) {
    const Constant* fixed = fixed_[registers.size()];
    registers.push_back(fixed ? Register{.constant = fixed} : Register{parameter.value});
  }
  return registers;
}

void Trainer::require_values() const {
  if (!course_.progress.nominal) return;
  fail(ErrorCode::InvalidArgument,
       "the checkpoint is nominal: load all the parameters, frozen ones too, before anything else");
}

const UpdateRule& Trainer::rule() const {
  if (!course_.optimizer) fail(ErrorCode::InvalidArgument, "the session has no optimizer model");
  return *course_.optimizer;
}

const ModelInfo& Trainer::eval_model() const {
  if (!eval_) fail(ErrorCode::InvalidArgument, "the session has no eval model");
  return eval_->info();
}

double Trainer::learning_rate() const {
  return course_.progress.learning_rate.value_or(rule().learning_rate);
}

void Trainer::set_learning_rate(double rate) {
  rule();
  check_learning_rate(rate);
  progress().learning_rate = static_cast<float>(rate);
}

Task<std::vector<AnyValue>> Trainer::run(const Feeds& inputs, const RunOptions& options,
                                         const Checkpoint* checkpoint, const Landing* /*landing*/) {
  require_values();
  refuse_adapters(options);
  const uint64_t draws = progress().draws.value_or(0);
  std::vector<Register> registers = state();
  registers.push_back(
      {Tensor::copy_of(std::vector{static_cast<uint32_t>(draws + (draws >> 32))}, {})});
  std::vector<AnyValue> outputs = co_await train_->run(inputs, options, checkpoint, registers);
  std::vector<AnyValue> gradients(outputs.end() - std::ssize(trainable_), outputs.end());
  if (progress().accumulates) {
    std::vector<Register> pairs;
    for (size_t i = 0; i < trainable_.size(); ++i) {
      const Parameter& parameter = *trainable_[i];
      pairs.push_back({parameter.gradient ? parameter.gradient : zeros_like(parameter.value)});
      pairs.push_back({gradients[i]});
    }
    gradients = co_await compute(*sum_, std::move(pairs));
  }

  for (size_t i = 0; i < trainable_.size(); ++i)
    trainable_[i]->gradient = std::get<Tensor>(gradients[i]);
  const size_t first_statistic = outputs.size() - trainable_.size() - statistics_.size();
  for (size_t i = 0; i < statistics_.size(); ++i)
    progress().parameters[statistics_[i]].value = std::get<Tensor>(outputs[first_statistic + i]);
  progress().accumulates = true;
  progress().draws = draws + 1;
  report_progress(model().weight_bytes);
  outputs.resize(first_statistic);
  co_return outputs;
}

Task<std::vector<AnyValue>> Trainer::evaluate(const Feeds& inputs, const RunOptions& options,
                                              const Checkpoint* checkpoint) {
  eval_model();
  require_values();
  refuse_adapters(options);
  const std::vector<Register> registers = state();
  co_return co_await eval_->run(inputs, options, checkpoint, registers);
}

Task<> Trainer::optimize() {
  require_values();
  const size_t moments = rule().moments();
  std::vector<Register> inputs;
  for (const Parameter* parameter : trainable_) {
    const Tensor& value = parameter->value;
    inputs.push_back({value});
    inputs.push_back({parameter->gradient ? parameter->gradient : zeros_like(value)});
    for (size_t i = 0; i < moments; ++i)
      inputs.push_back({parameter->moments.empty() ? zeros_like(value) : parameter->moments[i]});
  }
  inputs.push_back({update_factors(rule(), learning_rate(), progress().optimizer_steps + 1)});
  const std::vector<AnyValue> results = co_await compute(*update_, std::move(inputs));

  auto result = results.begin();
  for (Parameter* parameter : trainable_) {
    parameter->value = std::get<Tensor>(*result++);
    parameter->moments.resize(moments);
    for (Tensor& moment : parameter->moments) moment = std::get<Tensor>(*result++);
  }
  ++progress().optimizer_steps;
}

/// Replaces each with a copy on the host, in one trip.
Task<> Trainer::fetch(std::vector<Tensor*> tensors) const {
  std::vector<Tensor> sources;
  std::vector<Download> downloads;
  Queue* queue = primary().queue();
  for (Tensor* tensor : tensors) {
    if (!*tensor) continue;
    *tensor = dense(*tensor, queue);
    if (!TensorAccess::buffer(*tensor)->memory) continue;
    sources.push_back(
        std::exchange(*tensor, uninitialized_tensor(tensor->dtype(), tensor->shape())));
    downloads.push_back({TensorAccess::buffer(sources.back()).get(), tensor->bytes()});
  }
  if (queue) co_await queue->finish(downloads);
}

std::vector<ValueInfo> Trainer::parameter_infos(bool trainable_only) const {
  std::vector<ValueInfo> infos;
  for (const Parameter& parameter : course_.progress.parameters) {
    if (!is_listed(parameter, trainable_only)) continue;
    std::vector<Axis> axes;
    for (const int64_t length : parameter.value.shape()) axes.push_back({length});
    infos.push_back({parameter.name, DType::F32, std::move(axes)});
  }
  return infos;
}

Task<Tensor> Trainer::parameters(bool trainable_only) {
  require_values();
  std::vector<Tensor> values;
  int64_t count = 0;
  for (const Parameter& parameter : progress().parameters) {
    if (is_listed(parameter, trainable_only)) count += values.emplace_back(parameter.value).size();
  }
  co_await fetch(addresses_of(values));
  Tensor all = uninitialized_tensor(DType::F32, {count});
  auto next = all.bytes().begin();
  for (const Tensor& value : values) next = std::ranges::copy(value.bytes(), next).out;
  co_return all;
}

void Trainer::load_parameters(std::span<const std::byte> floats, bool trainable_only) {
  std::vector<Parameter>& parameters = progress().parameters;
  uint64_t count = 0;
  for (const Parameter& parameter : parameters)
    count += is_listed(parameter, trainable_only) ? parameter.value.size() : 0;
  if (floats.size() != count * sizeof(float)) {
    fail(ErrorCode::InvalidArgument, "the {}parameters are {} floats, which take {} bytes, not {}",
         trainable_only ? "trainable " : "", count, count * sizeof(float), floats.size());
  }
  std::vector<Tensor> values(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!is_listed(parameters[i], trainable_only)) continue;
    const Tensor& old = parameters[i].value;
    const size_t bytes = old.size() * sizeof(float);
    values[i] = placed(Tensor::copy_of(DType::F32, old.shape(), floats.first(bytes)));
    floats = floats.subspan(bytes);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!values[i]) continue;
    parameters[i].value = values[i];
    fixed_[i] = nullptr;
  }
  if (std::ranges::all_of(values, [](const Tensor& value) { return !!value; }))
    progress().nominal = false;
}

Task<Bytes> Trainer::save_checkpoint() {
  require_values();
  Progress copy = progress();
  std::vector<Tensor*> tensors;
  for (Parameter& parameter : copy.parameters) {
    if (!copy.accumulates) parameter.gradient = {};
    // ONNX Runtime wants the moments of every parameter, or of none.
    if (parameter.trainable && parameter.moments.empty() && update_)
      parameter.moments.resize(rule().moments(), zeros_like(parameter.value));
    tensors.insert(tensors.end(), {&parameter.value, &parameter.gradient});
    for (Tensor& moment : parameter.moments) tensors.push_back(&moment);
  }
  co_await fetch(std::move(tensors));
  co_return write_checkpoint(copy);
}

Task<std::vector<Tensor>> Trainer::values_on_host() const {
  std::vector<Tensor> values;
  for (const Parameter& parameter : course_.progress.parameters) values.push_back(parameter.value);
  co_await fetch(addresses_of(values));
  co_return values;
}

Task<std::string> Trainer::export_model(std::vector<std::string> outputs) {
  require_values();
  if (!course_.inference) fail(ErrorCode::InvalidArgument, "exporting needs the eval model");
  if (outputs.empty()) outputs = default_outputs(*course_.inference, model().outputs[0].name);
  std::vector<Tensor> values;
  if (!course_.lora_scale) values = co_await values_on_host();
  co_return co_await write_trained_model(course_, values, outputs, constants());
}

Task<std::vector<std::byte>> Trainer::export_adapter() {
  if (!course_.lora_scale) {
    fail(ErrorCode::InvalidArgument, "the session was created without lora, so it has no adapter");
  }
  const std::vector<Tensor> values = co_await values_on_host();
  co_return adapter_of(course_, values).serialize();
}

}  // namespace sanderling::training
