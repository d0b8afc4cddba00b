// How a matrix product is divided among workgroups and threads.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "providers/webgpu/capabilities.h"

namespace sanderling::webgpu {

/// A workgroup computes one tile of the result. Its threads form `teams`, grids of `down` by
/// `across`, each of which covers the whole tile for a part of the depth.
struct Tiling {
  /// What one thread keeps in registers. A quad is four columns.
  int thread_rows, thread_quads;
  int down, across, teams;
  /// What a team takes of the depth in one step; a multiple of 4.
  int team_depth;
  /// Whether the operands pass through workgroup memory. If not, `thread_quads` is 1.
  bool staged;
  /// Only for matrices: the steps that workgroup memory holds, and the columns of its sums that a
  /// subgroup passes through there at a time.
  int stages = 1, round_columns = 0;
  /// Workgroups that share the depth of one tile. More than one takes a second dispatch.
  int splits = 1;
  /// If more than one, a subgroup of so many takes each thread's place, and multiplies matrices.
  int lanes = 1;

  int threads() const { return down * across * teams * lanes; }
  int rows() const { return down * thread_rows; }
  int columns() const { return across * thread_quads * 4; }
  int step_depth() const { return teams * team_depth; }

  /// The spare quads after each strip of a's tile, which move the next to other banks of memory.
  int a_padding() const {
    constexpr int kBanks = 32;
    return std::max(1, kBanks / step_depth());
  }
  /// The rows of b's tile for each team, which at the end also hold the team's sums.
  int b_rows() const { return teams == 1 ? team_depth : std::max(team_depth, rows()); }
  /// `blocked` is as in Product.
  int workgroup_bytes(const Capabilities& gpu, bool blocked) const;
  /// "64x32 teams 4 split 2"
  std::string name() const;
};

struct ProductSize {
  int64_t batches, rows, depth, columns;
  /// Whether matrices could multiply it.
  bool halves = false;
  /// As in Product.
  bool gathers = false, blocked = false;
  /// Whether it multiplies bytes. The depth then counts words of four.
  bool bytes = false;
};

Tiling choose_tiling(const ProductSize& size, const Capabilities& gpu);

/// For a draft: one with little code for all products, but those that it would make wait long.
Tiling draft_tiling(const ProductSize& size, const Capabilities& gpu);

/// Rough times in GPU cycles: of a product, and of a dispatch that only moves this many bytes.
double product_cycles(const ProductSize& size, const Capabilities& gpu);
double streaming_cycles(int64_t bytes, const Capabilities& gpu);

}  // namespace sanderling::webgpu
