// What a provider is given to run: steps in order, on strided views of numbered storages.
#pragma once

#include "graph/graph.h"

namespace sanderling {

/// Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ..., counted in elements.
/// A stride may be zero or negative.
struct Layout {
  Shape shape, strides;
  Dim offset = 0;

  static Layout dense(const Shape& shape);
  /// Row-major with no gaps, at any offset.
  bool is_dense() const;
  bool operator==(const Layout&) const = default;
};

/// The same elements in the same order under another shape, if strides can express that.
std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);
/// Drops axes of length 1 from layouts of one shape, and merges neighbouring axes where all of them
/// allow it. At least one axis remains.
std::vector<Layout> coalesced(std::vector<Layout> layouts);

struct Operand {
  DType dtype = DType::Undefined;
  Layout layout;
  /// It views either a constant, or one of the region's storages.
  const Constant* constant = nullptr;
  int storage = -1;
};

/// No step writes to a storage that it reads.
struct Step {
  const Node* node = nullptr;     // for the op, the epilogue and the origins
  std::vector<Operand> operands;  // one for each of the node's
  std::vector<Operand> results;
};

struct Storage {
  TensorType type;  // dense
  /// Its buffer is passed to each run. The provider finds room for the others.
  bool external = false;
  int first_step = 0, last_step = 0;

  /// For the symbols' present values. Throws past the limit.
  size_t bytes() const;
};

struct Region {
  Graph* graph = nullptr;
  std::vector<Step> steps;
  std::vector<Storage> storages;
};

}  // namespace sanderling
