// ONNX Runtime's own operators that scikit-learn's converter writes.
#include <algorithm>
#include <bit>
#include <cstring>

#include "base/allowance.h"
#include "base/buffer.h"
#include "base/string_tensors.h"
#include "onnx/file/utf8.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/ml/common.h"
#include "onnx/ops/regex.h"

namespace sanderling::onnx {
namespace {

using namespace ml;

Value c_dist(Context& node) {
  const Value squares = squared_distances(node.input(0, 2), node.input(1, 2));
  const bool takes_root = node.choice("metric", {"sqeuclidean", "euclidean"}) == 1;
  return takes_root ? apply(Opcode::Sqrt, squares) : squares;
}

// ---- MurmurHash3

/// Appleby's variant for 32 bits.
uint32_t murmur3(std::span<const std::byte> bytes, uint32_t seed) {
  uint32_t hash = seed;
  for (size_t at = 0; at < bytes.size(); at += 4) {
    const size_t count = std::min<size_t>(4, bytes.size() - at);
    uint32_t word = 0;
    std::memcpy(&word, &bytes[at], count);
    hash ^= std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (count == 4) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

Value murmur_hash(Context& node) {
  const auto seed = static_cast<uint32_t>(node.integer("seed", 0));
  const Value hashes = host("MurmurHash3", {node[0]}, {DType::U32, node[0].shape()},
                            [seed](std::span<const Tensor> in) {
                              const Tensor& x = in[0];
                              const size_t width = size_of(x.dtype());
                              Tensor result = uninitialized_tensor(DType::U32, x.shape());
                              const std::span elements = result.elements<uint32_t>();
                              for (size_t i = 0; i < elements.size(); ++i) {
                                if (x.dtype() == DType::String) {
                                  const std::string_view string = StringViews(x)[i];
                                  elements[i] = murmur3(std::as_bytes(std::span(string)), seed);
                                } else {
                                  elements[i] = murmur3(x.bytes().subspan(i * width, width), seed);
                                }
                              }
                              return result;
                            });
  return node.flag("positive", true) ? hashes : bitcast(hashes, DType::I32);
}

// ---- Tokenizer

class Tokenizer {
 public:
  explicit Tokenizer(const Attributes& node)
      : marks_ends_(node.integer("mark") != 0),
        padding_(node.string("pad_value")),
        shortest_(node.integer("mincharnum")) {
    expect(node.integer("mincharnum") > 0, "mincharnum should be positive");
    const std::vector<std::string> separators = node.strings("separators");
    const std::string pattern = node.string("tokenexp", "");
    expect(!separators.empty() || !pattern.empty(), "it needs separators or a tokenexp");
    if (separators.empty() ? pattern == "." : separators == std::vector{std::string()}) {
      expect(shortest_ == 1, "mincharnum should be 1 where each character is a token");
      token_.emplace("(?s).");
    } else if (separators.empty()) {
      token_.emplace(pattern);
    } else {
      expect(separators.size() <= kMostSeparators, "it has over {} separators", kMostSeparators);
      for (const std::string& separator : separators) separators_.emplace_back(separator);
    }
  }

  std::vector<AnyValue> operator()(std::span<AnyValue> in) const {
    const StringViews texts(as_tensor(in[0]));
    Allowance scratch;
    uint64_t bytes = 0;
    std::vector<std::vector<std::string>> rows;
    size_t width = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      scratch.cover(bytes + (texts[i].size() + 1) * kScratchPerByte);
      const std::u32string characters = decode_utf8(texts[i]);
      require(encode_utf8(characters) == texts[i], "string {} is not UTF-8", i);
      std::vector<std::string>& row = rows.emplace_back();
      for (const Text token : token_ ? matches(characters) : parts(characters)) {
        row.push_back(encode_utf8(token));
      }
      bytes += string_bytes(row.size() + 1, texts[i].size());
      width = std::max(width, row.size());
    }
    if (marks_ends_ && width > 0) width += 2;
    std::vector<int64_t> shape = as_tensor(in[0]).shape();
    shape.push_back(static_cast<int64_t>(width));
    const uint64_t characters = texts.characters() + element_count(shape) * (padding_.size() + 1);
    return {make_strings(shape, characters, [&](size_t i) {
      std::vector<std::string>& row = rows[i / width];
      if (marks_ends_ && i % width == 0) {
        row.emplace(row.begin(), "\2");
        row.emplace_back("\3");
      }
      return i % width < row.size() ? row[i % width] : padding_;
    })};
  }

 private:
  using Text = std::u32string_view;
  static constexpr size_t kMostSeparators = 256;
  /// If each byte is a token.
  static constexpr uint64_t kScratchPerByte = 160;

  std::vector<Text> matches(Text text) const {
    std::vector<Text> tokens;
    for (size_t from = 0; const auto match = token_->find(text, from);) {
      const bool counts = match->length >= shortest_;
      if (counts) tokens.push_back(text.substr(match->start, match->length));
      from = match->start + (counts ? match->length : 1);
    }
    return tokens;
  }

  /// Each separator cuts what the earlier ones left.
  std::vector<Text> parts(Text whole) const {
    std::vector<Text> tokens = {whole};
    for (const Regex& separator : separators_) {
      for (const Text text : std::exchange(tokens, {})) {
        for (size_t from = 0; from < text.size();) {
          const Regex::Match cut = separator.find(text, from).value_or(Regex::Match{text.size()});
          if (cut.start - from >= shortest_) tokens.push_back(text.substr(from, cut.start - from));
          from = cut.start + std::max<size_t>(cut.length, 1);
        }
      }
    }
    return tokens;
  }

  bool marks_ends_;
  std::string padding_;
  uint64_t shortest_;
  std::optional<Regex> token_;
  std::vector<Regex> separators_;
};

constexpr Operator kRows[] = {
    {"CDist", 2, c_dist, 1, "`euclidean` and `sqeuclidean`."},
    {"MurmurHash3", 1, murmur_hash, 1, "On the CPU."},
    {"Tokenizer", 1, [](Context& node) { node.compute_later(Tokenizer(node)); }, 1,
     "On the CPU. Its patterns are as RegexFullMatch's."},
};

}  // namespace

extern const Family kConverterTools{"For classical machine learning", "com.microsoft", kRows};

}  // namespace sanderling::onnx
