#include "providers/cpu/window.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/buffer.h"
#include "base/memory.h"
#include "providers/cpu/simd/tiles.h"

namespace sanderling::cpu {

int64_t set_position(Position& position, const Lengths& lengths, int64_t index) {
  for (size_t axis = lengths.size(); axis-- > 0;) {
    position[axis] = index % lengths[axis];
    index /= lengths[axis];
  }
  return index;
}

bool advance(Position& position, const Lengths& lengths) {
  for (size_t axis = lengths.size(); axis-- > 0;) {
    if (++position[axis] < lengths[axis]) return false;
    position[axis] = 0;
  }
  return true;
}

Window::Window(const op::Window& window, const View& x, int64_t channels, bool join_taps)
    : output_(values_of(window.output)),
      pixels_(x.shape[0] * element_count(output_)),
      image_bytes_(x.strides[0] * x.element_bytes()),
      channels_(channels),
      tap_bytes_(channels * x.element_bytes()) {
  for (size_t axis = 0; axis < output_.size(); ++axis) {
    axes_.push_back({x.shape[axis + 1], x.strides[axis + 1] * x.element_bytes(),
                     window.stride[axis], window.pad[axis].value()});
  }
  Lengths size = window.size;
  const Axis& last = axes_.back();
  if (join_taps && window.dilation.back() == 1 && last.byte_stride == tap_bytes_) {
    std::swap(joined_taps_, size.back());
  }
  const auto pixels_before = [&](int64_t start) {
    return divide_up(std::max<int64_t>(start + last.pad, 0), last.stride);
  };
  // Tables grow with the window, whose size costs a model's file nothing.
  constexpr int64_t kMostTapsBeyondInput = int64_t{1} << 22;
  if (element_count(size) > x.count(1, x.rank() - 1) + kMostTapsBeyondInput) {
    fail(ErrorCode::Unsupported, "the window {} is far larger than its input {}", describe(size),
         describe(x.shape));
  }
  const int64_t count = element_count(size);
  charge_ = charge_host_memory(count * (sizeof(Segment) + axes_.size() * sizeof(int64_t)));
  segments_.resize(count);
  taps_.reserve(count * axes_.size());
  Position tap = {};
  for (Segment& segment : segments_) {
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      taps_.push_back(tap[axis] * window.dilation[axis]);
      segment.offset += taps_.back() * axes_[axis].byte_stride;
    }
    segment.first_inside = pixels_before(-taps_.back());
    segment.end_inside = pixels_before(last.length - taps_.back() - joined_taps_ + 1);
    advance(tap, size);
  }
}

void Window::locate(const std::byte* x, const std::byte* padding, int64_t first_pixel,
                    int64_t count, const std::byte** table, std::byte* patches) const {
  const int64_t stride = round_up(count, kTileRows);
  Position pixel;
  x += set_position(pixel, output_, first_pixel) * image_bytes_;
  int64_t& along = pixel[axes_.size() - 1];
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(count - done, output_.back() - along);
    locate_line({x, pixel, length}, padding, table + done, stride, patches);
    done += length;
    along += length - 1;
    if (advance(pixel, output_)) x += image_bytes_;
  }
  for (int64_t i = 0; count < stride && i < segments(); ++i) {
    std::fill_n(table + i * stride + count, stride - count, padding);
  }
}

void Window::locate_line(const Line& line, const std::byte* padding, const std::byte** table,
                         int64_t table_stride, std::byte*& patches) const {
  const size_t last = axes_.size() - 1;
  Position start;
  const std::byte* corner = line.image;
  for (size_t axis = 0; axis <= last; ++axis) {
    start[axis] = line.first[axis] * axes_[axis].stride - axes_[axis].pad;
    corner += start[axis] * axes_[axis].byte_stride;
  }
  const int64_t step = axes_[last].stride * axes_[last].byte_stride;
  const int64_t count = line.count;
  const int64_t along = line.first[last];
  const int64_t* tap = taps_.data();
  for (const Segment& segment : segments_) {
    bool inside = true;
    for (size_t axis = 0; axis < last; ++axis) {
      inside &= start[axis] + tap[axis] >= 0 && start[axis] + tap[axis] < axes_[axis].length;
    }
    const std::byte* source = corner + segment.offset;
    const int64_t first = std::clamp<int64_t>(segment.first_inside - along, 0, count);
    const int64_t end = inside ? std::clamp(segment.end_inside - along, first, count) : first;
    const bool patched = inside && joined_taps_ > 1;
    const auto at_edge = [&](int64_t i) {
      return patched ? patch(source + i * step, along + i, padding, patches) : padding;
    };
    for (int64_t i = 0; i < first; ++i) table[i] = at_edge(i);
#pragma GCC unroll 4
    for (int64_t i = first; i < end; ++i) table[i] = source + i * step;
    for (int64_t i = end; i < count; ++i) table[i] = at_edge(i);
    table += table_stride;
    tap += axes_.size();
  }
}

/// A copy of a segment of joined taps, with padding for those that are outside.
const std::byte* Window::patch(const std::byte* segment, int64_t pixel, const std::byte* padding,
                               std::byte*& patches) const {
  const int64_t start = pixel * axes_.back().stride - axes_.back().pad;
  const int64_t first = std::clamp<int64_t>(-start, 0, joined_taps_);
  const int64_t end = std::clamp(axes_.back().length - start, first, joined_taps_);
  std::memcpy(patches, padding, segment_bytes());
  std::memcpy(patches + first * tap_bytes_, segment + first * tap_bytes_,
              (end - first) * tap_bytes_);
  return std::exchange(patches, patches + segment_bytes());
}

}  // namespace sanderling::cpu
