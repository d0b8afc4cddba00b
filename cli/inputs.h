#pragma once

#include <map>
#include <set>
#include <string>

#include "arguments.h"
#include "sanderling/info.h"

namespace sanderling::cli {

struct Inputs {
  std::map<std::string, AnyValue> values;
  /// For each value, a file's path or how it was made up.
  std::map<std::string, std::string> sources;
  /// Those that neither a file nor --fill gave.
  std::set<std::string> made_up;
  /// Says what was made up or guessed, and how to choose it. Empty if nothing was.
  std::string advice;
};

/// Reads the files on the command line, or makes up seeded values that suit the inputs' names.
Inputs gather_inputs(const ModelInfo& model, const Arguments& args);

}  // namespace sanderling::cli
