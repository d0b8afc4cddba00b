#include "onnx/file/write.h"

#include "onnx/file/fields.h"
#include "onnx/file/wire.h"

namespace sanderling::onnx {
namespace {

/// A nested one ends its message as it goes out of scope.
using Writer = protozero::pbf_writer;

void write_opsets(Writer& parent, uint32_t tag, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    Writer opset(parent, tag);
    opset.add_string(1, domain);
    opset.add_int64(2, version);
  }
}

void write_entries(Writer& parent, uint32_t tag,
                   const std::map<std::string, std::string>& entries) {
  for (const auto& [key, value] : entries) {
    Writer entry(parent, tag);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
}

/// Each is built apart, because protozero leaves out a nested message that is empty.
std::string type_of(const ValueInfo& value) {
  std::string type;
  const auto wrap = [&](uint32_t tag) {
    std::string outer;
    Writer(outer).add_message(tag, type);
    type = outer;
  };
  Writer(type).add_int32(1, static_cast<int>(value.dtype));
  if (value.shape) {
    std::string shape;
    for (const Axis& axis : *value.shape) {
      std::string dim;
      if (axis.size) Writer(dim).add_int64(1, *axis.size);
      if (!axis.size && !axis.name.empty()) Writer(dim).add_string(2, axis.name);
      Writer(shape).add_message(1, dim);
    }
    Writer(type).add_message(2, shape);
  }
  wrap(type_field::Tensor);
  if (value.is_map()) {
    wrap(2);
    Writer(type).add_int32(1, static_cast<int>(value.key_dtype));
    wrap(type_field::Map);
  }
  for (const auto& [is_wrapped, tag] : {std::pair{value.sequence, type_field::Sequence},
                                        std::pair{value.optional, type_field::Optional}}) {
    if (!is_wrapped) continue;
    wrap(1);
    wrap(tag);
  }
  return type;
}

void write_values(Writer& graph, uint32_t tag, const std::vector<ValueInfo>& values) {
  for (const ValueInfo& value : values) {
    Writer out(graph, tag);
    out.add_string(1, value.name);
    if (value.dtype != DType::Undefined) out.add_message(2, type_of(value));
  }
}

void write_plain_values(Writer& out, const Attribute& attribute) {
  // The fields that hold values are in the order of the types.
  const uint32_t tag = static_cast<uint32_t>(attribute.kind) + 1;
  for (const float number : attribute.floats) out.add_float(tag, number);
  for (const int64_t number : attribute.ints) out.add_int64(tag, number);
  for (const std::string& string : attribute.strings) out.add_bytes(tag, string);
}

class ModelWriter {
 public:
  ModelWriter(Constants& constants, const StoreOutside& outside)
      : constants_(constants), outside_(outside) {}

  Task<> graph(Writer& parent, uint32_t tag, const GraphDef& def) {
    Writer out(parent, tag);
    for (const NodeDef& each : def.nodes) co_await node(out, graph_field::Node, each);
    out.add_string(graph_field::Name, def.name.empty() ? "graph" : def.name);
    for (const std::string& name : def.initializer_order) {
      const auto found = def.initializers.find(name);
      if (found == def.initializers.end()) continue;
      co_await tensor(out, graph_field::Initializer, found->second, name);
    }
    out.add_string(graph_field::Description, def.description);
    write_values(out, graph_field::Input, def.inputs);
    write_values(out, graph_field::Output, def.outputs);
  }

  Task<> function(Writer& parent, uint32_t tag, const FunctionDef& def) {
    Writer out(parent, tag);
    out.add_string(function_field::Name, def.name);
    out.add_string(function_field::Domain, def.domain);
    if (!def.overload.empty()) out.add_string(function_field::Overload, def.overload);
    for (const ValueInfo& value : def.body.inputs)
      out.add_string(function_field::Input, value.name);
    for (const ValueInfo& value : def.body.outputs)
      out.add_string(function_field::Output, value.name);
    for (const std::string& name : def.attributes) out.add_string(function_field::Attribute, name);
    for (const NodeDef& each : def.body.nodes) co_await node(out, function_field::Node, each);
    for (const Attribute& each : def.defaults)
      co_await attribute(out, function_field::Default, each);
    write_opsets(out, function_field::Opset, def.opsets);
  }

 private:
  Task<> node(Writer& parent, uint32_t tag, const NodeDef& def) {
    Writer out(parent, tag);
    for (const std::string& name : def.inputs) out.add_string(node_field::Input, name);
    for (const std::string& name : def.outputs) out.add_string(node_field::Output, name);
    out.add_string(node_field::Name, def.name);
    out.add_string(node_field::OpType, def.op_type);
    if (!def.domain.empty()) out.add_string(node_field::Domain, def.domain);
    if (!def.overload.empty()) out.add_string(node_field::Overload, def.overload);
    for (const Attribute& each : def.attributes)
      co_await attribute(out, node_field::Attribute, each);
  }

  Task<> attribute(Writer& parent, uint32_t tag, const Attribute& def) {
    Writer out(parent, tag);
    out.add_string(attribute_field::Name, def.name);
    out.add_int32(attribute_field::Type, static_cast<int>(def.kind));
    if (!def.reference.empty()) {
      out.add_string(attribute_field::Reference, def.reference);
    } else if (def.kind == Attribute::Kind::Other) {
      fail(ErrorCode::Unsupported, "the attribute '{}' is of a type that cannot be written",
           def.name);
    } else if (def.kind == Attribute::Kind::Tensor) {
      co_await tensor(out, attribute_field::Tensor, def.tensor, "");
    } else if (def.kind == Attribute::Kind::Graph) {
      co_await graph(out, attribute_field::Graph, *def.graph);
    } else {
      write_plain_values(out, def);
    }
  }

  Task<> tensor(Writer& parent, uint32_t tag, const Constant* constant, std::string name) {
    constexpr uint64_t kMostBytes = 2'000'000'000;
    if (outside_ && refer_outside(parent, tag, *constant, name)) co_return;
    tensor_bytes_ += constant->bytes();
    if (tensor_bytes_ > kMostBytes) {
      fail(ErrorCode::Unsupported, "the weights take more than the 2 GB that one ONNX file holds");
    }
    const Tensor elements = co_await constants_.load(constant);
    parent.add_message(tag, to_tensor_proto(elements, name));
  }

  bool refer_outside(Writer& parent, uint32_t tag, const Constant& constant,
                     const std::string& name) {
    enum { kDims = 1, kType = 2, kName = 8, kEntry = 13, kLocation = 14, kExternal = 1 };
    const std::map<std::string, std::string> entries = outside_(constant);
    if (entries.empty()) return false;
    Writer out(parent, tag);
    for (const int64_t length : constant.shape) out.add_int64(kDims, length);
    out.add_int32(kType, static_cast<int>(constant.dtype));
    out.add_string(kName, name);
    write_entries(out, kEntry, entries);
    out.add_int32(kLocation, kExternal);
    return true;
  }

  Constants& constants_;
  const StoreOutside& outside_;
  uint64_t tensor_bytes_ = 0;
};

}  // namespace

Task<std::string> write_model(const ModelDef& model, Constants& constants, StoreOutside outside) {
  const ModelInfo& info = model.info;
  std::string bytes;
  Writer out(bytes);
  out.add_int64(model_field::IrVersion, model.ir_version);
  out.add_string(model_field::Producer, info.producer);
  out.add_string(model_field::Domain, info.domain);
  out.add_int64(model_field::Version, info.version);
  out.add_string(model_field::Description, info.description);
  ModelWriter writer(constants, outside);
  co_await writer.graph(out, model_field::Graph, model.graph);
  write_opsets(out, model_field::Opset, info.opsets);
  write_entries(out, model_field::Metadata, info.metadata);
  for (const FunctionDef& function : model.functions)
    co_await writer.function(out, model_field::Function, function);
  co_return bytes;
}

}  // namespace sanderling::onnx
