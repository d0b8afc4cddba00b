#include "onnx/file/parse.h"

#include <algorithm>
#include <cstring>

#include "onnx/file/fields.h"
#include "onnx/file/sort.h"

namespace sanderling::onnx {
namespace {

void check_depth(int depth) {
  if (depth > kMaxNesting) fail(ErrorCode::InvalidModel, "graphs or types are nested too deeply");
}

std::string get_domain(Message& message) {
  const std::string domain = get_text(message);
  return domain == "ai.onnx" ? "" : domain;
}

void parse_opset(Message message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    if (message.tag() == 1) {
      domain = get_domain(message);
    } else if (message.tag() == 2) {
      version = message.get_int64();
    } else {
      message.skip();
    }
  }
  opsets[domain] = version;
}

Axis parse_axis(Message message) {
  Axis axis;
  while (message.next()) {
    if (message.tag() == 1) {
      // Some exporters write -1 for a length that is not fixed.
      if (const int64_t size = message.get_int64(); size >= 0) axis.size = size;
    } else if (message.tag() == 2) {
      axis.name = get_text(message);
    } else {
      message.skip();
    }
  }
  return axis;
}

void parse_tensor_type(Message message, ValueInfo& info) {
  while (message.next()) {
    if (message.tag() == 1) {
      if (const int64_t type = message.get_int64(); type != 0) info.dtype = to_dtype(type);
    } else if (message.tag() == 2) {
      info.shape.emplace();
      for (Message shape = message.get_message(); shape.next(1);) {
        info.shape->push_back(parse_axis(shape.get_message()));
      }
    } else {
      message.skip();
    }
  }
}

void parse_type(Message message, ValueInfo& info, int depth);

void parse_map_type(Message message, ValueInfo& info, int depth) {
  while (message.next()) {
    if (message.tag() == 1) {
      info.key_dtype = to_dtype(message.get_int64());
    } else if (message.tag() == 2) {
      parse_type(message.get_message(), info, depth + 1);
    } else {
      message.skip();
    }
  }
  info.shape.reset();  // a value is one element, whatever shape it declares
}

void parse_type(Message message, ValueInfo& info, int depth) {
  check_depth(depth);
  while (message.next()) {
    const uint32_t tag = message.tag();
    if (tag == type_field::Tensor || tag == type_field::SparseTensor) {
      parse_tensor_type(message.get_message(), info);
    } else if (tag == type_field::Sequence || tag == type_field::Optional) {
      (tag == type_field::Sequence ? info.sequence : info.optional) = true;
      for (Message wrapper = message.get_message(); wrapper.next(1);) {
        parse_type(wrapper.get_message(), info, depth + 1);
      }
    } else if (tag == type_field::Map) {
      parse_map_type(message.get_message(), info, depth);
    } else {
      message.skip();
    }
  }
}

ValueInfo parse_value_info(Message message) {
  ValueInfo info;
  while (message.next()) {
    if (message.tag() == 1) {
      info.name = get_text(message);
    } else if (message.tag() == 2) {
      parse_type(message.get_message(), info, 0);
    } else {
      message.skip();
    }
  }
  return info;
}

GraphDef parse_graph(Message message, Weights& weights, int depth);

// A writer may leave out a value that is zero, empty or the default.
void complete(Attribute& attribute) {
  using Kind = Attribute::Kind;
  if (attribute.kind == Kind::Float) attribute.floats.resize(1);
  if (attribute.kind == Kind::Int) attribute.ints.resize(1);
  if (attribute.kind == Kind::String) attribute.strings.resize(1);
  if (attribute.kind == Kind::Tensor && !attribute.tensor) attribute.kind = Kind::Other;
  if (attribute.kind == Kind::Graph && !attribute.graph) attribute.kind = Kind::Other;
}

Attribute parse_attribute(Message message, Weights& weights, int depth) {
  Attribute attribute;
  std::string floats;
  int64_t declared = 0;
  while (message.next()) {
    // The oldest files declare no type. The fields that hold values are in the order of the types.
    if (message.tag() >= attribute_field::Float && message.tag() <= attribute_field::Strings) {
      attribute.kind = static_cast<Attribute::Kind>(message.tag() - 1);
    }
    switch (message.tag()) {
      case attribute_field::Name: attribute.name = get_text(message); break;
      case attribute_field::Float:
      case attribute_field::Floats: append_fixed(message, floats); break;
      case attribute_field::Int:
      case attribute_field::Ints: append_integers(message, attribute.ints); break;
      case attribute_field::String:
      case attribute_field::Strings: attribute.strings.push_back(message.get_string()); break;
      case attribute_field::Tensor:
        attribute.tensor = weights.add(TensorDef(message.get_message()));
        break;
      case attribute_field::SparseTensor:
        attribute.tensor = weights.add(decode_sparse(message.get_message()).second);
        attribute.kind = Attribute::Kind::Tensor;
        break;
      case attribute_field::Graph:
        attribute.graph =
            std::make_shared<GraphDef>(parse_graph(message.get_message(), weights, depth + 1));
        break;
      case attribute_field::Type: declared = message.get_int64(); break;
      case attribute_field::Reference: attribute.reference = get_text(message); break;
      default: message.skip();
    }
  }
  if (declared > 0 && declared <= static_cast<int>(Attribute::Kind::Strings)) {
    attribute.kind = static_cast<Attribute::Kind>(declared);
  }
  attribute.floats.resize(floats.size() / sizeof(float));
  for (size_t i = 0; i < attribute.floats.size(); ++i) {
    std::memcpy(&attribute.floats[i], &floats[i * sizeof(float)], sizeof(float));
  }
  complete(attribute);
  return attribute;
}

NodeDef parse_node(Message message, Weights& weights, int depth) {
  NodeDef node;
  while (message.next()) {
    switch (message.tag()) {
      case node_field::Input: node.inputs.push_back(get_text(message)); break;
      case node_field::Output: node.outputs.push_back(get_text(message)); break;
      case node_field::Name: node.name = get_text(message); break;
      case node_field::OpType: node.op_type = get_text(message); break;
      case node_field::Attribute:
        node.attributes.push_back(parse_attribute(message.get_message(), weights, depth + 1));
        break;
      case node_field::Domain: node.domain = get_domain(message); break;
      case node_field::Overload: node.overload = get_text(message); break;
      default: message.skip();
    }
  }
  complete_node(node);
  return node;
}

GraphDef parse_graph(Message message, Weights& weights, int depth) {
  check_depth(depth);
  GraphDef graph;
  while (message.next()) {
    switch (message.tag()) {
      case graph_field::Node:
        graph.nodes.push_back(parse_node(message.get_message(), weights, depth + 1));
        break;
      case graph_field::Name: graph.name = get_text(message); break;
      case graph_field::Description: graph.description = get_text(message); break;
      case graph_field::Initializer: {
        const TensorDef tensor(message.get_message());
        add_initializer(graph, tensor.name, weights.add_initializer(tensor));
        break;
      }
      case graph_field::SparseInitializer: {
        const auto [name, tensor] = decode_sparse(message.get_message());
        add_initializer(graph, name, weights.add_initializer(name, tensor));
        break;
      }
      case graph_field::Input:
        graph.inputs.push_back(parse_value_info(message.get_message()));
        break;
      case graph_field::Output:
        graph.outputs.push_back(parse_value_info(message.get_message()));
        break;
      case graph_field::InnerValue:
        graph.inner_values.push_back(parse_value_info(message.get_message()));
        break;
      default: message.skip();
    }
  }
  sort_nodes(graph.nodes);
  return graph;
}

FunctionDef parse_function(Message message, Weights& weights) {
  FunctionDef function;
  while (message.next()) {
    switch (message.tag()) {
      case function_field::Name: function.name = get_text(message); break;
      case function_field::Domain: function.domain = get_domain(message); break;
      case function_field::Overload: function.overload = get_text(message); break;
      case function_field::Input:
        function.body.inputs.push_back({.name = get_text(message)});
        break;
      case function_field::Output:
        function.body.outputs.push_back({.name = get_text(message)});
        break;
      case function_field::Node:
        function.body.nodes.push_back(parse_node(message.get_message(), weights, 2));
        break;
      case function_field::Attribute: function.attributes.push_back(get_text(message)); break;
      case function_field::Default:
        function.defaults.push_back(parse_attribute(message.get_message(), weights, 2));
        break;
      case function_field::Opset: parse_opset(message.get_message(), function.opsets); break;
      default: message.skip();
    }
  }
  sort_nodes(function.body.nodes);
  return function;
}

}  // namespace

