// What a provider is given to run: steps in order, on strided views of numbered storages.
#pragma once

#include "graph/layout.h"

namespace sanderling {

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
  static size_t bytes_of(const TensorType& type);
  size_t bytes() const { return bytes_of(type); }
};

struct Region {
  Graph* graph = nullptr;
  std::vector<Step> steps;
  std::vector<Storage> storages;
};

}  // namespace sanderling
