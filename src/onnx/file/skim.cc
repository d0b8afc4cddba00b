#include "onnx/file/skim.h"

#include <algorithm>

#include "graph/constant.h"
#include "onnx/file/fields.h"
#include "onnx/file/wire.h"

namespace sanderling::onnx {
namespace {

using protozero::pbf_wire_type;

enum class Part { Other, Model, Function, Graph, Node, Attribute, Tensor, Elements };

// The paths from a model to the elements of its tensors.
constexpr struct {
  Part parent;
  uint32_t tag;
  Part child;
} kPaths[] = {
    {Part::Model, model_field::Graph, Part::Graph},
    {Part::Model, model_field::Function, Part::Function},
    {Part::Function, function_field::Node, Part::Node},
    {Part::Graph, graph_field::Node, Part::Node},
    {Part::Graph, graph_field::Initializer, Part::Tensor},
    {Part::Node, node_field::Attribute, Part::Attribute},
    {Part::Attribute, attribute_field::Tensor, Part::Tensor},
    {Part::Attribute, attribute_field::Graph, Part::Graph},
    {Part::Tensor, tensor_field::Raw, Part::Elements},
    {Part::Tensor, tensor_field::Floats, Part::Elements},
    {Part::Tensor, tensor_field::Doubles, Part::Elements},
};

Part child_of(Part parent, uint32_t tag) {
  for (const auto& path : kPaths) {
    if (path.parent == parent && path.tag == tag) return path.child;
  }
  return Part::Other;
}

// What comes before a field's payload. A varint counts as all header.
struct Header {
  static constexpr uint64_t kMaxSize = 20;
  uint32_t tag = 0;
  uint64_t size = 0, payload = 0;
};

Header parse_header(std::string_view bytes) {
  const char* at = bytes.data();
  const char* end = at + bytes.size();
  const uint64_t key = protozero::decode_varint(&at, end);
  Header header{.tag = static_cast<uint32_t>(key >> 3)};
  if (header.tag == 0) fail_malformed();
  switch (static_cast<pbf_wire_type>(key & 7)) {
    case pbf_wire_type::varint: protozero::decode_varint(&at, end); break;
    case pbf_wire_type::fixed32: header.payload = 4; break;
    case pbf_wire_type::fixed64: header.payload = 8; break;
    case pbf_wire_type::length_delimited:
      header.payload = protozero::decode_varint(&at, end);
      break;
    default: fail_malformed();
  }
  header.size = at - bytes.data();
  return header;
}

class Skimmer {
 public:
  explicit Skimmer(const Source& source) : source_(source) {}

  Task<std::string> copy(Part part, uint64_t at, uint64_t end, int depth) {
    if (depth > kMaxNesting) fail(ErrorCode::InvalidModel, "graphs are nested too deeply");
    std::string result;
    while (at < end) {
      const Header header = parse_header(co_await read(at, std::min(Header::kMaxSize, end - at)));
      const uint64_t start = at + header.size;
      if (header.payload > end - start) fail_overrun(depth, header.payload - (end - start));

      count_field(child_of(part, header.tag));

      const bool large = header.payload > Constants::kSmallBytes;
      const Part child = large ? child_of(part, header.tag) : Part::Other;
      if (child == Part::Other) {
        check_size(result.size() + header.payload);
        result += co_await read(at, header.size + header.payload);
      } else if (child == Part::Elements) {
        protozero::pbf_writer writer(result);
        writer.add_uint64(tensor_field::SkippedOffset, start);
        writer.add_uint64(tensor_field::SkippedLength, header.payload);
      } else {
        const std::string inner = co_await copy(child, start, start + header.payload, depth + 1);
        check_size(result.size() + inner.size());
        protozero::pbf_writer(result).add_message(header.tag, inner);
      }
      at = start + header.payload;
    }
    co_return result;
  }

 private:
  static constexpr uint64_t kWindowBytes = 32 << 10;
  static constexpr uint64_t kMaxNodes = 500'000;

  [[noreturn]] void fail_overrun(int depth, uint64_t missing) const {
    if (depth > 0) fail_malformed();
    fail(
        ErrorCode::InvalidModel,
        "the data is cut short or is not ONNX: it ends after {} bytes, and at least {} more should "
        "follow",
        source_.size(), missing);
  }

  /// So that a model past a limit is refused before anything is built from it.
  void count_field(Part child) {
    if (child == Part::Node && ++nodes_ > kMaxNodes) {
      fail(ErrorCode::Unsupported, "the model has more nodes than the limit of {}", kMaxNodes);
    }
  }

  static void check_size(uint64_t bytes) {
    if (bytes > INT32_MAX) {
      fail(ErrorCode::Unsupported, "the model takes over 2 GB, not counting its raw tensor data");
    }
  }

  // Valid until the next call.
  Task<std::string_view> read(uint64_t offset, uint64_t count) {
    if (offset < window_start_ || offset + count > window_start_ + window_.span.size()) {
      const uint64_t wanted = std::min(std::max(count, kWindowBytes), source_.size() - offset);
      window_ = co_await source_.read(offset, static_cast<size_t>(wanted));
      window_start_ = offset;
    }
    const auto* window = reinterpret_cast<const char*>(window_.span.data());
    co_return std::string_view(window + (offset - window_start_), static_cast<size_t>(count));
  }

  const Source& source_;
  Bytes window_;
  uint64_t window_start_ = 0;
  uint64_t nodes_ = 0;
};

}  // namespace

Task<std::string> skim(const Source& source) {
  Skimmer skimmer(source);
  co_return co_await skimmer.copy(Part::Model, 0, source.size(), 0);
}

}  // namespace sanderling::onnx
