// The blocked, parallel matrix product behind MatMul and Conv, which differ in how they find the
// rows of the left operand.
#pragma once

#include "providers/cpu/epilogue.h"
#include "providers/cpu/panels.h"
#include "providers/cpu/simd/amx.h"

namespace sanderling::cpu {

class Product : public Kernel {
 public:
  void run(const Call& call) final;

 protected:
  struct Problem {
    int64_t rows = 0;  // for each matrix of b
    int64_t segments = 1, depth = 0;
    int64_t a_stride = 1;  // between the elements of a segment
    View b;                // [matrices..., segments * depth, columns]
    /// Whether the matrices' results lie side by side, as groups do, or one below the other.
    bool side_by_side = false;
    /// For 8-bit operands: [matrices..., rows, 1] and [matrices..., 1, columns].
    View a_zero, b_zero;
    /// The scratch memory that `locate` needs: once, and for each row.
    int64_t locate_bytes = 0, locate_row_bytes = 0;
    /// Whether b is not in memory, and `decode` makes each part of it.
    bool encoded = false;
  };

  Product(const Spec& spec, Problem problem);

  /// Fills `table` as Tile::a for `rows` rows. Its stride is their number in whole tiles.
  virtual void locate(const Call& call, int64_t matrix, int64_t first_row, int64_t rows,
                      const std::byte** table, std::byte* scratch) const = 0;
  /// Writes `depth` rows of a panel of b from row `k`, which is a multiple of kChunk. It may go on
  /// to the next such multiple.
  virtual void decode(const Call& /*call*/, int64_t /*panel*/, int64_t /*k*/, int64_t /*depth*/,
                      std::byte* /*to*/) const {}

 private:
  /// A part of the depth, short enough for its part of a panel to stay in the L2 cache.
  struct Pass {
    int64_t segment, segments, start, depth;
  };
  struct Task {
    int64_t matrix, row, rows, first_panel, end_panel;
    std::byte* scratch;
    TileFunction multiply;
    /// Whether a has one zero point, and b none once it is signed, as in most models.
    bool is_plain = false;
    bool in_pairs = false;  // whether bytes are widened to 16 bits
  };

  void plan_passes(int64_t segments, int64_t depth);
  void plan_tasks(int threads);
  void run_task(const Call& call, Task task) const;
  void multiply_panel(const Call& call, const Task& task, size_t pass, int64_t panel) const;
  void multiply_rows(const Task& task, Tile tile, const std::byte* next) const;
  const std::byte* upcoming(const Call& call, const Task& task, size_t pass, int64_t panel) const;
  int64_t first_k(const Pass& pass) const { return pass.segment * problem_.depth + pass.start; }

  bool has_plain_zero_points(const Call& call) const;
  int32_t zero_of_row(const Call& call, int64_t index) const;
  const int32_t* column_sums(const Call& call, const Task& task, int64_t panel) const;
  bool takes_bytes(const Call& call, const Task& task) const;
  void add_excesses(const Call& call, const Task& task, int64_t panel, std::byte* c) const;
  void make_words(const Call& call, const Task& task) const;
  void remove_zero_points(const Call& call, const Task& task, int64_t panel, std::byte* c) const;

  const TileKernels* tiles_ = &tile_kernels();
  Problem problem_;
  DType a_type_;
  bool quantized_;
  Panels panels_;
  bool by_amx_ = SANDERLING_AMX && panels_.suits_amx() && problem_.rows > kTileRows;
  Epilogue epilogue_;
  TileFunction multiply_;
  std::shared_ptr<void> charge_;  // for the passes, against a memory limit
  std::vector<Pass> passes_;
  Loop widen_halves_ = nullptr;
  int64_t matrices_;
  int64_t row_blocks_ = 1, column_blocks_ = 1;
  int64_t most_rows_ = 0;  // in a task, as whole tiles
  int64_t word_row_bytes_ = 0;
  // Offsets in a thread's scratch memory.
  int64_t table_, located_, buffer_, epilogue_scratch_, decoded_ = 0, words_ = 0, zero_points_ = 0;
};

}  // namespace sanderling::cpu
