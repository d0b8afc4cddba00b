#include "codegen/template.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/fail.h"

namespace sanderling::codegen {
namespace {

using Lines = std::span<const std::string_view>;

std::vector<std::string_view> split(std::string_view source, std::string_view separator) {
  std::vector<std::string_view> parts;
  while (!source.empty()) {
    const size_t end = std::min(source.find(separator), source.size());
    parts.push_back(source.substr(0, end));
    source.remove_prefix(std::min(end + separator.size(), source.size()));
  }
  return parts;
}

std::string_view unindented(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(' '), line.size()));
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool in_name(char c) {
  return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// The lines that an #if or a #for governs.
struct Block {
  Lines body, otherwise;
  size_t length;  // with its directives
};

Block block_at(Lines lines) {
  size_t divider = 0;
  int depth = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = unindented(lines[i]);
    if (line.starts_with("#if ") || line.starts_with("#for ")) ++depth;
    if (line == "#else" && depth == 1) divider = i;
    if (line != "#end" || --depth > 0) continue;
    if (divider == 0) return {lines.subspan(1, i - 1), {}, i + 1};
    return {lines.subspan(1, divider - 1), lines.subspan(divider + 1, i - divider - 1), i + 1};
  }
  fail(ErrorCode::Internal, "a shader template does not close '{}'", lines[0]);
}

struct Expander {
  Values values;
  FileReader read_file;
  std::string output;

  const std::string& value_of(std::string_view name) const {
    const auto found = values.find(name);
    if (found == values.end()) fail(ErrorCode::Internal, "a shader template lacks '{}'", name);
    return found->second;
  }

  bool holds(std::string_view condition) const {
    if (condition.starts_with('!')) return !holds(condition.substr(1));
    const std::string& value = value_of(condition);
    return !value.empty() && value != "0";
  }

  void substitute(std::string_view line) {
    for (size_t mark; (mark = line.find('$')) != std::string_view::npos;) {
      output += line.substr(0, mark);
      const size_t braces = line.substr(mark).starts_with("${") ? 1 : 0;
      line.remove_prefix(mark + 1 + braces);
      const size_t length = std::ranges::find_if_not(line, in_name) - line.begin();
      output += value_of(line.substr(0, length));
      line.remove_prefix(length + braces);
    }
    output += line;
    output += '\n';
  }

  void repeat(std::string_view counter, std::string_view count, Lines body) {
    const int times = std::stoi(is_digit(count[0]) ? std::string(count) : value_of(count));
    for (int i = 0; i < times; ++i) {
      values[std::string(counter)] = std::to_string(i);
      expand(body);
    }
  }

  /// Returns how many lines the directive took.
  size_t follow_directive(Lines lines) {
    const auto words = split(unindented(lines[0]), " ");
    if (words[0] == "#include") {
      expand(split(read_file(words.at(1)), "\n"));
      return 1;
    }
    const Block block = block_at(lines);
    if (words[0] == "#for") {
      repeat(words.at(1), words.at(3), block.body);
    } else {
      expand(holds(words.at(1)) ? block.body : block.otherwise);
    }
    return block.length;
  }

  void expand(Lines lines) {
    while (!lines.empty()) {
      const std::string_view line = unindented(lines[0]);
      size_t taken = 1;
      if (line.starts_with('#') && !line.starts_with("#pragma")) {
        taken = follow_directive(lines);
      } else if (!line.starts_with("//")) {
        substitute(lines[0]);
      }
      lines = lines.subspan(taken);
    }
  }
};

}  // namespace

std::string expand(std::string_view source, Values values, FileReader read_file) {
  Expander expander{std::move(values), read_file};
  expander.expand(split(source, "\n"));
  return std::move(expander.output);
}

Library::Library(std::string_view text) {
  for (const std::string_view paragraph : split(text, "\n\n")) {
    const size_t start = paragraph.find("fn ");
    if (start == std::string_view::npos) continue;
    const std::string_view function = paragraph.substr(start);
    functions_.emplace(function.substr(3, function.find('(') - 3), function);
  }
}

void Library::link(std::string& source) const {
  std::vector<const char*> linked;
  // The search goes on into what it appends.
  for (size_t end = 0; (end = source.find('(', end)) != std::string::npos; ++end) {
    size_t start = end;
    while (start > 0 && in_name(source[start - 1])) --start;
    const auto found = functions_.find(std::string_view(source).substr(start, end - start));
    if (found == functions_.end() || std::ranges::count(linked, found->second.data())) continue;
    linked.push_back(found->second.data());
    source.append(found->second).append("\n");
  }
}

}  // namespace sanderling::codegen
