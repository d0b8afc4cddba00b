#include "onnx/file/tensor_proto.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/scalar.h"
#include "onnx/file/fields.h"

namespace sanderling {
namespace onnx {
namespace {

// Elements narrower than a byte follow each other in a file, the lowest bits first.
void unpack(std::string_view bytes, int bits, std::span<std::byte> elements) {
  for (size_t i = 0, bit = 0; i < elements.size(); ++i, bit += bits) {
    const int pair = static_cast<uint8_t>(bytes[bit / 8]) |
                     static_cast<uint8_t>(bytes[(bit + bits - 1) / 8]) << 8;
    elements[i] = static_cast<std::byte>((pair >> (bit % 8)) & ((1 << bits) - 1));
  }
}

std::string pack(std::span<const std::byte> elements, int bits) {
  std::string bytes((elements.size() * bits + 7) / 8, 0);
  for (size_t i = 0, bit = 0; i < elements.size(); ++i, bit += bits) {
    const int pair = (std::to_integer<int>(elements[i]) & ((1 << bits) - 1)) << (bit % 8);
    const size_t last = (bit + bits - 1) / 8;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | pair);
    bytes[last] = static_cast<char>(bytes[last] | pair >> 8);
  }
  return bytes;
}

// Where each of a sparse tensor's values goes in the dense one.
std::vector<int64_t> flat_positions(const Tensor& indices, int64_t count,
                                    const std::vector<int64_t>& shape) {
  const bool flat = indices.shape().size() == 1;
  const std::vector<int64_t> lengths = flat ? std::vector{element_count(shape)} : shape;
  if (!is_integer(indices.dtype()) || indices.size() != count * std::ssize(lengths)) {
    fail(ErrorCode::InvalidModel, "a sparse tensor has {} values, but indices of type {}{}", count,
         name_of(indices.dtype()), describe(indices.shape()));
  }
  std::vector<int64_t> positions(count);
  const std::byte* next = indices.bytes().data();
  for (int64_t& position : positions) {
    for (const int64_t length : lengths) {
      const int64_t index = load_scalar(indices.dtype(), next);
      if (index < 0 || index >= length) {
        fail(ErrorCode::InvalidModel, "a sparse tensor of shape {} has the index {}",
             describe(shape), index);
      }
      position = position * length + index;
      next += size_of(indices.dtype());
    }
  }
  return positions;
}

}  // namespace

DType to_dtype(int64_t number) {
  if (number == 14 || number == 15) fail(ErrorCode::Unsupported, "complex types are not supported");
  if (number <= 0 || number > UINT8_MAX || !is_known(static_cast<DType>(number))) {
    fail(ErrorCode::InvalidModel, "{} is not the number of an element type", number);
  }
  return static_cast<DType>(number);
}

TensorDef::TensorDef(Message message) {
  int64_t type = 0;
  std::vector<int64_t> integers;
  while (message.next()) {
    switch (message.tag()) {
      case tensor_field::Dims: append_integers(message, shape); break;
      case tensor_field::Type: type = message.get_int64(); break;
      case tensor_field::Name: name = get_text(message); break;
      case tensor_field::Raw:
      case tensor_field::Floats:
      case tensor_field::Doubles: append_fixed(message, bytes); break;
      case tensor_field::Int32s:
      case tensor_field::Int64s:
      case tensor_field::Uint64s: append_integers(message, integers); break;
      case tensor_field::Strings: strings.push_back(message.get_string()); break;
      case tensor_field::External:
        external.insert(get_entry(message, [](Message& entry) { return entry.get_string(); }));
        break;
      case tensor_field::Location: is_external = message.get_int64() == 1; break;
      case tensor_field::SkippedOffset: skipped_offset = message.get_uint64(); break;
      case tensor_field::SkippedLength: skipped_length = message.get_uint64(); break;
      default: message.skip();
    }
  }
  dtype = to_dtype(type);
  // Each integer holds the bits of one element, or one byte of packed elements.
  for (const int64_t& integer : integers) {
    bytes.append(reinterpret_cast<const char*>(&integer), size_of(dtype));
  }
  if (bits_of(dtype) == 6 && !integers.empty()) bytes = pack(std::as_bytes(std::span(bytes)), 6);
}

uint64_t TensorDef::stored_bytes() const {
  if (dtype == DType::String) fail(ErrorCode::InvalidModel, "strings cannot be raw data");
  if (std::ranges::any_of(shape, [](int64_t length) { return length < 0; })) {
    fail(ErrorCode::InvalidModel, "the shape {} has a negative length", describe(shape));
  }
  const auto count = static_cast<uint64_t>(element_count(shape));
  return count / 8 * bits_of(dtype) + (count % 8 * bits_of(dtype) + 7) / 8;
}

void TensorDef::check_stored_bytes(uint64_t count) const {
  if (count != stored_bytes()) {
    fail(ErrorCode::InvalidModel, "{}{} takes {} bytes, but {} are there", name_of(dtype),
         describe(shape), stored_bytes(), count);
  }
}

Tensor TensorDef::decode() const {
  if (is_external) fail(ErrorCode::Unsupported, "the data of '{}' is in another file", name);
  if (dtype == DType::String) {
    if (std::ssize(strings) != element_count(shape)) {
      fail(ErrorCode::InvalidModel, "the shape {} does not fit {} strings", describe(shape),
           strings.size());
    }
    return {strings, shape};
  }
  check_stored_bytes(bytes.size());
  Tensor tensor = uninitialized_tensor(dtype, shape);
  if (dtype == DType::Bool) {
    std::ranges::transform(bytes, tensor.elements<bool>().begin(), [](char c) { return c != 0; });
  } else if (bits_of(dtype) < 8) {
    unpack(bytes, bits_of(dtype), tensor.bytes());
  } else {
    std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes().begin());
  }
  return tensor;
}

