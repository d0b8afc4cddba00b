#include <algorithm>
#include <set>

#include "base/letter_case.h"
#include "onnx/file/utf8.h"
#include "onnx/ops/common.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/regex.h"

namespace sanderling::onnx {
namespace {

using Strings = std::vector<std::string>;
using Values = std::vector<AnyValue>;

Value string_concat(Context& node) {
  const Shape shape = broadcast_shapes(node[0].shape(), node[1].shape());
  return host("StringConcat", {broadcast(node[0], shape), broadcast(node[1], shape)},
              {DType::String, shape}, [](std::span<const Tensor> in) {
                Strings joined = in[0].strings();
                const Strings ends = in[1].strings();
                for (size_t i = 0; i < joined.size(); ++i) joined[i] += ends[i];
                return Tensor(std::move(joined), in[0].shape());
              });
}

Value regex_full_match(Context& node) {
  return host("RegexFullMatch", {node[0]}, {DType::Bool, node[0].shape()},
              [regex = Regex(node.string("pattern"))](std::span<const Tensor> in) {
                const Strings strings = in[0].strings();
                Tensor matches(DType::Bool, in[0].shape());
                for (size_t i = 0; i < strings.size(); ++i) {
                  matches.elements<bool>()[i] = regex.matches_all_of(strings[i]);
                }
                return matches;
              });
}

// ---- StringNormalizer

enum class Case { Same, Lower, Upper };

std::string in_case(Case wanted, const std::string& string) {
  if (wanted == Case::Same) return string;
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
    Strings kept;
    for (const std::string& word : as_tensor(in[0]).strings()) {
      if (!stop_words.contains(in_case(compared, word))) kept.push_back(in_case(change, word));
    }
    if (kept.empty()) kept.emplace_back();
    std::vector<int64_t> shape = as_tensor(in[0]).shape();
    shape.back() = std::ssize(kept);
    return Values{Tensor(std::move(kept), shape)};
  });
}

// ---- StringSplit

// Without a delimiter, any run of white space divides, and none counts at the ends.
Strings split_string(std::string_view rest, std::string_view delimiter, uint64_t most_cuts) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  Strings parts;
  while (true) {
    if (delimiter.empty()) {
      rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
      if (rest.empty()) return parts;
    }
    size_t cut = delimiter.empty() ? rest.find_first_of(kSpaces) : rest.find(delimiter);
    if (parts.size() == most_cuts) cut = std::string_view::npos;
    parts.emplace_back(rest.substr(0, cut));
    if (cut == std::string_view::npos) return parts;
    rest.remove_prefix(cut + delimiter.size());
  }
}

void string_split(Context& node) {
  const std::string delimiter = node.string("delimiter", "");
  const auto most_cuts = static_cast<uint64_t>(node.integer("maxsplit", -1));
  node.compute_later([=](std::span<AnyValue> in) {
    std::vector<Strings> rows;
    std::vector<int64_t> counts;
    for (const std::string& string : as_tensor(in[0]).strings()) {
      counts.push_back(std::ssize(rows.emplace_back(split_string(string, delimiter, most_cuts))));
    }
    std::vector<int64_t> shape = as_tensor(in[0]).shape();
    const Tensor lengths = Tensor::copy_of(counts, shape);
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    Strings all;
    for (Strings& row : rows) {
      row.resize(shape.back());
      all.insert(all.end(), row.begin(), row.end());
    }
    return Values{Tensor(std::move(all), shape), lengths};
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
    const Strings tokens = x.dtype() == DType::String ? x.strings() : as_tokens(integers_of(x));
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
