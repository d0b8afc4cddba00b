#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace sanderling::onnx {

/// A regular expression in RE2's syntax, without Unicode classes. All alternatives are followed at
/// once, so that no pattern takes more than its own size times the text's.
class Regex {
 public:
  explicit Regex(std::string_view pattern);
  bool matches_all_of(std::string_view text) const;

  struct Match {
    size_t start = 0, length = 0;
  };
  /// The longest of the matches that start first, at `from` or later.
  std::optional<Match> find(std::u32string_view text, size_t from) const;

  struct Instruction {
    enum Kind : uint8_t { Character, Fork, Jump, Start, End, WordEdge } kind;
    int offset = 0;  // of Fork and Jump
    bool negated = false;
    std::vector<std::pair<char32_t, char32_t>> ranges;  // of Character
  };

 private:
  std::vector<Instruction> code_;
};

}  // namespace sanderling::onnx
