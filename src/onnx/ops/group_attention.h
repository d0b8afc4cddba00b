#pragma once

#include "onnx/context.h"

namespace sanderling::onnx {

/// The query, the key and the value by heads, whether they come apart or packed. `input` gives one
/// of the first three inputs as [batch, s, hidden].
std::vector<Value> read_groups(Context& node, const std::function<Value(int)>& input);
/// Gives the query and the key a norm, if their weights are at that input and the next.
void normalize_heads(Context& node, std::span<Value> qkv, int weights);

void group_query_attention(Context& node);
void sparse_attention(Context& node);
void paged_attention(Context& node);

}  // namespace sanderling::onnx
