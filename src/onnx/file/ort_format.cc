#include "onnx/file/ort_format.h"

#include "onnx/file/flat_table.h"
#include "onnx/file/sort.h"

namespace sanderling::onnx {
namespace {

// The places of the fields that we read, in ONNX Runtime's schema. The rest tell of its kernels,
// and of optimisations that it has yet to make.
// clang-format off
namespace of_session { enum { Version, Model }; }
namespace of_model {
enum { IrVersion, Opsets, Producer, Domain = 4, Version, Description, Graph, GraphDescription, Metadata };
}
namespace of_pair { enum { Key, Value }; }
namespace of_graph { enum { Initializers, Values, Nodes, Inputs = 5, Outputs, SparseInitializers }; }
namespace of_node { enum { Name, Domain = 2, OpType = 5, Inputs = 8, Outputs, Attributes }; }
namespace of_attribute {
enum { Name, Kind = 2, Float, Int, String, Tensor, Graph, Floats, Ints, Strings };
}
namespace of_tensor { enum { Name, Dims = 2, Type, Bytes, Strings, ExternalOffset }; }
namespace of_sparse { enum { Values, Indices, Dims }; }
namespace of_value { enum { Name, Type = 2 }; }
namespace of_type { enum { Kind = 1, Details }; }
namespace of_tensor_type { enum { Element, Shape }; }
namespace of_axis { enum { Kind, Size, Name }; }
// clang-format on

constexpr char kNewestVersion = '6';
constexpr int kMostDepth = 40;

std::string text_of(const FlatTable& table, int field) { return as_text(table.string(field)); }

std::string domain_of(const FlatTable& table, int field) {
  const std::string domain = text_of(table, field);
  return domain == "ai.onnx" ? "" : domain;
}

std::vector<std::string> names_of(const FlatTable& table, int field) {
  std::vector<std::string> names = table.strings(field);
  for (std::string& name : names) name = as_text(name);
  return names;
}

void check_depth(int depth) {
  if (depth > kMostDepth) fail(ErrorCode::InvalidModel, "graphs or types are nested too deeply");
}

void read_tensor_type(const FlatTable& type, ValueInfo& info) {
  enum : int8_t { kFixed = 1 };
  if (const auto element = type.number<int32_t>(of_tensor_type::Element)) {
    info.dtype = to_dtype(element);
  }
  const FlatTable shape = type.table(of_tensor_type::Shape);
  if (!shape) return;
  info.shape.emplace();
  for (const FlatTable& dimension : shape.tables(0)) {
    const FlatTable stored = dimension.table(0);
    Axis axis{.name = text_of(stored, of_axis::Name)};
    const auto size = stored.number<int64_t>(of_axis::Size);
    if (stored.number<int8_t>(of_axis::Kind) == kFixed && size >= 0) axis.size = size;
    info.shape->push_back(std::move(axis));
  }
}

void read_type(const FlatTable& type, ValueInfo& info, int depth) {
  enum : uint8_t { kTensor = 1, kSequence, kMap };
  check_depth(depth);
  const FlatTable details = type.table(of_type::Details);
  const auto kind = type.number<uint8_t>(of_type::Kind);
  if (kind == kTensor) {
    read_tensor_type(details, info);
  } else if (kind == kSequence) {
    info.sequence = true;
    read_type(details.table(0), info, depth + 1);
  } else if (kind == kMap) {
    read_type(details.table(of_pair::Value), info, depth + 1);
    info.key_dtype = to_dtype(details.number<int32_t>(of_pair::Key));
    info.shape.reset();
  }
}

class Reader {
 public:
  Reader(std::span<const std::byte> bytes, Weights& weights) : file_(bytes), weights_(weights) {}

  ModelDef model() {
    const FlatTable session = FlatTable::root_of(file_);
    const FlatTable stored = session.table(of_session::Model);
    FlatFile::check(static_cast<bool>(stored.table(of_model::Graph)));
    const std::string version = text_of(session, of_session::Version);
    if (version.size() != 1 || version[0] < '1' || version[0] > kNewestVersion) {
      fail(ErrorCode::Unsupported, "the .ort file is of version '{}', and the newest known is {}",
           version.substr(0, 16), kNewestVersion);
    }
    ModelDef model{stored.number<int64_t>(of_model::IrVersion),
                   graph(stored.table(of_model::Graph), 0)};
    ModelInfo& info = model.info;
    for (const FlatTable& opset : stored.tables(of_model::Opsets)) {
      info.opsets[domain_of(opset, of_pair::Key)] = opset.number<int64_t>(of_pair::Value);
    }
    for (const FlatTable& entry : stored.tables(of_model::Metadata)) {
      info.metadata.emplace(text_of(entry, of_pair::Key), text_of(entry, of_pair::Value));
    }
    info.producer = text_of(stored, of_model::Producer);
    info.domain = text_of(stored, of_model::Domain);
    info.version = stored.number<int64_t>(of_model::Version);
    info.description = text_of(stored, of_model::Description);
    info.graph_description = text_of(stored, of_model::GraphDescription);
    info.weight_bytes = weights_.total_bytes();
    return model;
  }

