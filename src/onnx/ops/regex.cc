#include "onnx/ops/regex.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "onnx/file/utf8.h"

namespace sanderling::onnx {
namespace {

using Instruction = Regex::Instruction;
using Code = std::vector<Instruction>;
using Ranges = decltype(Instruction::ranges);

constexpr char32_t kLastCharacter = 0x10ffff;

// Each class as pairs of first and last characters, in ascending order.
constexpr std::pair<std::u32string_view, std::string_view> kClasses[] = {
    {U"d", "09"},
    {U"w", "09AZ__az"},
    {U"s", "\t\n\f\r  "},
    {U"[:alnum:]", "09AZaz"},
    {U"[:alpha:]", "AZaz"},
    {U"[:blank:]", "\t\t  "},
    {U"[:digit:]", "09"},
    {U"[:graph:]", "!~"},
    {U"[:lower:]", "az"},
    {U"[:print:]", " ~"},
    {U"[:punct:]", "!/:@[`{~"},
    {U"[:space:]", "\t\r  "},
    {U"[:upper:]", "AZ"},
    {U"[:word:]", "09AZ__az"},
    {U"[:xdigit:]", "09AFaf"},
};

Ranges ranges_of(std::string_view pairs, bool negated) {
  Ranges ranges;
  char32_t next = 0;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    ranges.emplace_back(negated ? next : pairs[i], negated ? pairs[i] - 1 : pairs[i + 1]);
    next = pairs[i + 1] + 1;
  }
  if (negated) ranges.emplace_back(next, kLastCharacter);
  return ranges;
}

bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }
bool is_letter(char32_t c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_word(char32_t c) { return is_digit(c) || is_letter(c) || c == '_'; }
int size_of(const Code& code) { return static_cast<int>(code.size()); }

class Parser {
 public:
  explicit Parser(std::u32string_view pattern) : rest_(pattern) {}

  Code parse() {
    Code code = alternatives(0);
    if (!rest_.empty()) reject("a ')' has no '('");
    return code;
  }

 private:
  static constexpr int kMaxDepth = 100, kMaxRepeat = 1000;
  static constexpr size_t kMaxCode = 1 << 15;

  [[noreturn]] static void reject(const char* problem) {
    fail(ErrorCode::InvalidModel, "the pattern cannot be used: {}", problem);
  }

  static void append(Code& code, const Code& more) {
    if (code.size() + more.size() > kMaxCode) reject("it is too large");
    code.insert(code.end(), more.begin(), more.end());
  }

  bool eat(std::u32string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  char32_t next() {
    if (rest_.empty()) reject("it ends too soon");
    const char32_t c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  Code alternatives(int depth) {
    if (depth > kMaxDepth) reject("its groups are nested too deeply");
    Code code = sequence(depth);
    while (eat(U"|")) {
      const Code other = sequence(depth);
      code.insert(code.begin(), {Instruction::Fork, size_of(code) + 2});
      code.push_back({Instruction::Jump, size_of(other) + 1});
      append(code, other);
    }
    return code;
  }

  Code sequence(int depth) {
    Code code;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      append(code, repeated(atom(depth)));
    }
    return code;
  }

  int number() {
    int value = 0;
    while (!rest_.empty() && is_digit(rest_[0])) {
      value = value * 10 + static_cast<int>(next() - '0');
      if (value > kMaxRepeat) reject("it repeats something over 1000 times");
    }
    return value;
  }

  Code repeated(Code once) {
    int least = 0;
    std::optional<int> most;
    if (eat(U"+")) {
      least = 1;
    } else if (eat(U"?")) {
      most = 1;
    } else if (rest_.size() > 1 && is_digit(rest_[1]) && eat(U"{")) {
      most = least = number();
      if (eat(U",")) most = rest_.starts_with('}') ? std::nullopt : std::optional(number());
      if (!eat(U"}") || most.value_or(least) < least) reject("a count in braces is malformed");
    } else if (!eat(U"*")) {
      return once;
    }
    eat(U"?");  // laziness does not change what matches
    Code code;
    for (int i = 0; i < least; ++i) append(code, once);
    if (!most) once.push_back({Instruction::Jump, -size_of(once) - 1});
    once.insert(once.begin(), {Instruction::Fork, size_of(once) + 1});
    for (int i = least; i < most.value_or(least + 1); ++i) append(code, once);
    return code;
  }

  Code atom(int depth) {
    if (eat(U"(")) return group(depth);
    if (eat(U"^") || eat(U"\\A")) return {{Instruction::Start}};
    if (eat(U"$") || eat(U"\\z")) return {{Instruction::End}};
    if (eat(U"\\b")) return {{Instruction::WordEdge}};
    if (eat(U"\\B")) return {{.kind = Instruction::WordEdge, .negated = true}};
    if (eat(U".")) return character(dot_takes_newline_ ? Ranges() : Ranges{{'\n', '\n'}}, true);
    if (eat(U"[")) return set();
    if (rest_[0] == '*' || rest_[0] == '+' || rest_[0] == '?') reject("nothing is there to repeat");
    return character(member(), false);
  }

  Code group(int depth) {
    const std::pair outer(ignores_case_, dot_takes_newline_);
    if (eat(U"?P<") || (rest_.size() > 2 && is_word(rest_[2]) && eat(U"?<"))) {
      while (!eat(U">")) next();
    } else if (eat(U"?")) {
      for (bool on = true; !eat(U":");) {
        const char32_t flag = next();
        if (flag == ')') return {};  // the flags last to the end of the group around them
        if (flag != '-' && flag != 'i' && flag != 's')
          reject("only the flags i and s are supported");
        if (flag == '-') on = false;
        if (flag == 'i') ignores_case_ = on;
        if (flag == 's') dot_takes_newline_ = on;
      }
    }
    Code code = alternatives(depth + 1);
    if (!eat(U")")) reject("a '(' has no ')'");
    std::tie(ignores_case_, dot_takes_newline_) = outer;
    return code;
  }

  Code set() {
    const bool negated = eat(U"^");
    Ranges all;
    do {
      const auto* named = std::ranges::find_if(
          kClasses, [&](const auto& entry) { return entry.first[0] == '[' && eat(entry.first); });
      Ranges ranges = named != std::end(kClasses) ? ranges_of(named->second, false) : member();
      const bool is_single = ranges.size() == 1 && ranges[0].first == ranges[0].second;
      if (is_single && !rest_.starts_with(U"-]") && eat(U"-")) ranges[0].second = member()[0].first;
      all.insert(all.end(), ranges.begin(), ranges.end());
    } while (!eat(U"]"));
    return character(std::move(all), negated);
  }

  // One character, or a class such as \d.
  Ranges member() {
    char32_t c = next();
    if (c != '\\') return {{c, c}};
    c = next();
    if (!is_word(c)) return {{c, c}};
    for (const auto& [name, pairs] : kClasses) {
      if (name[0] == (c | 0x20)) return ranges_of(pairs, name[0] != c);
    }
    const size_t control = std::u32string_view(U"afnrtv").find(c);
    if (control == std::u32string_view::npos && c != 'x') reject("an escape is not supported");
    c = c == 'x' ? hexadecimal() : U"\a\f\n\r\t\v"[control];
    return {{c, c}};
  }

  char32_t hexadecimal() {
    const bool braced = eat(U"{");
    char32_t value = 0;
    for (int i = 0; braced ? !eat(U"}") : i < 2; ++i) {
      const size_t digit = std::u32string_view(U"0123456789abcdef").find(next() | 0x20);
      if (digit > 15 || value > kLastCharacter) reject("a hexadecimal escape is malformed");
      value = value * 16 + static_cast<char32_t>(digit);
    }
    return value;
  }

  Code character(Ranges ranges, bool negated) const {
    for (size_t i = 0, count = ignores_case_ ? ranges.size() : 0; i < count; ++i) {
      for (const char32_t a : {U'A', U'a'}) {
        const char32_t first = std::max(ranges[i].first, a);
        const char32_t last = std::min<char32_t>(ranges[i].second, a + 25);
        if (first <= last) ranges.emplace_back(first ^ 0x20, last ^ 0x20);
      }
    }
    return {{Instruction::Character, 0, negated, std::move(ranges)}};
  }

  std::u32string_view rest_;
  bool ignores_case_ = false, dot_takes_newline_ = false;
};

// Whether an instruction that consumes nothing lets a match go on at `position`.
bool passes(const Instruction& instruction, std::u32string_view text, size_t position) {
  if (instruction.kind == Instruction::Start) return position == 0;
  if (instruction.kind == Instruction::End) return position == text.size();
  if (instruction.kind != Instruction::WordEdge) return instruction.kind == Instruction::Fork;
  const bool after_word = position > 0 && is_word(text[position - 1]);
  const bool before_word = position < text.size() && is_word(text[position]);
  return (after_word != before_word) != instruction.negated;
}

bool takes(const Instruction& instruction, char32_t c) {
  const auto holds = [c](const auto& range) { return range.first <= c && c <= range.second; };
  return std::ranges::any_of(instruction.ranges, holds) != instruction.negated;
}

}  // namespace

Regex::Regex(std::string_view pattern) : code_(Parser(decode_utf8(pattern)).parse()) {}

bool Regex::matches_all_of(std::string_view text) const {
  const std::u32string characters = decode_utf8(text);
  const std::optional<Match> match = find(characters, 0);
  return match && match->length == characters.size();
}

std::optional<Regex::Match> Regex::find(std::u32string_view text, size_t from) const {
  // Attempts are in the order of their starts, so the earliest is the one to claim an instruction.
  std::vector<std::pair<int, size_t>> attempts, following;
  std::vector<size_t> seen_at(code_.size() + 1, SIZE_MAX);
  std::vector<int> pending;
  std::optional<Match> best;
  for (size_t position = from; position <= text.size() && !(best && attempts.empty()); ++position) {
    if (!best) attempts.emplace_back(0, position);
    for (const auto& [first, start] : attempts) {
      if (best && start > best->start) break;
      for (pending.push_back(first); !pending.empty();) {
        const int at = pending.back();
        pending.pop_back();
        if (std::exchange(seen_at[at], position) == position) continue;
        if (at == size_of(code_)) {
          best = {start, position - start};
          continue;
        }
        const Instruction& instruction = code_[at];
        if (instruction.offset != 0) pending.push_back(at + instruction.offset);
        if (instruction.kind != Instruction::Character) {
          if (passes(instruction, text, position)) pending.push_back(at + 1);
        } else if (position < text.size() && takes(instruction, text[position])) {
          following.emplace_back(at + 1, start);
        }
      }
    }
    attempts.swap(following);
    following.clear();
  }
  return best;
}

}  // namespace sanderling::onnx
