// Finds the inputs under a moving window, as the pointers that a Tile reads.
#pragma once

#include "graph/graph.h"
#include "providers/cpu/view.h"

namespace sanderling::cpu {

/// A position on the spatial axes.
using Position = std::array<int64_t, Graph::kMaxRank>;

/// Sets `position` to the one numbered `index` among `lengths`, and returns how often those fit.
int64_t set_position(Position& position, const Lengths& lengths, int64_t index);
/// Moves to the next position, and returns whether that is the first again.
bool advance(Position& position, const Lengths& lengths);

/// A pixel is one position of the output, and pixels are numbered across the batch. Each has a
/// segment of `channels` elements for each tap.
class Window {
 public:
  /// `x` is [batch, spatial..., channels], with dense rows. If `join_taps` and the layout allows,
  /// the taps along the last axis make one segment, which pays when there are few channels.
  Window(const op::Window& window, const View& x, int64_t channels, bool join_taps = false);

  int64_t pixels() const { return pixels_; }
  int64_t segments() const { return std::ssize(segments_); }
  int64_t depth() const { return joined_taps_ * channels_; }
  int64_t segment_bytes() const { return joined_taps_ * tap_bytes_; }
  /// The scratch memory that each pixel needs, for segments that are partly padding.
  int64_t patch_bytes() const { return joined_taps_ > 1 ? segments() * segment_bytes() : 0; }

  /// Fills `table` as Tile::a, with `count` in whole tiles as its stride. `padding` holds one
  /// segment.
  void locate(const std::byte* x, const std::byte* padding, int64_t first_pixel, int64_t count,
              const std::byte** table, std::byte* patches = nullptr) const;

 private:
  struct Axis {
    int64_t length, byte_stride, stride, pad;
  };
  struct Segment {
    int64_t offset;  // in bytes, from the window's corner
    /// The positions along the last axis at which it is wholly inside along that axis.
    int64_t first_inside, end_inside;
  };
  /// Pixels that differ only along the last axis.
  struct Line {
    const std::byte* image;
    const Position& first;
    int64_t count;
  };

  void locate_line(const Line& line, const std::byte* padding, const std::byte** table,
                   int64_t table_stride, std::byte*& patches) const;
  const std::byte* patch(const std::byte* segment, int64_t pixel, const std::byte* padding,
                         std::byte*& patches) const;

  std::vector<Axis> axes_;
  Lengths output_;
  std::shared_ptr<void> charge_;  // for the two tables, against a memory limit
  std::vector<Segment> segments_;
  Lengths taps_;  // for each segment, its place in the window along each axis
  int64_t pixels_, image_bytes_, channels_, tap_bytes_;
  int64_t joined_taps_ = 1;
};

}  // namespace sanderling::cpu
