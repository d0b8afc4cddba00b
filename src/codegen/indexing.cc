#include "codegen/indexing.h"

#include <algorithm>
#include <numeric>

namespace sanderling::codegen {

std::vector<int> axes_between(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dim length_of(const Shape& shape, const std::vector<int>& axes) {
  Dim length = 1;
  for (const int axis : axes) length = length * shape[axis];
  return length;
}

std::vector<int> other_axes(int rank, const std::vector<int>& axes) {
  std::vector<int> others = axes_between(0, rank);
  std::erase_if(others, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
  return others;
}

Indexing::Indexing(const Layout& layout, const Coordinates& coordinates) : offset_(layout.offset) {
  for (const std::vector<int>& axes : coordinates) {
    Layout part;
    for (const int axis : axes) {
      part.shape.push_back(layout.shape[axis]);
      part.strides.push_back(layout.strides[axis]);
    }
    part = coalesced({part})[0];
    if (part.shape.back() == 1) part.strides.back() = 0;
    parts_.push_back(std::move(part));
  }
}

std::string Indexing::parameters(const Language& language) const {
  return comma_list(parts_.size(),
                    [&](size_t i) { return language.parameter(text("i{}", i), DType::U32); });
}

std::string Indexing::arguments(size_t lane) const {
  return comma_list(parts_.size(),
                    [&](size_t i) { return i + 1 == parts_.size() ? last(lane) : text("i{}", i); });
}

std::string Indexing::last(size_t lane) const {
  return text("i{}", parts_.size() - 1) + (lane == 0 ? "" : text(" + {}u", lane));
}

std::string Indexing::sum(const WordOf& word_of, const std::string& last) const {
  // Dividing by a literal zero does not compile, even where it is never reached.
  const auto divisor = [&](Dim length) { return word_of(length == 0 ? 1 : length); };
  std::string total;
  for (size_t i = 0; i < parts_.size(); ++i) {
    const Layout& part = parts_[i];
    std::string rest = i + 1 == parts_.size() ? last : text("i{}", i);
    for (size_t axis = part.shape.size(); axis-- > 0;) {
      const Dim stride = part.strides[axis];
      const std::string length = axis == 0 ? "" : divisor(part.shape[axis]);
      if (stride != 0) {
        total += (total.empty() ? "" : " + ") + rest + (axis == 0 ? "" : " % " + length);
        if (stride != 1) total += " * " + word_of(stride);
      }
      rest += " / " + length;
    }
  }
  return total.empty() ? "0u" : total;
}

std::string Indexing::element(const WordOf& word_of) const { return sum(word_of, last()); }

bool Indexing::stay_on_last_axis(int width) const {
  const Shape& shape = parts_.back().shape;
  return shape.size() == 1 || known_multiple(shape.back(), width);
}

bool Indexing::has_aligned_quads(int width) const {
  if (parts_.back().strides.back() != 1 || !stay_on_last_axis(width)) return false;
  for (const Layout& part : parts_) {
    for (const Dim& stride : part.strides) {
      if (&stride != &parts_.back().strides.back() && !known_multiple(stride, width)) return false;
    }
  }
  return known_multiple(offset_, width);
}

std::string Indexing::quad(const WordOf& word_of, int width) const {
  Indexing in_quads = *this;
  for (Layout& part : in_quads.parts_) {
    for (Dim& stride : part.strides) stride = floor_div(stride, width);
  }
  Layout& innermost = in_quads.parts_.back();
  innermost.shape.back() = ceil_div(innermost.shape.back(), width);
  innermost.strides.back() = 1;
  return in_quads.sum(word_of, text("{} / {}u", last(), width));
}

bool Indexing::has_uniform_quads() const {
  return parts_.back().strides.back() == 0 && stay_on_last_axis(4);
}

bool Indexing::covers(Dim count) const {
  const Layout& part = parts_.back();
  return offset_ == 0 && part.shape.size() == 1 && part.strides[0] == 1 && part.shape[0] == count;
}

}  // namespace sanderling::codegen
