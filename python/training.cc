#include "bindings.h"

namespace sanderling {
namespace {

using Trainer = Held<TrainingSession>;
/// A path or the contents, and whether it is a path.
using GivenFile = std::optional<std::pair<nb::bytes, bool>>;

File file_of(const GivenFile& given) {
  if (!given) return {};
  const auto& [bytes, is_path] = *given;
  if (is_path) return path_of(bytes);
  return std::span(static_cast<const std::byte*>(bytes.data()), bytes.size());
}

Trainer from_model(const GivenFile& model, const GivenFile& checkpoint,
                   const TrainingOptions& training, const SessionOptions& options) {
  const File files[] = {file_of(model), file_of(checkpoint)};
  const Unlocked unlocked;
  return Trainer(TrainingSession(files[0], training, options, files[1]));
}

Trainer from_artifacts(const std::vector<GivenFile>& files, const SessionOptions& options) {
  const Artifacts artifacts{file_of(files.at(0)), file_of(files.at(1)), file_of(files.at(2)),
                            file_of(files.at(3))};
  const Unlocked unlocked;
  return Trainer(TrainingSession(artifacts, options));
}

nb::bytes made(const std::function<std::vector<std::byte>()>& make) {
  std::vector<std::byte> bytes;
  {
    const Unlocked unlocked;
    bytes = make();
  }
  return nb::bytes(bytes.data(), bytes.size());
}

void bind_options(nb::module_& m) {
  nb::enum_<Optimizer::Kind>(m, "OptimizerKind")
      .value("adamw", Optimizer::Kind::AdamW)
      .value("sgd", Optimizer::Kind::Sgd);
  nb::class_<Optimizer>(m, "Optimizer")
      .def(nb::init<>())
      .def_rw("kind", &Optimizer::kind)
      .def_rw("learning_rate", &Optimizer::learning_rate)
      .def_rw("weight_decay", &Optimizer::weight_decay)
      .def_rw("max_gradient_norm", &Optimizer::max_gradient_norm)
      .def_rw("beta1", &Optimizer::beta1)
      .def_rw("beta2", &Optimizer::beta2)
      .def_rw("epsilon", &Optimizer::epsilon)
      .def_rw("momentum", &Optimizer::momentum);
  nb::class_<Lora>(m, "Lora").def(
      nb::init<int, std::optional<double>, std::optional<std::vector<std::string>>>());
  nb::class_<TrainingOptions>(m, "TrainingOptions")
      .def(nb::init<std::string, std::vector<std::string>, Optimizer, std::string, std::string,
                    std::optional<int>, uint64_t, std::optional<Lora>>())
      .def_ro_static("default_weights", &TrainingOptions::kDefaultWeights);
}

}  // namespace

void bind_training(nb::module_& m) {
  using Inputs = std::map<std::string, Tensor>;
  using Names = std::vector<std::string>;
  bind_options(m);
  nb::class_<Trainer>(m, "TrainingSession")
      .def_static("from_model", from_model)
      .def_static("from_artifacts", from_artifacts)
      .def("train_model", &Trainer::train_model, nb::rv_policy::reference_internal)
      .def("eval_model", &Trainer::eval_model, nb::rv_policy::reference_internal)
      .def("device", &Trainer::device, nb::rv_policy::copy)
      .def(
          "train_step",
          [](Trainer& self, const Inputs& inputs, Names outputs) {
            return self.train_step(inputs, {.outputs = std::move(outputs)});
          },
          WithoutGil())
      .def(
          "eval_step",
          [](Trainer& self, const Inputs& inputs, Names outputs) {
            return self.eval_step(inputs, {.outputs = std::move(outputs)});
          },
          WithoutGil())
      .def("optimizer_step", &Trainer::optimizer_step, WithoutGil())
      .def("reset_gradients", &Trainer::reset_gradients, WithoutGil())
      .def("learning_rate", &Trainer::learning_rate, WithoutGil())
      .def("set_learning_rate", &Trainer::set_learning_rate, WithoutGil())
      .def("parameter_infos", &Trainer::parameter_infos, WithoutGil())
      .def("parameters", &Trainer::parameters, WithoutGil())
      .def("load_parameters", &Trainer::load_parameters, WithoutGil())
      .def("checkpoint", [](Trainer& self) { return made([&] { return self.checkpoint(); }); })
      .def("export_model",
           [](Trainer& self, const Names& outputs) {
             return made([&] { return self.export_model(outputs); });
           })
      .def("export_adapter",
           [](Trainer& self) { return made([&] { return self.export_adapter(); }); })
      .def("save_adapter",
           [](Trainer& self, const nb::bytes& path) {
             const std::filesystem::path file = path_of(path);
             const Unlocked unlocked;
             self.save_adapter(file);
           })
      .def("save_checkpoint",
           [](Trainer& self, const nb::bytes& path) {
             const std::filesystem::path file = path_of(path);
             const Unlocked unlocked;
             self.save_checkpoint(file);
           })
      .def("save_model",
           [](Trainer& self, const nb::bytes& path, const Names& outputs) {
             const std::filesystem::path file = path_of(path);
             const Unlocked unlocked;
             self.save_model(file, outputs);
           })
      .def("steps", &Trainer::steps, WithoutGil())
      .def("statistics", &Trainer::statistics, WithoutGil());
}

}  // namespace sanderling
