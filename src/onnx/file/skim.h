#pragma once

#include <string>

#include "base/source.h"

namespace sanderling::onnx {

/// A copy of a ModelProto in which each large tensor has, in place of its elements, their offset
/// and length in the source. Those bytes are never read, and what is left can be parsed in one go.
Task<std::string> skim(const Source& source);

}  // namespace sanderling::onnx
