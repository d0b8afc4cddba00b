#include "nudge.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "onnx/file/fields.h"

namespace sanderling::cli {
namespace {

using Message = protozero::pbf_reader;
constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;

void nudge(std::span<std::byte> floats, std::mt19937& random) {
  constexpr uint32_t kLowBits = (1 << 12) - 1;
  for (size_t at = 0; at + sizeof(float) <= floats.size(); at += sizeof(float)) {
    uint32_t bits = 0;
    std::memcpy(&bits, &floats[at], sizeof bits);
    // A round number may be an exponent, a size or a mask, and has to stay what it is.
    if ((bits & kLowBits) == 0 || !std::isfinite(std::bit_cast<float>(bits))) continue;
    bits ^= random() & kLowBits;
    std::memcpy(&floats[at], &bits, sizeof bits);
  }
}

}  // namespace

void nudge_weights(std::string& model, std::mt19937& random) {
  using namespace onnx;
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(model));
  for (Message file(model); file.next(model_field::Graph, kBytes);) {
    for (Message graph = file.get_message(); graph.next(graph_field::Initializer, kBytes);) {
      const Message tensor = graph.get_message();
      Message type = tensor;
      if (!type.next(tensor_field::Type, protozero::pbf_wire_type::varint)) continue;
      if (type.get_int64() != static_cast<int>(DType::F32)) continue;
      for (const uint32_t tag : {tensor_field::Raw, tensor_field::Floats}) {
        for (Message field = tensor; field.next(tag, kBytes);) {
          const protozero::data_view elements = field.get_view();
          nudge(bytes.subspan(elements.data() - model.data(), elements.size()), random);
        }
      }
    }
  }
}

Inputs nudged(Inputs inputs, std::mt19937& random) {
  for (auto& [name, value] : inputs.values) {
    auto* tensor = std::get_if<Tensor>(&value);
    if (!tensor || tensor->dtype() != DType::F32) continue;
    *tensor = Tensor::copy_of(DType::F32, tensor->shape(), tensor->bytes());
    nudge(tensor->bytes(), random);
  }
  return inputs;
}

}  // namespace sanderling::cli
