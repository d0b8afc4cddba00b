// The calls that only the training module has. A train step is `runSession`.
#include "exports.h"
#include "reports.h"
#include "session.h"
#include "tensors.h"
#include "training/trainer.h"

namespace sanderling::js {
namespace {

using training::Trainer;

Trainer& trainer_of(const Value& request) {
  return static_cast<Trainer&>(object_at<SessionCore>(request["session"]));
}

std::vector<std::string> strings_of(const Value& list) {
  std::vector<std::string> strings;
  for (const Value& item : list.items()) strings.push_back(item.string());
  return strings;
}

Optimizer optimizer_of(const Value& given) {
  Optimizer optimizer;
  if (given["name"].string() == "sgd") optimizer.kind = Optimizer::Kind::Sgd;
  for (const auto& [key, setting] : {std::pair{"learningRate", &optimizer.learning_rate},
                                     {"weightDecay", &optimizer.weight_decay},
                                     {"maxGradientNorm", &optimizer.max_gradient_norm},
                                     {"beta1", &optimizer.beta1},
                                     {"beta2", &optimizer.beta2},
                                     {"epsilon", &optimizer.epsilon},
                                     {"momentum", &optimizer.momentum}}) {
    if (given[key].exists()) *setting = given[key].number();
  }
  return optimizer;
}

Lora lora_of(const Value& given) {
  Lora lora;
  if (given["rank"].exists()) lora.rank = static_cast<int>(given["rank"].integer());
  if (given["alpha"].exists()) lora.alpha = given["alpha"].number();
  if (given["targets"].exists()) lora.targets = strings_of(given["targets"]);
  return lora;
}

std::optional<TrainingOptions> training_options_of(const Value& given) {
  if (!given.exists()) return std::nullopt;
  TrainingOptions options{.loss = given["loss"].string(),
                          .optimizer = optimizer_of(given["optimizer"]),
                          .prediction = given["prediction"].string(),
                          .target = given["target"].string(),
                          .seed = static_cast<uint64_t>(given["seed"].integer())};
  if (given["trainable"].exists()) options.trainable = strings_of(given["trainable"]);
  if (given["classAxis"].exists()) options.class_axis = given["classAxis"].integer();
  if (given["lora"].exists()) options.lora = lora_of(given["lora"]);
  return options;
}

Value copy_of(std::span<const std::byte> bytes) { return Value::view(bytes).call("slice"); }

}  // namespace

SANDERLING_EXPORT(loadTraining, const Value& request) {
  const auto file = [&](const char* key) -> training::NamedFile {
    const Value given = request["files"][key];
    if (!given.exists()) return {};
    return {source_of(given["source"]), given["name"].string(), opener_of(request)};
  };
  auto trainer = std::make_unique<Trainer>(options_of(request));
  training::Files files{file("model"), file("checkpoint"), file("evalModel"),
                        file("optimizerModel")};
  co_await trainer->load(std::move(files), training_options_of(request["training"]));
  Value eval;
  if (trainer->can_evaluate()) {
    eval = Value::record({{"inputs", Value::array(trainer->eval_model().inputs, report_value)},
                          {"outputs", Value::array(trainer->eval_model().outputs, report_value)}});
  }
  co_return report_loaded(std::move(trainer), eval);
}

SANDERLING_EXPORT(runEval, const Value& request) {
  return serve_run(request, [](SessionCore& session, const Feeds& inputs, const RunOptions& options,
                               const Checkpoint* pause, const Landing*) {
    return static_cast<Trainer&>(session).evaluate(inputs, options, pause);
  });
}

SANDERLING_EXPORT(optimize, const Value& request) {
  co_await trainer_of(request).optimize();
  co_return Value();
}

SANDERLING_EXPORT(resetGradients, const Value& request) {
  trainer_of(request).reset_gradients();
  co_return Value();
}

SANDERLING_EXPORT(learningRate, const Value& request) {
  if (request["rate"].exists()) trainer_of(request).set_learning_rate(request["rate"].number());
  co_return trainer_of(request).learning_rate();
}

SANDERLING_EXPORT(parameterInfos, const Value& request) {
  co_return Value::array(trainer_of(request).parameter_infos(request["trainableOnly"].flag()),
                         report_value);
}

SANDERLING_EXPORT(getParameters, const Value& request) {
  const Tensor all = co_await trainer_of(request).parameters(request["trainableOnly"].flag());
  co_return copy_of(all.bytes());
}

SANDERLING_EXPORT(loadParameters, const Value& request) {
  const Tensor bytes = bytes_of(request["bytes"]);
  trainer_of(request).load_parameters(bytes.bytes(), request["trainableOnly"].flag());
  co_return Value();
}

SANDERLING_EXPORT(saveCheckpoint, const Value& request) {
  const Bytes checkpoint = co_await trainer_of(request).save_checkpoint();
  co_return copy_of(checkpoint.span);
}

SANDERLING_EXPORT(exportModel, const Value& request) {
  const std::string model =
      co_await trainer_of(request).export_model(strings_of(request["outputs"]));
  co_return copy_of(std::as_bytes(std::span(model)));
}

SANDERLING_EXPORT(exportAdapter, const Value& request) {
  const std::vector<std::byte> adapter = co_await trainer_of(request).export_adapter();
  co_return copy_of(adapter);
}

}  // namespace sanderling::js
