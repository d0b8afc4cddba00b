// Operators that turn categories into numbers, and back.
#include <algorithm>
#include <numeric>

#include "base/string_tensors.h"
#include "onnx/file/utf8.h"
#include "onnx/ops/host_tensors.h"
#include "onnx/ops/ml/lookup.h"

namespace sanderling::onnx {
namespace {

using namespace ml;

/// [1]: what a key that is not listed becomes.
Tensor default_for(const Attributes& node, DType type) {
  if (node.has("default_tensor")) {
    Tensor given = tensor_attribute(node, "default_tensor");
    expect(given.dtype() == type && given.size() == 1, "default_tensor should be one {}",
           name_of(type));
    return given;
  }
  if (type == DType::String)
    return vector_of(std::vector{node.string("default_string", "_Unused")});
  const Scalar number = is_float(type) ? from_real(node.real("default_float", -0.0F))
                                       : node.integer("default_int64", -1);
  Tensor tensor(type, {1});
  store_scalar(type, number, tensor.bytes().data());
  return tensor;
}

Value translate(Context& node, const Tensor& keys, const Tensor& values, Repeated repeated) {
  expect(keys.size() == values.size(), "it has {} keys and {} values", keys.size(), values.size());
  const Tensor table = concatenate({{values, default_for(node, values.dtype())}}, 0, false);
  return gather(constant(node.graph(), table), places_among(keys, node[0], repeated), 0);
}

Value translate_either_way(Context& node, const std::vector<std::string>& strings,
                           const std::vector<int64_t>& integers) {
  Tensor keys = vector_of(strings);
  Tensor values = vector_of(integers);
  if (node[0].dtype() != DType::String) std::swap(keys, values);
  return translate(node, keys, values, Repeated::Last);
}

Value category_mapper(Context& node) {
  return translate_either_way(node, node.strings("cats_strings"), node.integers("cats_int64s"));
}

/// `role` is "keys" or "values".
Tensor listed(const Attributes& node, const std::string& role) {
  if (node.has(role + "_tensor")) return tensor_attribute(node, role + "_tensor");
  if (node.has(role + "_floats")) return vector_of(node.reals(role + "_floats"));
  if (node.has(role + "_int64s")) return vector_of(node.integers(role + "_int64s"));
  expect(node.has(role + "_strings"), "it has no {}", role);
  return vector_of(node.strings(role + "_strings"));
}

Value label_encoder(Context& node) {
  if (node.opset() >= 2) {
    return translate(node, listed(node, "keys"), listed(node, "values"),
                     node.opset() >= 4 ? Repeated::Last : Repeated::First);
  }
  const std::vector<std::string> classes = node.strings("classes_strings");
  std::vector<int64_t> numbers(classes.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  return translate_either_way(node, classes, numbers);
}

/// The places, unless one is `count`.
Value all_known(Value places, Value x, int64_t count) {
  return host("KnownCategories", {places, x}, places.type(), [count](std::span<const Tensor> in) {
    const std::span found = in[0].elements<int32_t>();
    const size_t at = std::ranges::find(found, count) - found.begin();
    if (at == found.size()) return in[0];
    fail(ErrorCode::InvalidArgument, "the category '{}' is unknown, and the node has zeros = 0",
         in[1].dtype() == DType::String ? as_text(StringViews(in[1])[at])
                                        : text("{}", reals_of(in[1])[at]));
  });
}

Value one_hot_encoder(Context& node) {
  const Value x = node[0];
  const Tensor categories = strings_or_integers(node, "cats_strings", "cats_int64s");
  const int64_t count = categories.size();
  const Value key = x.dtype() == DType::String ? x : cast(x, DType::I64);
  Value places = places_among(categories, key, Repeated::Last);
  if (is_float(x.dtype())) places = select(apply(Opcode::IsNan, x), count, places);
  if (!node.flag("zeros", true)) places = all_known(places, x, count);
  return cast(equal(unsqueeze(places, -1), iota(node.graph(), DType::I32, count)), DType::F32);
}

constexpr Operator kRows[] = {
    {"CategoryMapper", 1, category_mapper, 1, "On the CPU."},
    {"LabelEncoder", 1, label_encoder, 1, "Strings are looked up on the CPU."},
    {"OneHotEncoder", 1, one_hot_encoder, 1, "On the CPU for strings, or with `zeros` = 0."},
};

}  // namespace

extern const Family kEncoders{"Categories", ml::kDomain, kRows};

}  // namespace sanderling::onnx
