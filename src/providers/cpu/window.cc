#include "providers/cpu/window.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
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
    const int64_t length = x.shape[axis + 1];
    const int64_t reach = (window.size[axis] - 1) * window.dilation[axis];
    axes_.push_back({length, x.strides[axis + 1] * x.element_bytes(), window.stride[axis],
                     window.pad[axis].value(), length - 1 - reach});
  }
  Lengths size = window.size;
  if (join_taps && !axes_.empty() && window.dilation.back() == 1 &&
      axes_.back().byte_stride == tap_bytes_) {
    std::swap(joined_taps_, size.back());
  }
  offsets_.resize(element_count(size));
  Position tap = {};
  for (int64_t& offset : offsets_) {
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      taps_.push_back(tap[axis] * window.dilation[axis]);
      offset += taps_.back() * axes_[axis].byte_stride;
    }
    advance(tap, size);
  }
}

void Window::locate(const std::byte* x, const std::byte* padding, int64_t first_pixel,
                    int64_t count, const std::byte** table, std::byte* patches) const {
  const int64_t segments = this->segments();
  const int64_t* offsets = offsets_.data();
  Position pixel;
  Position start;
  x += set_position(pixel, output_, first_pixel) * image_bytes_;
  for (int64_t done = 0; done < count; table += segments * kTileRows) {
    for (int64_t row = 0; row < kTileRows; ++row, ++done) {
      if (done >= count) {
        for (int64_t i = 0; i < segments; ++i) table[i * kTileRows + row] = padding;
        continue;
      }
      const std::byte* corner = x;
      bool inside = true;
      for (size_t i = 0; i < axes_.size(); ++i) {
        const Axis& axis = axes_[i];
        start[i] = pixel[i] * axis.stride - axis.pad;
        corner += start[i] * axis.byte_stride;
        inside &= start[i] >= 0 && start[i] <= axis.last_inner_start;
      }
      if (inside) {
        for (int64_t i = 0; i < segments; ++i) table[i * kTileRows + row] = corner + offsets[i];
      } else {
        locate_at_edge(corner, start, padding, table + row, patches + done * patch_bytes());
      }
      if (advance(pixel, output_)) x += image_bytes_;
    }
  }
}

void Window::locate_at_edge(const std::byte* corner, const Position& start,
                            const std::byte* padding, const std::byte** segments,
                            std::byte* patch) const {
  const size_t rank = axes_.size();
  const size_t separate_axes = joined_taps_ > 1 ? rank - 1 : rank;
  int64_t first = 0;  // of the joined taps that are inside
  int64_t end = joined_taps_;
  if (joined_taps_ > 1) {
    first = std::clamp<int64_t>(-start[rank - 1], 0, end);
    end = std::clamp(axes_.back().length - start[rank - 1], first, end);
  }
  for (size_t i = 0; i < offsets_.size(); ++i) {
    bool inside = first < end;
    for (size_t axis = 0; axis < separate_axes; ++axis) {
      const int64_t at = start[axis] + taps_[i * rank + axis];
      inside &= at >= 0 && at < axes_[axis].length;
    }
    const std::byte* segment = inside ? corner + offsets_[i] : padding;
    if (inside && end - first < joined_taps_) {
      std::memcpy(patch, padding, segment_bytes());
      std::memcpy(patch + first * tap_bytes_, segment + first * tap_bytes_,
                  (end - first) * tap_bytes_);
      segment = patch;
      patch += segment_bytes();
    }
    segments[i * kTileRows] = segment;
  }
}

}  // namespace sanderling::cpu
