// For kernels that work along some axes of a tensor and treat the rest alike. They see it as
// [outer, position, inner], and each thread takes one element or one quad along `inner`.
#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

class Slabs {
 public:
  static constexpr int kThreads = 128;

  /// The axes from `first` up to `end` make up the position.
  Slabs(Shape shape, int first, int end);
  Slabs(Shape shape, int axis) : Slabs(std::move(shape), axis, axis + 1) {}

  const Coordinates& coordinates() const { return coordinates_; }
  /// 4 if `inner` is long enough to fill quads, else 1.
  int width() const { return width_; }
  /// The threads that one position keeps busy.
  Dim threads_per_position() const;

  /// `file` includes the template `slabs`, and defines `compute(outer, position, inner)`.
  void dispatch(Code& code, std::string_view file, int threads = kThreads) const;

 private:
  Dim length(int coordinate) const { return length_of(shape_, coordinates_[coordinate]); }

  Shape shape_;
  Coordinates coordinates_;
  int width_;
};

}  // namespace sanderling::gpu
