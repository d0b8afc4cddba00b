// The metadata that an exporter attaches to a graph and its parts. Inference has no use for it, and
// it can be most of a graph's bytes, so it is read apart from the model.
#pragma once

#include <functional>
#include <string>

#include "base/source.h"

namespace sanderling::onnx {

struct Note {
  /// The name of a value, or the first output of a node. Empty for the graph itself.
  std::string subject;
  std::string key, text;
};

/// Those of the main graph, in a file that `read_model` has accepted.
Task<> read_notes(const Source& source, std::function<void(const Note&)> visit);

}  // namespace sanderling::onnx
