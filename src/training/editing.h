// Changes to a model's main graph, as the file has it.
#pragma once

#include "onnx/file/model.h"

namespace sanderling::training {

using onnx::GraphDef;
using onnx::ModelDef;
using onnx::NodeDef;

bool is_standard(const NodeDef& node, std::string_view op_type);
/// Null if it has none.
const onnx::Attribute* attribute_of(const NodeDef& node, std::string_view name);
/// The value of an attribute that is one integer.
int64_t integer_of(const NodeDef& node, std::string_view name, int64_t otherwise);
void set_attribute(NodeDef& node, const std::string& name, int64_t value);
/// `wanted`, with underscores added until no value has that name.
std::string unused_name(const GraphDef& graph, std::string wanted);

/// Makes constants of the weights that are also listed as inputs.
void unlist_weights(ModelDef& model);
/// Drops the nodes, inputs and weights that the outputs do not need.
void prune(GraphDef& graph);

/// Whether a BatchNormalization was saved in training mode.
bool learns_statistics(const NodeDef& norm);
/// Has BatchNormalization use its running statistics.
void freeze_statistics(GraphDef& graph);
/// The same, and has Dropout do nothing.
void set_eval_mode(GraphDef& graph);

}  // namespace sanderling::training
