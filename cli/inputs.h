#pragma once

#include <map>
#include <string>

#include "arguments.h"
#include "sanderling/info.h"

namespace sanderling::cli {

struct Inputs {
  std::map<std::string, AnyValue> values;
  /// For each value, a file's path or how it was made up.
  std::map<std::string, std::string> sources;
};

/// Reads the files on the command line, or makes up seeded values that suit the inputs' names.
Inputs gather_inputs(const ModelInfo& model, const Arguments& args);

}  // namespace sanderling::cli
