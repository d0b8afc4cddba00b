// A graph of cuDNN's operations, and the engines that can run it as one.
#pragma once

#include "providers/cuda/routines.h"

namespace sanderling::cuda {

class CudnnGraph {
 public:
  struct Node {
    Owned descriptor;
    Array array;
  };
  enum class Pointwise { Add = 0, Mul = 1, Div = 6, Sub = 9, Exp = 13, Log = 15, Relu = 100 };
  enum class Fold { Sum = 0, Max = 3 };

  CudnnGraph(Handle library, const Problem& problem) : library_(library), problem_(problem) {}

  /// The problem's next tensor.
  Node tensor(const Array& array);
  /// One F32 value, with as many axes as `like`. A graph has at most one.
  Node number(float value, const Node& like);
  /// Dense F32 values that never reach memory, or with `like` laid out as that.
  Node passing(std::vector<int64_t> shape);
  Node passing(const Node& like, DType type = DType::F32);

  /// Each returns `y`.
  Node convolve(const Convolution& window, const Node& x, const Node& w, Node y);
  Node multiply(const Node& a, const Node& b, Node y);
  Node apply(Pointwise mode, const Node& x, const Node* other, Node y);
  Node fold(Fold mode, const Node& x, Node y);

  /// As cudnn_routines. An engine that compiles a kernel takes about a second for each shape.
  Routines routines(size_t most, bool may_compile) const;

 private:
  enum class Home { Memory, Host, Nowhere };
  Node add_node(const Array& array, DType type, Home home);
  bool is_acceptable(const Owned& configuration, bool may_compile) const;

  Handle library_;
  const Problem& problem_;
  std::vector<Owned> operations_, parts_;
  std::vector<int64_t> tensor_ids_;
  std::optional<float> number_;
  int64_t last_id_ = 0;
};

}  // namespace sanderling::cuda
