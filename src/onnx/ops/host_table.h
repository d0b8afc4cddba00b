// Tables that the host fills in from a few numbers.
#pragma once

#include "base/buffer.h"
#include "onnx/ops/common.h"

namespace sanderling::onnx {

/// Has `kFill(Tensor& table, const Tensor& numbers)` set each element. All calls share one
/// callback, so equal tables are one node, and a constant one is kept once however often the model
/// is compiled.
template <auto kFill>
Value host_table(const char* name, TensorType type, Value numbers) {
  static const auto kCallback =
      std::make_shared<const op::HostFunction>([](std::span<const Tensor> in) {
        const std::span form = in[0].elements<int64_t>();
        std::vector tables = {
            uninitialized_tensor(static_cast<DType>(form[0]), {form.begin() + 1, form.end()})};
        kFill(tables[0], in[1]);
        return tables;
      });
  Graph& graph = numbers.graph();
  const Value form = shape_tensor(graph, join({{static_cast<int64_t>(type.dtype)}, type.shape}));
  return graph.add(op::Host{name, {std::move(type)}, kCallback}, {form, numbers});
}

}  // namespace sanderling::onnx
