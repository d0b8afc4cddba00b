#include <algorithm>
#include <set>

#include "base/allowance.h"
#include "base/letter_case.h"
#include "base/string_tensors.h"
#include "onnx/file/utf8.h"
#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/regex.h"

namespace sanderling::onnx {
namespace {

using Strings = std::vector<std::string>;
using Values = std::vector<AnyValue>;

/// The most that decoding a string and encoding it again takes, for each of its bytes.
constexpr uint64_t kDecodedBytes = 12;

Value string_concat(Context& node) {
  const Shape shape = broadcast_shapes(node[0].shape(), node[1].shape());
  return host("StringConcat", {broadcast(node[0], shape), broadcast(node[1], shape)},
              {DType::String, shape}, [](std::span<const Tensor> in) {
                const StringViews starts(in[0]);
                const StringViews ends(in[1]);
                const uint64_t characters = starts.characters() + ends.characters();
                return make_strings(in[0].shape(), characters, [&](size_t i) {
                  std::string joined;
                  joined.reserve(starts[i].size() + ends[i].size());
                  joined.append(starts[i]).append(ends[i]);
                  return joined;
                });
              });
}

Value regex_full_match(Context& node) {
  return host("RegexFullMatch", {node[0]}, {DType::Bool, node[0].shape()},
              [regex = Regex(node.string("pattern"))](std::span<const Tensor> in) {
                const StringViews strings(in[0]);
                Allowance decoded;
                Tensor matches(DType::Bool, in[0].shape());
                for (size_t i = 0; i < strings.size(); ++i) {
                  decoded.cover(strings[i].size() * kDecodedBytes);
                  matches.elements<bool>()[i] = regex.matches_all_of(strings[i]);
                }
                return matches;
              });
}

// ---- StringNormalizer

enum class Case { Same, Lower, Upper };

std::string in_case(Case wanted, std::string_view string) {
  if (wanted == Case::Same) return std::string(string);
  std::u32string characters = decode_utf8(string);
  std::ranges::transform(characters, characters.begin(),
                         wanted == Case::Lower ? to_lower : to_upper);
  return encode_utf8(characters);
}

void string_normalizer(Context& node) {
  const Value x = node[0];
  require(x.rank() == 1 || (x.rank() == 2 && decide_equal(x.dim(0), 1)),
          "the input should be [n] or [1, n]");
  const auto change =
      static_cast<Case>(node.choice("case_change_action", {"NONE", "LOWER", "UPPER"}));
  const Case compared = node.flag("is_case_sensitive") ? Case::Same : Case::Lower;
  std::set<std::string> stop_words;
  for (const std::string& word : node.strings("stopwords"))
    stop_words.insert(in_case(compared, word));
  node.compute_later([=](std::span<AnyValue> in) {
    const StringViews words(as_tensor(in[0]));
    Allowance decoded;
    std::vector<bool> is_kept(words.size());
    int64_t count = 0;
    uint64_t characters = 0;
    for (size_t i = 0; i < words.size(); ++i) {
      decoded.cover(words[i].size() * kDecodedBytes);
      is_kept[i] = stop_words.empty() || !stop_words.contains(in_case(compared, words[i]));
      if (!is_kept[i]) continue;
      ++count;
      characters += change == Case::Same ? words[i].size() : in_case(change, words[i]).size();
    }
    std::vector<int64_t> shape = as_tensor(in[0]).shape();
    shape.back() = std::max<int64_t>(count, 1);
    size_t next = 0;
    return Values{make_strings(shape, characters, [&](size_t) {
      if (count == 0) return std::string();
      while (!is_kept[next]) ++next;
      return in_case(change, words[next++]);
    })};
  });
}

// ---- StringSplit

/// The parts of one string. Without a delimiter, any run of white space divides, and none counts at
/// the ends.
struct Parts {
  std::optional<std::string_view> rest;
  std::string_view delimiter;
  uint64_t cuts_left;

