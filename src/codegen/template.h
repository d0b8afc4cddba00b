// The small template language of kernel files.
//
//   $name, ${name}       the value of that name
//   #if name, #if !name  with an optional #else; "0" and the empty string are false
//   #for i in count      repeats its lines with $i from 0; the count is a number or a name
//   #end                 closes an #if or a #for
//   #include file        another template, with the same values
//   #pragma              is left for the compiler
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

namespace sanderling::codegen {

using Values = std::map<std::string, std::string, std::less<>>;
using FileReader = std::string_view (*)(std::string_view name);

std::string expand(std::string_view source, Values values, FileReader read_file);

/// Functions that are separated by blank lines. The text outlives it.
class Library {
 public:
  explicit Library(std::string_view text);
  /// Appends those that `source` calls, directly or not.
  void link(std::string& source) const;

 private:
  std::unordered_map<std::string_view, std::string_view> functions_;  // by name
};

}  // namespace sanderling::codegen
