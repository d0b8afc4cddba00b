// Where an element lies, given the coordinates that a kernel knows it by.
#pragma once

#include "codegen/expression.h"
#include "graph/layout.h"

namespace sanderling::codegen {

/// For each coordinate, the axes that it counts through in row-major order. With {{0, 2}, {1}} a
/// tensor [a, b, c] is a matrix [a * c, b]. A coordinate with no axes is ignored, and an axis in
/// no coordinate stays at 0.
using Coordinates = std::vector<std::vector<int>>;

/// first, first + 1, ..., end - 1.
std::vector<int> axes_between(int first, int end);
/// The number of positions that a coordinate has.
Dim length_of(const Shape& shape, const std::vector<int>& axes);
/// Each axis of the rank but these.
std::vector<int> other_axes(int rank, const std::vector<int>& axes);

/// A layout under coordinates i0, i1, ... A quad is four neighbours along the last coordinate, the
/// first of them at a multiple of four. No question here records a guard.
class Indexing {
 public:
  Indexing(const Layout& layout, const Coordinates& coordinates);

  /// The coordinates as a function declares them.
  std::string parameters(const Language& language) const;
  /// "i0, i1", for the element `lane` further along the last coordinate.
  std::string arguments(size_t lane = 0) const;
  /// The last of the arguments.
  std::string last(size_t lane = 0) const;
  Dim last_length() const { return product(parts_.back().shape); }

  /// The element's index, less the layout's offset. Negative strides work by wrapping.
  std::string element(const WordOf& word_of) const;
  /// Whether each quad, or each such run of another width, lies in one aligned piece of memory.
  bool has_aligned_quads(int width = 4) const;
  /// The index of that piece, less the offset.
  std::string quad(const WordOf& word_of, int width = 4) const;
  /// Whether each quad is one element four times.
  bool has_uniform_quads() const;
  /// Whether the elements are 0 to `count` - 1, in order along the last coordinate.
  bool covers(Dim count) const;

 private:
  bool stay_on_last_axis(int width) const;
  std::string sum(const WordOf& word_of, const std::string& last) const;

  std::vector<Layout> parts_;  // each coordinate's axes, coalesced
  Dim offset_;
};

}  // namespace sanderling::codegen