  std::optional<std::string_view> next() {
    constexpr std::string_view kSpaces = " \t\n\v\f\r";
    if (!rest) return std::nullopt;
    std::string_view text = *std::exchange(rest, std::nullopt);
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
      if (text.empty()) return std::nullopt;
    }
    if (cuts_left-- == 0) return text;
    const size_t cut = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
    if (cut != std::string_view::npos) rest = text.substr(cut + delimiter.size());
    return text.substr(0, cut);
  }
};

void string_split(Context& node) {
  const std::string delimiter = node.string("delimiter", "");
  const auto most_cuts = static_cast<uint64_t>(node.integer("maxsplit", -1));
  node.compute_later([=](std::span<AnyValue> in) {
    const StringViews strings(as_tensor(in[0]));
    std::vector<int64_t> shape = as_tensor(in[0]).shape();
    const Tensor lengths(DType::I64, shape);
    const std::span counts = lengths.elements<int64_t>();
    uint64_t characters = 0;
    for (size_t i = 0; i < strings.size(); ++i) {
      Parts parts{strings[i], delimiter, most_cuts};
      for (; const auto part = parts.next(); ++counts[i]) characters += part->size();
    }
    const int64_t width = counts.empty() ? 0 : std::ranges::max(counts);
    shape.push_back(width);
    Parts parts{};
    const auto next_part = [&](size_t i) {
      if (i % width == 0) parts = {strings[i / width], delimiter, most_cuts};
      return std::string(parts.next().value_or(""));
    };
    return Values{make_strings(shape, characters, next_part), lengths};
  });
}

// ---- TfIdfVectorizer

Strings as_tokens(const std::vector<int64_t>& integers) {
  Strings tokens;
  tokens.reserve(integers.size());
  for (const int64_t integer : integers) tokens.push_back(std::to_string(integer));
  return tokens;
}

class NgramCounter {
 public:
  explicit NgramCounter(const Attributes& node)
      : shortest_(node.integer("min_gram_length")),
        most_skipped_(node.integer("max_skip_count")),
        columns_(node.integers("ngram_indexes")) {
    require(!columns_.empty() && std::ranges::min(columns_) >= 0 &&
                std::ranges::max(columns_) < INT32_MAX && shortest_ > 0 && most_skipped_ >= 0,
            "ngram_indexes, min_gram_length or max_skip_count is out of range");
    const Strings pool = node.has("pool_strings") ? node.strings("pool_strings")
                                                  : as_tokens(node.integers("pool_int64s"));
    std::vector<int64_t> starts = node.integers("ngram_counts");  // of the n-grams of each length
    starts.push_back(std::ssize(pool));
    require(starts[0] >= 0 && std::ranges::is_sorted(starts), "ngram_counts does not fit the pool");
    longest_ = std::min<int64_t>(node.integer("max_gram_length"), std::ssize(starts) - 1);
    size_t next = 0;
    for (int64_t n = 1; n < std::ssize(starts); ++n) {
      for (int64_t at = starts[n - 1]; at + n <= starts[n]; at += n) {
        require(next < columns_.size(), "the pool has more n-grams than ngram_indexes");
        known_[Strings(pool.begin() + at, pool.begin() + at + n)] = columns_[next++];
      }
    }
  }

  int64_t width() const { return std::ranges::max(columns_) + 1; }

  Tensor operator()(std::span<const Tensor> in) const {
    const Tensor& x = in[0];
    const bool is_text = x.dtype() == DType::String;
    constexpr uint64_t kIntegerBytes = 32;  // as a number and in digits
    const uint64_t characters = is_text ? StringViews(x).characters() : x.size() * kIntegerBytes;
    Allowance scratch;
    scratch.cover(string_bytes(x.size(), characters));
    const Strings tokens = is_text ? x.strings() : as_tokens(integers_of(x));
    const int64_t length = x.shape()[1];
    Tensor counts(DType::F32, {x.shape()[0], width()});
    for (int64_t row = 0; row < x.shape()[0]; ++row) {
      count(std::span(tokens).subspan(row * length, length),
            counts.elements<float>().subspan(row * counts.shape()[1]));
    }
    return counts;
  }

 private:
  void count(std::span<const std::string> tokens, std::span<float> counts) const {
    const int64_t length = std::ssize(tokens);
    for (int64_t skipped = 0; skipped <= std::min(most_skipped_, length); ++skipped) {
      // A single token skips nothing, and so is counted once.
      const int64_t shortest = std::max<int64_t>(shortest_, skipped == 0 ? 1 : 2);
      for (int64_t start = 0; start < length; ++start) {
        Strings gram;
        for (int64_t at = start; at < length && std::ssize(gram) < longest_; at += skipped + 1) {
          gram.push_back(tokens[at]);
          const auto found = std::ssize(gram) >= shortest ? known_.find(gram) : known_.end();
          if (found != known_.end()) ++counts[found->second];
        }
      }
    }
  }

  int64_t shortest_, longest_ = 0, most_skipped_;
  std::vector<int64_t> columns_;
  std::map<Strings, int64_t> known_;
};

Value tf_idf(Context& node) {
  enum { kTf, kIdf, kTfIdf };
  const Value rows = node[0].rank() == 1 ? unsqueeze(node[0], 0) : node.input(0, 2);
  const NgramCounter counter(node);
  Value y = host("TfIdfVectorizer", {rows}, {DType::F32, {rows.dim(0), counter.width()}}, counter);
  const int mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  std::vector<float> weights = node.reals("weights");
  // If some columns have no n-gram, there is a weight only for each that has one.
  const std::vector<int64_t> columns = node.integers("ngram_indexes");
  if (weights.size() == columns.size() && std::ssize(weights) < counter.width()) {
    Tensor spread(DType::F32, {counter.width()});
    for (size_t i = 0; i < columns.size(); ++i) spread.elements<float>()[columns[i]] = weights[i];
    weights.assign(spread.elements<float>().begin(), spread.elements<float>().end());
  }
  if (mode == kIdf) y = minimum(y, 1);
  if (mode != kTf && !weights.empty()) {
    y = y * constant(node.graph(), Tensor::copy_of(weights, {std::ssize(weights)}));
  }
  return node[0].rank() == 1 ? squeeze(y, 0) : y;
}

constexpr Operator kRows[] = {
    {"RegexFullMatch", 1, regex_full_match, 1,
     "On the CPU. No Unicode classes; of the flags, only `i` (for ASCII) and `s`."},
    {"StringConcat", 2, string_concat, 1, "On the CPU."},
    {"StringNormalizer", 1, string_normalizer, 1,
     "On the CPU. Case follows Unicode, whatever the locale."},
    {"StringSplit", 1, string_split, 2, "On the CPU."},
    {"TfIdfVectorizer", 1, tf_idf, 1, "On the CPU."},
};

}  // namespace

extern const Family kStrings{"Text", "", kRows};

}  // namespace sanderling::onnx
