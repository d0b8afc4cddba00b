// Models that the caller builds from nothing, as ONNX Runtime GenAI does to cast tensors on a GPU.
// Each part is kept as its message of onnx.proto, whose field numbers these are.
#include <protozero/pbf_writer.hpp>

#include "ort/session.h"
#include "ort/tables.h"

struct OrtOpAttr {
  std::string message;
};
struct OrtNode {
  std::string message;
};
struct OrtValueInfo {
  std::string name;
  OrtTypeInfo type;
};
struct OrtGraph {
  using Values = std::vector<std::unique_ptr<OrtValueInfo>>;
  Values inputs, outputs;
  std::vector<std::unique_ptr<OrtNode>> nodes;
  /// A caller may still fill one after it has handed it over.
  std::map<std::string, std::unique_ptr<OrtValue>> initializers;
};
struct OrtModel {
  std::map<std::string, int> opsets;
  std::unique_ptr<OrtGraph> graph;
};

namespace sanderling::ort {
namespace {

using Writer = protozero::pbf_writer;

std::string field(uint32_t number, Text message) {
  std::string outer;
  Writer(outer).add_message(number, message);
  return outer;
}

std::string integer(uint32_t number, int64_t value) {
  std::string outer;
  Writer(outer).add_int64(number, value);
  return outer;
}

std::string message_of(const OrtTypeInfo& type) {
  enum { kTensor = 1, kSequence = 4, kMap = 5, kOptional = 9 };
  const auto number_of = [](ElementType element) { return static_cast<int>(dtype_for(element)); };
  if (const auto* sequence = std::get_if<OrtSequenceTypeInfo>(&type.form)) {
    return field(kSequence, field(1, message_of(*sequence->element)));
  }
  if (const auto* optional = std::get_if<OrtOptionalTypeInfo>(&type.form)) {
    return field(kOptional, field(1, message_of(*optional->contained)));
  }
  if (const auto* map = std::get_if<OrtMapTypeInfo>(&type.form)) {
    return field(kMap, integer(1, number_of(map->key)) + field(2, message_of(*map->value)));
  }
  const auto& tensor = std::get<OrtTensorTypeAndShapeInfo>(type.form);
  std::string axes;
  for (size_t i = 0; i < tensor.lengths.size(); ++i) {
    const int64_t length = tensor.lengths[i];
    axes += field(1, length >= 0 ? integer(1, length) : field(2, tensor.names.at(i)));
  }
  return field(kTensor,
               integer(1, number_of(tensor.type)) + (tensor.has_shape ? field(2, axes) : ""));
}

std::string message_of(const OrtModel& model) {
  enum { kIrVersion = 1, kGraph = 7, kOpset = 8 };
  enum { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12 };
  constexpr int kNewestIrVersion = 13;
  require(model.graph != nullptr, "the model has no graph");
  std::string graph;
  const auto add_values = [&](uint32_t number, const OrtGraph::Values& values) {
    for (const auto& value : values) {
      graph += field(number, field(1, value->name) + field(2, message_of(value->type)));
    }
  };
  add_values(kInput, model.graph->inputs);
  add_values(kOutput, model.graph->outputs);
  for (const auto& node : model.graph->nodes) graph += field(kNode, node->message);
  for (const auto& [name, value] : model.graph->initializers) {
    graph += field(kInitializer, to_tensor_proto(tensor_of(*value).to({}), name));
  }
  std::string message = integer(kIrVersion, kNewestIrVersion) + field(kGraph, graph);
  for (const auto& [domain, version] : model.opsets) {
    message += field(kOpset, field(1, domain) + integer(2, version));
  }
  return message;
}

OrtOpAttr attribute_of(Text name, const void* data, size_t length, OrtOpAttrType type) {
  // The field of each kind's values is the one after the kind's own number.
  enum Kind { kFloat = 1, kInt = 2, kString = 3, kFloats = 6, kInts = 7, kStrings = 8 };
  constexpr uint32_t kName = 1, kKind = 20;
  std::string values;
  Writer out(values);
  const auto floats = [&](Kind kind, size_t count) {
    for (const float x : given(static_cast<const float*>(data), count)) out.add_float(kind + 1, x);
    return kind;
  };
  const auto ints = [&](Kind kind, size_t count) {
    for (const int64_t x : given(static_cast<const int64_t*>(data), count))
      out.add_int64(kind + 1, x);
    return kind;
  };
  const Kind kind = [&] {
    switch (type) {
      case ORT_OP_ATTR_FLOAT: return floats(kFloat, 1);
      case ORT_OP_ATTR_FLOATS: return floats(kFloats, length);
      case ORT_OP_ATTR_INT: return ints(kInt, 1);
      case ORT_OP_ATTR_INTS: return ints(kInts, length);
      case ORT_OP_ATTR_STRING:
        out.add_string(kString + 1, given(static_cast<const char*>(data), length).data(), length);
        return kString;
      case ORT_OP_ATTR_STRINGS:
        for (const char* text : given(static_cast<const char* const*>(data), length)) {
          out.add_string(kStrings + 1, given(text));
        }
        return kStrings;
      default: fail(ORT_NOT_IMPLEMENTED, "attributes of type {} cannot be made", int{type});
    }
  }();
  return {field(kName, name) + integer(kKind, kind) + values};
}

using Names = const char* const*;

/// Takes over the attributes, and clears the caller's pointers to them.
OrtNode node_of(Text op_type, Text domain, Text name, std::span<const char* const> inputs,
                std::span<const char* const> outputs, std::span<OrtOpAttr*> attributes) {
  enum { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
  std::string node = field(kName, name) + field(kOpType, op_type) + field(kDomain, domain);
  for (const char* input : inputs) node += field(kInput, given(input));
  for (const char* output : outputs) node += field(kOutput, given(output));
  for (const OrtOpAttr* attribute : attributes)
    node += field(kAttribute, given(attribute)->message);
  for (OrtOpAttr*& attribute : attributes) delete std::exchange(attribute, nullptr);
  return {node};
}

OrtGraph::Values take_over(std::span<OrtValueInfo*> values) {
  for (OrtValueInfo* value : values) given(value);
  OrtGraph::Values taken;
  for (OrtValueInfo*& value : values) taken.emplace_back(std::exchange(value, nullptr));
  return taken;
}

void add_type_makers(OrtModelEditorApi& editor) {
  using Type = const OrtTypeInfo&;
  static constexpr auto inner = [](Type type) { return std::make_shared<OrtTypeInfo>(type); };
  editor.CreateTensorTypeInfo = Guarded([](const OrtTensorTypeAndShapeInfo& shape,
                                           OrtTypeInfo*& out) { out = new OrtTypeInfo{shape}; });
  editor.CreateMapTypeInfo = Guarded([](ElementType key, Type value, OrtTypeInfo*& out) {
    out = new OrtTypeInfo{OrtMapTypeInfo{key, inner(value)}};
  });
  editor.CreateSequenceTypeInfo = Guarded([](Type element, OrtTypeInfo*& out) {
    out = new OrtTypeInfo{OrtSequenceTypeInfo{inner(element)}};
  });
  editor.CreateOptionalTypeInfo = Guarded([](Type contained, OrtTypeInfo*& out) {
    out = new OrtTypeInfo{OrtOptionalTypeInfo{inner(contained)}};
  });
  editor.CreateValueInfo =
      Guarded([](Text name, Type type, OrtValueInfo*& out) { out = new OrtValueInfo{name, type}; });
}

void add_graphs(OrtModelEditorApi& editor) {
  editor.CreateNode = Guarded([](Text op_type, Text domain, Text name, Names inputs,
                                 size_t input_count, Names outputs, size_t output_count,
                                 OrtOpAttr** attributes, size_t attribute_count, OrtNode*& out) {
    out = new OrtNode(node_of(op_type, domain, name, given(inputs, input_count),
                              given(outputs, output_count), given(attributes, attribute_count)));
  });
  editor.CreateGraph = Guarded([](OrtGraph*& out) { out = new OrtGraph; });
  editor.SetGraphInputs = Guarded([](OrtGraph& graph, OrtValueInfo** values, size_t count) {
    graph.inputs = take_over(given(values, count));
  });
  editor.SetGraphOutputs = Guarded([](OrtGraph& graph, OrtValueInfo** values, size_t count) {
    graph.outputs = take_over(given(values, count));
  });
  editor.AddInitializerToGraph = Guarded([](OrtGraph& graph, Text name, OrtValue& value, bool) {
    checked_tensor(value);
    require(!graph.initializers.contains(name), "'{}' has been added already", name);
    graph.initializers[name].reset(&value);
  });
  editor.AddNodeToGraph =
      Guarded([](OrtGraph& graph, OrtNode& node) { graph.nodes.emplace_back(&node); });
}

}  // namespace

void add_model_builder(OrtApi& api, OrtModelEditorApi& editor) {
  add_type_makers(editor);
  add_graphs(editor);
  editor.CreateModel =
      Guarded([](Names domains, const int* versions, size_t count, OrtModel*& out) {
        OrtModel model;
        for (size_t i = 0; i < count; ++i)
          model.opsets[given(given(domains)[i])] = given(versions)[i];
        out = new OrtModel(std::move(model));
      });
  editor.AddGraphToModel = Guarded([](OrtModel& model, OrtGraph& graph) {
    require(!model.graph, "the model has a graph already");
    model.graph.reset(&graph);
  });
  editor.CreateSessionFromModel = Guarded([](const OrtEnv& env, const OrtModel& model,
                                             const OrtSessionOptions* options, OrtSession*& out) {
    const std::string message = message_of(model);
    out = open_session(std::as_bytes(std::span(message)), env, options);
  });

  api.CreateOpAttr =
      Guarded([](Text name, const void* data, int length, OrtOpAttrType type, OrtOpAttr*& out) {
        require(length >= 0, "an attribute cannot have the length {}", length);
        out = new OrtOpAttr(attribute_of(name, data, length, type));
      });
  api.GetValueInfoName =
      Guarded([](const OrtValueInfo& value, const char*& out) { out = value.name.c_str(); });
  api.GetValueInfoTypeInfo =
      Guarded([](const OrtValueInfo& value, const OrtTypeInfo*& out) { out = &value.type; });
  api.ReleaseOpAttr = kDelete;
  api.ReleaseValueInfo = kDelete;
  api.ReleaseNode = kDelete;
  api.ReleaseGraph = kDelete;
  api.ReleaseModel = kDelete;
}

}  // namespace sanderling::ort
