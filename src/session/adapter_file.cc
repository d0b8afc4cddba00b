// Reads and writes the format of adapter.fbs.
#include <cstring>

#include "adapter_generated.h"
#include "base/buffer.h"
#include "base/fail.h"
#include "base/scalar.h"
#include "onnx/file/tensor_proto.h"
#include "onnx/file/utf8.h"
#include "sanderling/adapter.h"

namespace sanderling {
namespace {

constexpr size_t kMostBytes = 2'000'000'000;

void check_type(const std::string& name, DType type) {
  if (type != DType::String && bits_of(type) >= 8) return;
  fail(ErrorCode::Unsupported, "'{}' is {}, which an adapter cannot hold", name, name_of(type));
}

/// A shape past every limit is the file's fault, and no lack of memory.
bool takes_up(DType type, std::span<const int64_t> shape, size_t bytes) try {
  return byte_count(type, shape) == bytes;
} catch (const Error&) {
  return false;
}

Tensor tensor_of(const stored::Weight& weight, const std::string& name) {
  const DType type = onnx::to_dtype(weight.data_type());
  check_type(name, type);
  std::vector<int64_t> shape(weight.dims()->size());
  // The verifier does not ask that they be aligned.
  if (!shape.empty()) std::memcpy(shape.data(), weight.dims()->Data(), shape.size() * 8);
  const auto bytes = std::as_bytes(std::span(weight.bytes()->data(), weight.bytes()->size()));
  if (!takes_up(type, shape, bytes.size())) {
    fail(ErrorCode::InvalidModel, "'{}' is {}{}, but has {} bytes", name, name_of(type),
         describe(shape), bytes.size());
  }
  Tensor tensor = Tensor::copy_of(type, std::move(shape), bytes);
  if (type == DType::Bool) {
    for (std::byte& truth : tensor.bytes()) truth = std::byte{truth != std::byte{0}};
  }
  return tensor;
}

AdapterFile verify_and_read(std::span<const std::byte> given) {
  if (given.size() < 8 || !stored::AdapterBufferHasIdentifier(given.data())) {
    fail(ErrorCode::InvalidModel, "it does not start as one does");
  }
  if (given.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) fail(ErrorCode::Unsupported, "it is over 2 GB");
  // Aligned, and beyond the reach of whoever else writes to the file.
  const Tensor copy = Tensor::copy_of(DType::U8, {std::ssize(given)}, given);
  flatbuffers::Verifier verifier(copy.elements<uint8_t>().data(), given.size());
  if (!stored::VerifyAdapterBuffer(verifier)) {
    fail(ErrorCode::InvalidModel, "it is damaged or cut short");
  }
  const stored::Adapter& adapter = *stored::GetAdapter(copy.bytes().data());
  if (adapter.format_version() != AdapterFile::kFormatVersion) {
    fail(ErrorCode::Unsupported, "it has format version {}, and this release reads {}",
         adapter.format_version(), AdapterFile::kFormatVersion);
  }
  if (!adapter.weights()) fail(ErrorCode::InvalidModel, "it has no list of parameters");

  AdapterFile file{{}, adapter.adapter_version(), adapter.model_version()};
  uint64_t spent = 0;
  for (const stored::Weight* weight : *adapter.weights()) {
    if (!weight->name() || !weight->dims() || !weight->bytes()) {
      fail(ErrorCode::InvalidModel, "a parameter lacks its name, its shape or its elements");
    }
    // Tables can share their parts, so a small file could stand for any amount.
    spent += uint64_t{weight->name()->size()} + weight->dims()->size() + weight->bytes()->size();
    if (spent > given.size()) fail(ErrorCode::InvalidModel, "its parts overlap");
    const std::string name = onnx::as_text(weight->name()->string_view());
    Tensor& tensor = file.parameters[name];
    if (tensor) fail(ErrorCode::InvalidModel, "it has '{}' twice", name);
    tensor = tensor_of(*weight, name);
  }
  return file;
}

}  // namespace

AdapterFile AdapterFile::parse(std::span<const std::byte> bytes, const std::string& name) {
  try {
    return verify_and_read(bytes);
  } catch (const Error& error) {
    fail(error.code() == ErrorCode::InvalidArgument ? ErrorCode::InvalidModel : error.code(),
         "cannot read the adapter{}: {}", name.empty() ? "" : text(" '{}'", name), error.what());
  }
}

std::vector<std::byte> AdapterFile::serialize() const {
  flatbuffers::FlatBufferBuilder out;
  std::vector<flatbuffers::Offset<stored::Weight>> weights;
  for (const auto& [name, tensor] : parameters) {
    if (!tensor) fail(ErrorCode::InvalidArgument, "'{}' is a default-constructed tensor", name);
    check_type(name, tensor.dtype());
    const std::span<const std::byte> bytes = tensor.bytes();
    if (uint64_t{out.GetSize()} + name.size() + bytes.size() > kMostBytes) {
      fail(ErrorCode::Unsupported, "an adapter holds at most 2 GB");
    }
    // ONNX Runtime computes on them where they lie in the file.
    out.ForceVectorAlignment(bytes.size(), 1, sizeof(int64_t));
    const auto elements =
        out.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    const auto dims = out.CreateVector(tensor.shape());
    weights.push_back(stored::CreateWeight(out, out.CreateString(name), dims,
                                           static_cast<int>(tensor.dtype()), elements));
  }
  stored::FinishAdapterBuffer(out, stored::CreateAdapterDirect(out, kFormatVersion, adapter_version,
                                                               model_version, &weights));
  const auto written = std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize()));
  return {written.begin(), written.end()};
}

LoraAdapter::LoraAdapter(std::span<const std::byte> bytes, const std::string& name)
    : file_(std::make_shared<AdapterFile>(AdapterFile::parse(bytes, name))) {}

}  // namespace sanderling