ModelDef parse_model(const std::string& skimmed, Weights& weights) {
  ModelDef model;
  ModelInfo& info = model.info;
  bool has_graph = false;
  for (Message message(skimmed); message.next();) {
    switch (message.tag()) {
      case model_field::IrVersion: model.ir_version = message.get_int64(); break;
      case model_field::Producer: info.producer = get_text(message); break;
      case model_field::Domain: info.domain = get_text(message); break;
      case model_field::Version: info.version = message.get_int64(); break;
      case model_field::Description: info.description = get_text(message); break;
      case model_field::Graph:
        model.graph = parse_graph(message.get_message(), weights, 1);
        has_graph = true;
        break;
      case model_field::Opset: parse_opset(message.get_message(), info.opsets); break;
      case model_field::Metadata: info.metadata.insert(get_entry(message)); break;
      case model_field::Function:
        model.functions.push_back(parse_function(message.get_message(), weights));
        break;
      default: message.skip();
    }
  }
  if (!has_graph) fail(ErrorCode::InvalidModel, "the data is not an ONNX model: it has no graph");
  if (info.opsets.empty()) {
    fail(ErrorCode::InvalidModel, "the model names no opset; it may have been cut short");
  }
  info.graph_name = model.graph.name;
  info.graph_description = model.graph.description;
  info.weight_bytes = weights.total_bytes();
  return model;
}

}  // namespace sanderling::onnx
