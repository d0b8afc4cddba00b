// What few pages need: classical machine learning, .ort files, searches, packed tensors and rarer
// layers. The rest of the library reaches them only through these functions, so a build leaves
// them out by linking its own, as js/wasm/no_extras.cc does.
#pragma once

#include "onnx/file/model.h"
#include "onnx/usage.h"

namespace sanderling::onnx {

struct Family;
class Weights;

std::span<const Family* const> extra_families();
std::span<const Usage> extra_usages();

/// The caller finishes the weights.
Task<ModelDef> read_ort_format(const Source& source, Weights& weights);
/// Readies a model's nodes of those families, before it is assembled.
Task<> prepare_extras(ModelDef& model, Constants& constants);

}  // namespace sanderling::onnx
