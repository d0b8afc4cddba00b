#include "terminal.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "base/fail.h"
#include "system.h"
#include "unicode.h"

namespace sanderling::cli {
namespace {

bool progress_is_shown = false;

std::string printable(std::string_view raw) {
  std::string result;
  while (!raw.empty()) {
    const std::string_view before = raw;
    const char32_t code = take_code_point(raw);
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    if (control || code == kNotUtf8) {
      for (const char byte : before.substr(0, before.size() - raw.size())) {
        result += text("\\x{:02x}", static_cast<unsigned char>(byte));
      }
    } else {
      append_utf8(result, code);
    }
  }
  return result;
}

std::string styled_for(std::FILE* stream, const std::string& raw, Style style) {
  const bool colour = style != Style::Plain && is_terminal(stream) && !std::getenv("NO_COLOR");
  return colour ? text("\033[{}m{}\033[0m", static_cast<int>(style), printable(raw))
                : printable(raw);
}

size_t width_of(const std::string& raw) { return to_utf32(printable(raw)).size(); }

}  // namespace

void print(const std::string& line) {
  Progress::erase();
  std::puts(line.c_str());
}

std::string styled(const std::string& text, Style style) { return styled_for(stdout, text, style); }

void print_heading(const std::string& title) { print("\n" + styled(title, Style::Bold)); }

void log_line(const char* label, const std::string& message) {
  Progress::erase();
  const Style style = std::string_view(label) == "error" ? Style::Red : Style::Yellow;
  std::string lines = styled_for(stderr, text("{}: ", label), style);
  for (size_t start = 0; start <= message.size();) {
    const size_t end = std::min(message.find('\n', start), message.size());
    lines += printable(message.substr(start, end - start)) + "\n";
    start = end + 1;
  }
  std::fputs(lines.c_str(), stderr);
}

Table::Table(std::string alignment, const std::vector<std::string>& titles)
    : alignment_(std::move(alignment)) {
  if (titles.empty()) return;
  std::vector<Cell>& row = rows_.emplace_back();
  for (const std::string& title : titles) row.emplace_back(title, Style::Dim);
}

void Table::add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }

void Table::print() const {
  std::vector<size_t> widths(alignment_.size());
  for (const std::vector<Cell>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i].text));
  }
  for (const std::vector<Cell>& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i].text), ' ');
      const std::string cell = row[i].text.empty() ? "" : styled(row[i].text, row[i].style);
      line += "  ";
      line += alignment_[i] == 'r' ? padding + cell : cell + padding;
    }
    line.erase(line.find_last_not_of(' ') + 1);
    cli::print(line);
  }
}

std::string bytes_text(uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1e3) return text("{} B", bytes);
  if (size < 1e6) return text("{:.1f} kB", size / 1e3);
  return size < 1e9 ? text("{:.1f} MB", size / 1e6) : text("{:.2f} GB", size / 1e9);
}

std::string time_text(double milliseconds) {
  if (milliseconds < 1) return text("{:.1f} µs", milliseconds * 1e3);
  if (milliseconds < 1e3) return text("{:.2f} ms", milliseconds);
  return text("{:.2f} s", milliseconds / 1e3);
}

std::string counted(size_t count, const char* noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shortened(const std::string& name, size_t width) {
  const std::u32string codes = to_utf32(name);
  if (codes.size() <= width) return name;
  std::string end = "…";
  for (const char32_t code : codes.substr(codes.size() - width + 1)) append_utf8(end, code);
  return end;
}

std::string bar(double fraction, int width) {
  static constexpr const char* kEighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const long eighths = fraction > 0 ? std::lround(std::min(fraction, 1.0) * width * 8) : 0;
  std::string result;
  for (long i = 0; i < eighths / 8; ++i) result += "█";
  return result + kEighths[eighths % 8];
}

void Progress::operator()(uint64_t done, uint64_t total) {
  if (done >= total) return erase();
  if (watch_.milliseconds() < next_draw_ms_ || !is_terminal(stderr)) return;
  next_draw_ms_ = watch_.milliseconds() + 50;
  const double fraction = static_cast<double>(done) / static_cast<double>(total);
  const std::string line = text("\rLoading weights ▕{:<30}▏ {} of {}\033[K", bar(fraction, 30),
                                bytes_text(done), bytes_text(total));
  std::fputs(line.c_str(), stderr);
  progress_is_shown = true;
}

void Progress::erase() {
  if (progress_is_shown) std::fputs("\r\033[K", stderr);
  progress_is_shown = false;
}

}  // namespace sanderling::cli
