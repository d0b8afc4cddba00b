#pragma once

#include <initializer_list>
#include <string_view>

#include "graph/graph.h"
#include "onnx/file/model.h"

namespace sanderling::onnx {

struct Scope;

/// One use of an operator: a node, with any references to a function's attributes resolved.
struct Site {
  struct Binding {
    std::string_view name;
    const Attribute* value;
    const Scope* scope;  // what a graph's names refer to; valid only during assembly
    /// Whether a lowering has asked for it, in any trace.
    mutable bool is_read = false;
  };
  Origin origin;
  int64_t opset = 0;
  std::vector<Binding> attributes;
  /// The node, if its operator is the table's. All of it must then be read; see leftovers.h.
  const NodeDef* node = nullptr;

  /// Null if there is none. Marks it as read.
  const Binding* find(std::string_view name) const;
};

/// "node 'fc1' (Gemm)"
std::string describe_site(const Site& site);

/// A node's attributes. Each getter throws if the attribute has another type, or if it is missing
/// and there is no default.
class Attributes {
 public:
  explicit Attributes(const Site& site) : site_(site) {}

  const std::string& op_type() const { return site_.origin.op_type; }
  /// The version of the operator's domain.
  int64_t opset() const { return site_.opset; }
  bool has(std::string_view name) const { return site_.find(name) != nullptr; }

  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t otherwise) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  float real(std::string_view name) const;
  float real(std::string_view name, float otherwise) const;
  std::string string(std::string_view name) const;
  std::string string(std::string_view name, const char* otherwise) const;
  /// The position of a string among `options`. The first is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> options) const;
  DType dtype(std::string_view name) const;
  DType dtype(std::string_view name, DType otherwise) const;
  const Constant* tensor(std::string_view name) const;
  const GraphDef& subgraph(std::string_view name) const;

  /// A list that is missing is empty.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  /// Exactly `count` integers, each `otherwise` if the list is missing.
  std::vector<int64_t> integers(std::string_view name, size_t count, int64_t otherwise) const;

 protected:
  const Site& site_;

 private:
  const Attribute& get(std::string_view name, Attribute::Kind kind) const;
};

/// For what a model or its inputs can get wrong. The node's name is added further up.
template <class... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) vfail(ErrorCode::InvalidArgument, format.str, fmt::make_format_args(args...));
}

}  // namespace sanderling::onnx
