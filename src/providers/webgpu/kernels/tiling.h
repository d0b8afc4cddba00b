// How a matrix product is divided among workgroups and threads.
#pragma once

#include <algorithm>
#include <string>

#include "providers/webgpu/capabilities.h"

namespace sanderling::webgpu {

/// A workgroup computes one tile of the result. Its threads form `slices` grids of `down` by
/// `across`, each of which covers the whole tile for a part of the depth.
struct Tiling {
  /// What one thread keeps in registers. A quad is four columns.
  int thread_rows, thread_quads;
  int down, across, slices;
  /// What a slice takes of the depth in one step; a multiple of 4.
  int slice_depth;
  /// Copies of the operands' tiles in workgroup memory. With none, threads read for themselves.
  int pages;
  /// Slices add up their sums in this many parts, to fit workgroup memory.
  int rounds = 1;
  /// Workgroups that share the depth of one tile. More than one takes a second dispatch.
  int splits = 1;

  bool staged() const { return pages > 0; }
  int threads() const { return down * across * slices; }
  int rows() const { return down * thread_rows; }
  int columns() const { return across * thread_quads * 4; }
  int step_depth() const { return slices * slice_depth; }

  int a_padding() const { return std::max(1, 32 / step_depth()); }
  /// b's pages also hold the sums of a round.
  int b_pages() const {
    return slices == 1 ? pages : std::max(pages, (rows() / rounds - 1) / slice_depth + 1);
  }
  int workgroup_bytes() const;
  /// "64x32 slices 4 split 2"
  std::string name() const;
};

struct ProductSize {
  int64_t batches, rows, depth, columns;
};

Tiling choose_tiling(const ProductSize& size, const Capabilities& gpu);

}  // namespace sanderling::webgpu
