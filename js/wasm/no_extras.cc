// Linked before the library, this leaves out all that onnx/extras.h leads to.
#include "onnx/extras.h"

namespace sanderling::onnx {
namespace {

constexpr const char* kAdvice = "import 'sanderling/ml' in place of this entry point";

bool is_extra(const NodeDef& node) {
  if (node.domain.empty()) return has_word("DequantizePacked Pack Unpack", node.op_type);
  constexpr std::string_view kMicrosofts =
      "BeamSearch CDist EngramGate GatedDeltaNet GreedySearch MurmurHash3 NGramHashMapping "
      "NGramRepeatBlock NhwcFusedConv NhwcMaxPool PagedAttention Sampling SparseAttention "
      "Tokenizer WhisperBeamSearch";
  return node.domain == "ai.onnx.ml" ||
         (node.domain == "com.microsoft" && has_word(kMicrosofts, node.op_type));
}

}  // namespace

std::span<const Family* const> extra_families() { return {}; }
std::span<const Usage> extra_usages() { return {}; }

Task<ModelDef> read_ort_format(const Source&, Weights&) {
  fail(ErrorCode::Unsupported, "for a .ort file, {}", kAdvice);
}

Task<> prepare_extras(ModelDef& model, Constants&) {
  for (const NodeDef* node : all_nodes_of(model)) {
    if (!is_extra(*node)) continue;
    fail(ErrorCode::Unsupported, "for the operator {}.{}, {}", node->domain, node->op_type,
         kAdvice);
  }
  co_return;
}

}  // namespace sanderling::onnx