 private:
  TensorDef tensor(const FlatTable& stored, bool may_skip) {
    TensorDef def;
    def.name = text_of(stored, of_tensor::Name);
    if (stored.number<int64_t>(of_tensor::ExternalOffset, -1) >= 0) {
      fail(ErrorCode::Unsupported, "the data of '{}' is in another file", def.name);
    }
    def.dtype = to_dtype(stored.number<int32_t>(of_tensor::Type));
    def.shape = stored.numbers<int64_t>(of_tensor::Dims);
    def.strings = stored.strings(of_tensor::Strings);
    const std::string_view bytes = stored.bytes(of_tensor::Bytes);
    if (may_skip && bytes.size() > Constants::kSmallBytes) {
      def.skipped_offset = bytes.data() - reinterpret_cast<const char*>(file_.start);
      def.skipped_length = bytes.size();
    } else {
      file_.spend(bytes.size());
      def.bytes = bytes;
    }
    return def;
  }

  Attribute attribute(const FlatTable& stored, int depth) {
    using Kind = Attribute::Kind;
    Attribute read{text_of(stored, of_attribute::Name),
                   static_cast<Kind>(stored.number<int32_t>(of_attribute::Kind))};
    switch (read.kind) {
      case Kind::Float: read.floats = {stored.number<float>(of_attribute::Float)}; break;
      case Kind::Int: read.ints = {stored.number<int64_t>(of_attribute::Int)}; break;
      case Kind::String: read.strings = {stored.string(of_attribute::String)}; break;
      case Kind::Floats: read.floats = stored.numbers<float>(of_attribute::Floats); break;
      case Kind::Ints: read.ints = stored.numbers<int64_t>(of_attribute::Ints); break;
      case Kind::Strings: read.strings = stored.strings(of_attribute::Strings); break;
      case Kind::Tensor:
        read.tensor = weights_.add(tensor(stored.table(of_attribute::Tensor), true));
        break;
      case Kind::Graph:
        read.graph =
            std::make_shared<GraphDef>(graph(stored.table(of_attribute::Graph), depth + 1));
        break;
      default: read.kind = Kind::Other;
    }
    return read;
  }

  NodeDef node(const FlatTable& stored, int depth) {
    NodeDef read{.name = text_of(stored, of_node::Name),
                 .op_type = text_of(stored, of_node::OpType),
                 .domain = domain_of(stored, of_node::Domain),
                 .inputs = names_of(stored, of_node::Inputs),
                 .outputs = names_of(stored, of_node::Outputs)};
    for (const FlatTable& each : stored.tables(of_node::Attributes)) {
      read.attributes.push_back(attribute(each, depth));
    }
    complete_node(read);
    return read;
  }

  /// The graph names its inputs and outputs, and has the types of all its values in one list.
  void read_values(const FlatTable& stored, GraphDef& graph) {
    std::map<std::string, FlatTable> types;
    for (const FlatTable& value : stored.tables(of_graph::Values)) {
      types.emplace(text_of(value, of_value::Name), value.table(of_value::Type));
    }
    const auto described = [&](const std::string& name) {
      ValueInfo info{.name = name};
      if (const auto type = types.find(name); type != types.end()) read_type(type->second, info, 0);
      return info;
    };
    for (const std::string& name : names_of(stored, of_graph::Inputs)) {
      graph.inputs.push_back(described(name));
    }
    for (const std::string& name : names_of(stored, of_graph::Outputs)) {
      graph.outputs.push_back(described(name));
    }
    for (const auto& [name, type] : types) graph.inner_values.push_back(described(name));
  }

  GraphDef graph(const FlatTable& stored, int depth) {
    check_depth(depth);
    GraphDef read;
    for (const FlatTable& each : stored.tables(of_graph::Initializers)) {
      const TensorDef def = tensor(each, true);
      add_initializer(read, def.name, weights_.add_initializer(def));
    }
    for (const FlatTable& each : stored.tables(of_graph::SparseInitializers)) {
      const TensorDef values = tensor(each.table(of_sparse::Values), false);
      const Tensor dense =
          densify(values.decode(), tensor(each.table(of_sparse::Indices), false).decode(),
                  each.numbers<int64_t>(of_sparse::Dims));
      add_initializer(read, values.name, weights_.add_initializer(values.name, dense));
    }
    read_values(stored, read);
    for (const FlatTable& each : stored.tables(of_graph::Nodes)) {
      read.nodes.push_back(node(each, depth));
    }
    sort_nodes(read.nodes);
    return read;
  }

  FlatFile file_;
  Weights& weights_;
};

}  // namespace

ModelDef parse_ort_format(std::span<const std::byte> file, Weights& weights) {
  Tensor aligned;
  if (reinterpret_cast<uintptr_t>(file.data()) % sizeof(int64_t) != 0) {
    aligned = Tensor::copy_of(DType::U8, {std::ssize(file)}, file);
    file = aligned.bytes();
  }
  return Reader(file, weights).model();
}

}  // namespace sanderling::onnx
