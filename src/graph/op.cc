#include "graph/op.h"

#include <algorithm>

namespace sanderling {

std::string describe(const TensorType& type) { return name_of(type.dtype) + describe(type.shape); }

const char* name_of(const Op& op) {
  static constexpr std::array kNames = {
      "Input",           "Const",        "Literal", "Reshape",       "Permute",
      "Slice",           "Broadcast",    "Concat",  "Map",           "Iota",
      "Random",          "Pad",          "Gather",  "Scatter",       "Reduce",
      "ArgReduce",       "Cumulative",   "TopK",    "MatMul",        "QuantMatMul",
      "BlockMatMul",     "ExpertMatMul", "Conv",    "ConvTranspose", "Pool",
      "Resize",          "Softmax",      "Norm",    "Quantize",      "Attention",
      "LinearAttention", "Recurrent",    "Host"};
  static_assert(kNames.size() == std::variant_size_v<Op>);
  return kNames[op.index()];
}

bool is_leaf(const Op& op) {
  return std::holds_alternative<op::Input>(op) || std::holds_alternative<op::Const>(op) ||
         std::holds_alternative<op::Literal>(op);
}

bool is_view(const Op& op) {
  return std::holds_alternative<op::Reshape>(op) || std::holds_alternative<op::Permute>(op) ||
         std::holds_alternative<op::Slice>(op) || std::holds_alternative<op::Broadcast>(op);
}

void for_each_dim(Op& op, const std::function<void(Dim&)>& visit) {
  const auto each = [&](std::vector<Dim>& dims) { std::ranges::for_each(dims, visit); };
  const auto immediates = [&](Program& program) {
    for (Instruction& instruction : program) visit(instruction.immediate);
  };
  std::visit(
      [&](auto& some) {
        if constexpr (requires { some.type; }) each(some.type.shape);
        if constexpr (requires { some.elements; }) each(some.elements);
        if constexpr (requires { some.shape; }) each(some.shape);
        if constexpr (requires { some.start; }) visit(some.start);
        if constexpr (requires { some.length; }) visit(some.length);
        if constexpr (requires { some.k; }) visit(some.k);
        if constexpr (requires { some.causal_offset; }) visit(some.causal_offset);
        if constexpr (requires { some.program; }) immediates(some.program);
        if constexpr (requires { some.prologue; }) immediates(some.prologue);
        if constexpr (requires { some.product; }) immediates(some.product.prologue);
        if constexpr (requires { some.activations; }) {
          std::ranges::for_each(some.activations, immediates);
        }
        if constexpr (requires { some.before; }) {
          each(some.before);
          each(some.after);
        }
        if constexpr (requires { some.window; }) {
          each(some.window.pad);
          each(some.window.output);
        }
        if constexpr (requires { some.counted_before; }) {
          each(some.counted_before);
          each(some.counted_after);
        }
        if constexpr (requires { some.results; }) {
          for (TensorType& result : some.results) each(result.shape);
        }
      },
      op);
}

}  // namespace sanderling
