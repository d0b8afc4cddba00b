#include "onnx/load.h"

#include <algorithm>

#include "base/breath.h"
#include "onnx/assembler.h"
#include "onnx/file/read.h"

namespace sanderling::onnx {
namespace {

ValueInfo find_value(const GraphDef& graph, const std::string& name) {
  for (const auto* values : {&graph.outputs, &graph.inputs, &graph.inner_values}) {
    const auto found = std::ranges::find(*values, name, &ValueInfo::name);
    if (found != values->end()) return *found;
  }
  const bool defined = std::ranges::any_of(
      graph.nodes, [&](const NodeDef& node) { return std::ranges::count(node.outputs, name) > 0; });
  if (name.empty() || (!defined && !graph.initializers.contains(name))) {
    fail(ErrorCode::InvalidArgument, "the main graph has no value '{}' to add to its outputs",
         name);
  }
  return {.name = name};
}

void complete_info(ModelDef& model, const std::vector<std::string>& extra_outputs) {
  const GraphDef& graph = model.graph;
  ModelInfo& info = model.info;
  for (const ValueInfo& input : graph.inputs) {
    if (!graph.initializers.contains(input.name)) {
      info.inputs.push_back(input);
    } else if (model.ir_version >= 4) {  // before that, every initializer had to be listed
      info.overridable_inputs.push_back(input);
    }
  }
  info.outputs = graph.outputs;
  for (const std::string& name : extra_outputs) info.outputs.push_back(find_value(graph, name));
  for (const NodeDef& node : graph.nodes) {
    info.nodes.push_back({node.name, node.op_type, node.outputs});
  }
}

uint64_t table_bytes_of(const ModelDef& model) {
  std::map<std::string, const Constant*> tables = model.graph.initializers;
  for (const NodeDef* node : all_nodes_of(model)) {
    const size_t first = node->op_type.starts_with("Gather") ? 1 : 0;
    for (size_t i = first; i < node->inputs.size(); ++i) tables.erase(node->inputs[i]);
  }
  uint64_t bytes = 0;
  for (const auto& [name, table] : tables) bytes += table->size() * bits_of(table->dtype) / 8;
  return bytes;
}

class Model final : public FrontEnd {
 public:
  Model(ModelDef model, Constants& constants, const LoadOptions& options, const Family* more)
      : model_(std::move(model)) {
    complete_info(model_, options.extra_outputs);
    std::vector<ValueInfo> inputs = model_.info.inputs;
    for (const ValueInfo& input : model_.info.overridable_inputs) inputs.push_back(input);
    script_ = assemble(model_, constants, inputs, model_.info.outputs, more, options.custom);

    registers_.resize(script_.register_count);
    for (size_t i = model_.info.inputs.size(); i < inputs.size(); ++i) {
      registers_[i].constant = model_.graph.initializers.at(inputs[i].name);
    }
    for (const int output : script_.outputs) outputs_.push_back(script_.variables[output].home);
  }

  const ModelInfo& info() const override { return model_.info; }
  uint64_t table_bytes() const override { return table_bytes_of(model_); }
  std::vector<Register> registers() const override { return registers_; }
  const std::vector<int>& output_registers() const override { return outputs_; }
  Task<Stage> trace(Tracer& tracer, int entry) const override {
    return onnx::trace(script_, tracer, entry);
  }

 private:
  ModelDef model_;
  Script script_;
  std::vector<Register> registers_;
  std::vector<int> outputs_;
};

}  // namespace

Task<std::unique_ptr<FrontEnd>> load(std::shared_ptr<const Source> source, Constants& constants,
                                     LoadOptions options) {
  ModelDef model = co_await read_model(std::move(source), constants, options.open_external,
                                       options.replacements);
  if (options.on_read) options.on_read(model, constants);
  co_await breathe();
  co_return std::make_unique<Model>(std::move(model), constants, options, nullptr);
}

std::unique_ptr<FrontEnd> front_end_of(ModelDef model, Constants& constants, const Family& more) {
  return std::make_unique<Model>(std::move(model), constants, LoadOptions(), &more);
}

}  // namespace sanderling::onnx
