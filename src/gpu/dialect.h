// What Code needs to know of a provider's language, beyond its expressions.
#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

/// A function to generate, which reads or writes elements of a view. Code describes them.
struct Accessor {
  std::string name;
  const View& view;
  const codegen::Indexing& at;
  int width;
};

struct Dialect {
  const codegen::Language& language;
  /// Gives a template by its name, without folder or extension.
  codegen::FileReader read_file;

  /// Format strings for functions with no result: of a name, parameters and a body; and of a name,
  /// parameters, the type of one more that is called `value`, and a body.
  const char* procedure;
  const char* writer;

  /// The type of so many lanes, and a value of that type from a list of them.
  std::string (*type)(DType type, int width);
  std::string (*lanes)(DType type, int width, const std::string& list);

  void (*read)(Code& code, const Accessor& accessor);
  void (*write)(Code& code, const Accessor& accessor);
  /// Adds a binding, unless an earlier one will do, and gives the code's name for it.
  std::string (*bind)(std::vector<Binding>& bindings, const Binding& binding);
  /// The whole text: the declarations, the last template, and an entry point that calls `run`.
  std::string (*complete)(Code& code, std::string_view file, Dim groups);
};

}  // namespace sanderling::gpu
