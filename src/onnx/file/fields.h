// The field numbers of onnx.proto.
#pragma once

#include <cstdint>

namespace sanderling::onnx {

namespace model_field {
enum : uint32_t {
  IrVersion = 1,
  Producer = 2,
  Domain = 4,
  Version = 5,
  Description = 6,
  Graph = 7,
  Opset = 8,
  Metadata = 14,
  Function = 25,
};
}

namespace function_field {
enum : uint32_t {
  Name = 1,
  Input = 4,
  Output = 5,
  Attribute = 6,
  Node = 7,
  Opset = 9,
  Domain = 10,
  Default = 11,
  Overload = 13,
};
}

namespace graph_field {
enum : uint32_t {
  Node = 1,
  Name = 2,
  Initializer = 5,
  Description = 10,
  Input = 11,
  Output = 12,
  InnerValue = 13,
  SparseInitializer = 15,
};
}

namespace node_field {
enum : uint32_t { Input = 1, Output, Name, OpType, Attribute, Domain = 7, Overload };
}

namespace attribute_field {
enum : uint32_t {
  Name = 1,
  Float,
  Int,
  String,
  Tensor,
  Graph,
  Floats,
  Ints,
  Strings,
  Type = 20,
  Reference,
  SparseTensor,
};
}

namespace type_field {
enum : uint32_t { Tensor = 1, Sequence = 4, Map = 5, SparseTensor = 8, Optional = 9 };
}

namespace tensor_field {
enum : uint32_t {
  Dims = 1,
  Type,
  Floats = 4,
  Int32s,
  Strings,
  Int64s,
  Name,
  Raw,
  Doubles,
  Uint64s,
  External = 13,
  Location,
  // Ours: where skim() left the elements.
  SkippedOffset = 1000,
  SkippedLength,
};
}

namespace sparse_field {
enum : uint32_t { Values = 1, Indices, Dims };
}

/// Messages nest no deeper. Protobuf's own parsers stop at 100.
constexpr int kMaxNesting = 128;

}  // namespace sanderling::onnx
