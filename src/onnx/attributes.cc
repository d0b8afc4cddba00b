#include "onnx/attributes.h"

#include <algorithm>

#include "onnx/file/tensor_proto.h"

namespace sanderling::onnx {

using Kind = Attribute::Kind;

const Site::Binding* Site::find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Binding::name);
  if (found == attributes.end()) return nullptr;
  found->is_read = true;
  return &*found;
}

std::string describe_site(const Site& site) {
  return text("node '{}' ({})", site.origin.name, site.origin.op_type);
}

const Attribute& Attributes::get(std::string_view name, Kind kind) const {
  static constexpr std::array kNames = {
      "something else", "a float",          "an integer",         "a string",         "a tensor",
      "a graph",        "a list of floats", "a list of integers", "a list of strings"};
  const Site::Binding* binding = site_.find(name);
  if (!binding) fail(ErrorCode::InvalidModel, "the attribute '{}' is missing", name);
  if (binding->value->kind != kind) {
    fail(ErrorCode::InvalidModel, "the attribute '{}' should be {}, but is {}", name,
         kNames[static_cast<size_t>(kind)], kNames[static_cast<size_t>(binding->value->kind)]);
  }
  return *binding->value;
}

int64_t Attributes::integer(std::string_view name) const { return get(name, Kind::Int).ints[0]; }

int64_t Attributes::integer(std::string_view name, int64_t otherwise) const {
  return has(name) ? integer(name) : otherwise;
}

bool Attributes::flag(std::string_view name, bool otherwise) const {
  // Runtimes disagree on what any other number means.
  const int64_t given = integer(name, otherwise);
  if (given != 0 && given != 1) {
    fail(ErrorCode::InvalidModel, "the attribute '{}' should be 0 or 1, but is {}", name, given);
  }
  return given == 1;
}

float Attributes::real(std::string_view name) const { return get(name, Kind::Float).floats[0]; }

float Attributes::real(std::string_view name, float otherwise) const {
  return has(name) ? real(name) : otherwise;
}

std::string Attributes::string(std::string_view name) const {
  return get(name, Kind::String).strings[0];
}

std::string Attributes::string(std::string_view name, const char* otherwise) const {
  return has(name) ? string(name) : otherwise;
}

int Attributes::choice(std::string_view name,
                       std::initializer_list<std::string_view> options) const {
  const std::string given = string(name, "");
  if (given.empty()) return 0;
  const auto* found = std::ranges::find(options, given);
  if (found != options.end()) return static_cast<int>(found - options.begin());
  std::string listed;
  for (const std::string_view option : options) {
    listed += text("{}{}", listed.empty() ? "" : ", ", option);
  }
  fail(ErrorCode::InvalidModel, "the attribute '{}' should be one of {}, but is '{}'", name, listed,
       as_text(given));
}

DType Attributes::dtype(std::string_view name) const { return to_dtype(integer(name)); }

DType Attributes::dtype(std::string_view name, DType otherwise) const {
  return integer(name, 0) == 0 ? otherwise : dtype(name);
}

const Constant* Attributes::tensor(std::string_view name) const {
  return get(name, Kind::Tensor).tensor;
}

const GraphDef& Attributes::subgraph(std::string_view name) const {
  return *get(name, Kind::Graph).graph;
}

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  return has(name) ? get(name, Kind::Ints).ints : std::vector<int64_t>();
}

std::vector<float> Attributes::reals(std::string_view name) const {
  return has(name) ? get(name, Kind::Floats).floats : std::vector<float>();
}

std::vector<std::string> Attributes::strings(std::string_view name) const {
  return has(name) ? get(name, Kind::Strings).strings : std::vector<std::string>();
}

std::vector<int64_t> Attributes::integers(std::string_view name, size_t count,
                                          int64_t otherwise) const {
  std::vector<int64_t> given = integers(name);
  if (given.empty()) given.resize(count, otherwise);
  if (given.size() != count) {
    fail(ErrorCode::InvalidModel, "the attribute '{}' should have {} integers, but has {}", name,
         count, given.size());
  }
  return given;
}

}  // namespace sanderling::onnx
