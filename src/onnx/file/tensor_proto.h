#pragma once

#include <map>
#include <optional>

#include "onnx/file/wire.h"
#include "sanderling/tensor.h"

namespace sanderling::onnx {

/// Throws unless Sanderling has a type of that number.
DType to_dtype(int64_t number);

/// A TensorProto, whose elements are in one of three places.
struct TensorDef {
  TensorDef() = default;
  explicit TensorDef(Message message);

  /// How many bytes the elements take in a file.
  uint64_t stored_bytes() const;
  /// Throws unless that is `count`.
  void check_stored_bytes(uint64_t count) const;
  /// The elements, which must be in the message.
  Tensor decode() const;

  std::string name;
  DType dtype = DType::Undefined;
  std::vector<int64_t> shape;

  // In the message:
  std::string bytes;
  std::vector<std::string> strings;
  // Left in the model's source:
  std::optional<uint64_t> skipped_offset;
  uint64_t skipped_length = 0;
  // In another file:
  bool is_external = false;
  std::map<std::string, std::string> external;
};

/// Zeros, with `values` at `indices`.
Tensor densify(const Tensor& values, const Tensor& indices, const std::vector<int64_t>& shape);
/// A SparseTensorProto's name and dense form.
std::pair<std::string, Tensor> decode_sparse(Message message);

}  // namespace sanderling::onnx
