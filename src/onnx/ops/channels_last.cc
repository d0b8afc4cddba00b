// Layers with their channels last, which ONNX Runtime's converter leaves in .ort files.
#include "onnx/ops/common.h"
#include "onnx/ops/fused_layers.h"
#include "onnx/ops/window.h"

namespace sanderling::onnx {
namespace {

Value max_pool(Context& node) {
  return node.graph().add(read_pool(node, op::Pool::Max, node[0]), {node[0]});
}

constexpr Operator kRows[] = {
    {"NhwcFusedConv",
     {2, 4},
     [](Context& node) { return finish_fused_conv(node, channels_last_conv(node)); }},
    {"NhwcMaxPool", 1, max_pool},
};

}  // namespace

extern const Family kChannelsLast{"Layers in .ort files", "com.microsoft", kRows};

}  // namespace sanderling::onnx
