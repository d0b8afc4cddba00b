// Text for people. Names from a model pass through here, so they cannot steer the terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace sanderling::cli {

enum class Style { Plain = 0, Bold = 1, Dim = 2, Red = 31, Green = 32, Yellow = 33, Cyan = 36 };

/// Writes a line to standard output as it is.
void print(const std::string& line = "");
/// Control characters and broken UTF-8 are escaped, and the style is dropped off a terminal.
std::string styled(const std::string& text, Style style);
void print_heading(const std::string& title);
/// Writes "label: message" to standard error.
void log_line(const char* label, const std::string& message);

class Table {
 public:
  struct Cell {
    Cell(std::string text, Style style = Style::Plain) : text(std::move(text)), style(style) {}
    Cell(const char* text, Style style = Style::Plain) : text(text), style(style) {}
    std::string text;
    Style style;
  };

  /// One letter for each column: 'l' aligns it to the left, 'r' to the right.
  explicit Table(std::string alignment, const std::vector<std::string>& titles = {});
  void add(std::vector<Cell> row);
  void print() const;

 private:
  std::string alignment_;
  std::vector<std::vector<Cell>> rows_;
};

std::string bytes_text(uint64_t bytes);
std::string time_text(double milliseconds);
/// "1 node", "2 nodes".
std::string counted(size_t count, const char* noun);
/// Keeps the end of a long name, which is the part that tells it from its neighbours.
std::string shortened(const std::string& name, size_t width);
std::string bar(double fraction, int width);

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A bar on standard error, if that is a terminal and the load has turned out to be long.
class Progress {
 public:
  void operator()(uint64_t done, uint64_t total);
  static void erase();

 private:
  Stopwatch watch_;
  double next_draw_ms_ = 300;
};

}  // namespace sanderling::cli