Tensor densify(const Tensor& values, const Tensor& indices, const std::vector<int64_t>& shape) {
  const std::vector<int64_t> positions = flat_positions(indices, values.size(), shape);
  if (values.dtype() == DType::String) {
    const std::vector<std::string> given = values.strings();
    std::vector<std::string> strings(element_count(shape));
    for (size_t i = 0; i < positions.size(); ++i) strings[positions[i]] = given[i];
    return {std::move(strings), shape};
  }
  Tensor dense(values.dtype(), shape);
  const size_t width = size_of(values.dtype());
  for (size_t i = 0; i < positions.size(); ++i) {
    std::memcpy(&dense.bytes()[positions[i] * width], &values.bytes()[i * width], width);
  }
  return dense;
}

std::pair<std::string, Tensor> decode_sparse(Message message) {
  std::string name;
  Tensor values, indices;
  std::vector<int64_t> shape;
  while (message.next()) {
    if (message.tag() == sparse_field::Values) {
      const TensorDef def(message.get_message());
      name = def.name;
      values = def.decode();
    } else if (message.tag() == sparse_field::Indices) {
      indices = TensorDef(message.get_message()).decode();
    } else if (message.tag() == sparse_field::Dims) {
      append_integers(message, shape);
    } else {
      message.skip();
    }
  }
  if (!values || !indices) {
    fail(ErrorCode::InvalidModel, "a sparse tensor lacks its values or its indices");
  }
  return {name, densify(values, indices, shape)};
}

}  // namespace onnx

Tensor parse_tensor_proto(std::span<const std::byte> bytes) {
  try {
    const onnx::Message message(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return onnx::TensorDef(message).decode();
  } catch (const protozero::exception&) {
    fail(ErrorCode::InvalidArgument, "not a TensorProto: the data is not valid protobuf");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidModel) throw;
    fail(ErrorCode::InvalidArgument, "not a TensorProto: {}", error.what());
  }
}

std::string to_tensor_proto(const Tensor& tensor, const std::string& name) {
  namespace field = onnx::tensor_field;
  std::string result;
  protozero::pbf_writer writer(result);
  for (const int64_t length : tensor.shape()) writer.add_int64(field::Dims, length);
  writer.add_int32(field::Type, static_cast<int>(tensor.dtype()));
  writer.add_string(field::Name, name);
  if (tensor.dtype() == DType::String) {
    for (const std::string& string : tensor.strings()) writer.add_bytes(field::Strings, string);
  } else if (tensor.bytes().size() > INT32_MAX) {
    fail(ErrorCode::InvalidArgument, "'{}' is larger than the 2 GB that a TensorProto holds", name);
  } else if (bits_of(tensor.dtype()) < 8) {
    writer.add_bytes(field::Raw, onnx::pack(tensor.bytes(), bits_of(tensor.dtype())));
  } else {
    const auto bytes = tensor.bytes();
    writer.add_bytes(field::Raw, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return result;
}

}  // namespace sanderling
