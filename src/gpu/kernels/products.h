// What the providers' planners of MatMul, QuantMatMul and BlockMatMul share.
#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

/// For each batch, a [rows, depth] times b [depth, columns].
struct ProductShape {
  Dim batches, rows, depth, columns;
};

/// Which axes of a MatMul's or a QuantMatMul's tensors are the batch, the rows and so on.
struct MatMulAxes {
  explicit MatMulAxes(const Kernel& kernel);

  bool quantized;
  Coordinates of_a;  // and of the result
  Coordinates of_b;
  ProductShape shape;
};

/// The base of a planner for BlockMatMul and ExpertMatMul. It reads the weights as the model has
/// them, so one copy serves prompts, decoding and an embedding table that shares them.
class BlockPlanner {
 public:
  static std::optional<std::string> declines(const Node& node, const Capabilities& gpu);

 protected:
  explicit BlockPlanner(Kernel& kernel);

  /// For the template `block_input`: the quads `first`, `other0`, `other1`... and the norm and the
  /// prologue that make one of them. Gives their types.
  std::vector<DType> define_prologue(Code& code) const;
  /// What the template `block_weights` needs to know of the codes and their zero points. For
  /// experts it also reads `choices(row)`, and quads of `floats(expert, column, k)` if they have
  /// no codes.
  void set_format(Code& code) const;
  /// Reads `bias(expert, column)`, if there is one.
  void read_bias(Code& code, int width) const;

  /// Tiles see the rows in places. For experts, each tile has the rows of only one, and so some
  /// places have none.
  struct Places {
    Dim count;
    std::optional<View> order;  // the row in each, if they are sorted
    /// What the template `block_places` needs.
    void define(Code& code) const;
  };
  Dim places_for(int tile_rows) const;
  /// For experts it adds the dispatch that sorts them.
  Places place_rows(int tile_rows);

  bool is_quantized() const { return op_.bits != 0; }
  /// Such as "4-bit matmul".
  std::string title() const;

  Kernel& kernel_;
  const op::ExpertMatMul* experts_;  // null for a BlockMatMul
  const op::BlockMatMul& op_;
  Coordinates matrix_;  // rows and columns, of the input and of the result
  Dim rows_;
  int64_t depth_, columns_;
  int64_t matrices_;  // of weights
};

}  // namespace sanderling::gpu
