// Operators on maps. A map is a list of two tensors, as ValueInfo describes.
#include <cerrno>
#include <cstdlib>
#include <unordered_map>

#include "base/string_tensors.h"
#include "onnx/file/utf8.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/ml/lookup.h"

namespace sanderling::onnx {
namespace {

using namespace ml;
using Values = std::vector<AnyValue>;

void zip_map(Context& node) {
  const Tensor labels = strings_or_integers(node, "classlabels_strings", "classlabels_int64s");
  Value rows = rows_of(node);
  require(rows.dtype() == DType::F32, "the input should be float32");
  require(decide_equal(rows.dim(1), labels.size()), "each row should have {} values, one a label",
          labels.size());
  // The keys are in ascending order, as in ONNX Runtime.
  const std::vector<int64_t> order = sorted_places(labels, Repeated::Last);
  if (order != axis_range(0, static_cast<int>(labels.size()))) {
    rows = gather(rows, vector_of(node.graph(), order), 1);
  }
  node.give(0, List{constant(node.graph(), take(labels, 0, order)), rows});
}

struct Map {
  explicit Map(AnyValue& value) {
    const auto* parts = std::get_if<std::vector<Tensor>>(&value);
    require(parts && parts->size() == 2 && (*parts)[0].shape().size() == 1 &&
                (*parts)[0].shape() == (*parts)[1].shape(),
            "the input should be a map");
    keys = (*parts)[0];
    values = (*parts)[1];
  }

  Tensor keys, values;
};

/// [1, width]: each of a map's values in the column that `for_each_pair` gives it, and elsewhere
/// zeros or `blank`.
template <class ForEachPair>
Tensor spread(const Tensor& values, int64_t width, std::string_view blank,
              const ForEachPair& for_each_pair) {
  const bool is_text = values.dtype() == DType::String;
  const Tensor filler = is_text ? Tensor({std::string(blank)}, {1}) : Tensor(values.dtype(), {1});
  const Tensor sources(DType::I64, {width});
  for_each_pair([columns = sources.elements<int64_t>()](int64_t column, int64_t entry) {
    columns[column] = entry + 1;
  });
  const Tensor table = concatenate({{filler, values}}, 0, false);
  return reshaped(take(table, 0, sources.elements<int64_t>()), {1, width});
}

/// Integers as their digits, so that one table serves both kinds of key.
std::vector<std::string> as_words(const Tensor& keys) {
  if (keys.dtype() == DType::String) return keys.strings();
  std::vector<std::string> words;
  for (const int64_t key : integers_of(keys)) words.push_back(std::to_string(key));
  return words;
}

void dict_vectorizer(Context& node) {
  const Tensor vocabulary = strings_or_integers(node, "string_vocabulary", "int64_vocabulary");
  std::unordered_multimap<std::string, int64_t> columns;
  for (std::string& word : as_words(vocabulary)) columns.emplace(std::move(word), columns.size());
  node.compute_later([type = vocabulary.dtype(), columns = std::move(columns)](auto in) {
    const Map map(in[0]);
    require(map.keys.dtype() == type, "the keys should be {}", name_of(type));
    const std::vector<std::string> words = as_words(map.keys);
    return Values{spread(map.values, std::ssize(columns), "", [&](const auto& put) {
      for (int64_t entry = 0; entry < std::ssize(words); ++entry) {
        const auto [first, end] = columns.equal_range(words[entry]);
        for (auto found = first; found != end; ++found) put(found->second, entry);
      }
    })};
  });
}

/// The number that a string starts with.
Scalar parse(const std::string& string, DType type) {
  char* end = nullptr;
  errno = 0;
  const Scalar number = type == DType::I64 ? std::strtoll(string.c_str(), &end, 10)
                                           : from_real(std::strtod(string.c_str(), &end));
  require(end != string.c_str() && errno == 0, "'{}' is not a number in range", as_text(string));
  return number;
}

Tensor converted(const Tensor& values, DType type) {
  const DType given = values.dtype();
  if (given == type) return values;
  require(given == DType::F32 || given == DType::String, "the values should be float32 or string");
  if (type == DType::String) {
    constexpr uint64_t kLongestFloat = 48;
    return make_strings(values.shape(), values.size() * kLongestFloat,
                        [&](size_t i) { return text("{:f}", values.elements<float>()[i]); });
  }
  Tensor result(type, values.shape());
  for (int64_t i = 0; i < values.size(); ++i) {
    const Scalar number = given == DType::String
                              ? parse(std::string(StringViews(values)[i]), type)
                              : cast_scalar(from_real(values.elements<float>()[i]), given, type);
    store_scalar(type, number, &result.bytes()[i * size_of(type)]);
  }
  return result;
}

void cast_map(Context& node) {
  constexpr DType kTypes[] = {DType::F32, DType::String, DType::I64};
  const DType type = kTypes[node.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  const bool is_sparse = node.choice("map_form", {"DENSE", "SPARSE"}) == 1;
  const int64_t width = node.integer("max_map", 1);
  expect(!is_sparse || width > 0, "max_map should be positive");
  node.compute_later([=](std::span<AnyValue> in) {
    const Map map(in[0]);
    const std::vector<int64_t> keys = integers_of(map.keys);
    const Tensor values = converted(map.values, type);
    if (!is_sparse) {
      const std::vector<int64_t> order = sorted_places(map.keys, Repeated::Last);
      return Values{reshaped(take(values, 0, order), {1, std::ssize(order)})};
    }
    // ONNX Runtime spells a missing string so.
    return Values{spread(values, width, "0.f", [&](const auto& put) {
      for (int64_t entry = 0; entry < std::ssize(keys); ++entry) {
        require(keys[entry] >= 0, "the key {} is negative", keys[entry]);
        if (keys[entry] < width) put(keys[entry], entry);
      }
    })};
  });
}

constexpr Operator kRows[] = {
    {"CastMap", 1, cast_map, 1, "On the CPU."},
    {"DictVectorizer", 1, dict_vectorizer, 1, "On the CPU."},
    {"ZipMap", 1, zip_map},
};

}  // namespace

extern const Family kMaps{"Maps", ml::kDomain, kRows};

}  // namespace sanderling::onnx
