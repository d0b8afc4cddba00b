// BlockMatMul and ExpertMatMul. A few rows each go through the codes as they are. For more, experts
// in halves take tiles of their own, and other weights are expanded for cuBLASLt, as many columns
// at a time as the GPU's cache holds.
#include <algorithm>

#include "providers/cuda/kernels/product.h"

namespace sanderling::cuda {
namespace {

/// The codes that a thread loads at a time.
constexpr int64_t kPiece = 16;
constexpr int64_t kMostThreads = 512;
constexpr int64_t kFewRows = 8;
constexpr int64_t kExpandedBytes = 32 << 20;
/// A round's columns are a multiple of this, so that they fill cuBLASLt's tiles.
constexpr int64_t kRoundColumns = 128;

View columns_of(View view, int64_t first, int64_t count) {
  view.layout = *viewed(view.layout, op::Slice{view.rank() - 1, first, count, 1});
  return view;
}

class Planner : BlockPlanner {
 public:
  explicit Planner(Kernel& kernel)
      : BlockPlanner(kernel),
        a_(kernel.operand(0)),
        type_(kernel.operand(is_quantized() ? 2 : 1).dtype),
        pieces_(parts(depth_, kPiece)),
        turns_(parts(pieces_, kMostThreads)),
        threads_(static_cast<int>(parts(pieces_, kWarp * turns_) * kWarp)) {}

  void plan() {
    if (suits_expert_tiles()) return plan_expert_tiles();
    if (experts_ || decide_less_equal(rows_, kFewRows) || !plan_expanded()) plan_by_row();
  }

 private:
  void define_input(Code& code) const {
    define_prologue(code);
    code.set("turns", turns_);
  }

  void define_weights(Code& code) const {
    set_format(code);
    if (!is_quantized()) return;
    const int last = kernel_.operand(2).rank() - 1;
    const Coordinates blocks = {axes_between(0, last), {last}};
    code.set("pieces_in_block", op_.block / kPiece);
    code.set("codes", code.bind(kernel_.operand(1).resource, "Codes", Use::Read));
    code.read("scales", kernel_.operand(2), blocks);
    if (op_.zero_points) code.read("zeros", kernel_.operand(3), blocks);
  }

  void plan_by_row() {
    // A workgroup takes as many columns as its registers hold, if that leaves the cores work. One
    // of many threads keeps a core busy by itself.
    constexpr int64_t kLeastColumns = 4, kManyThreads = 256;
    const int64_t pieces_in_registers = !is_quantized() ? 4 : op_.bits == 8 ? 8 : 16;
    const int64_t most = std::max(pieces_in_registers / turns_, kLeastColumns);
    const int cores = kernel_.gpu.cores;
    const int64_t least_groups = threads_ >= kManyThreads ? cores * 9 / 10 : 2 * cores;
    int64_t own_columns = kLeastColumns;
    while (2 * own_columns <= most && columns_ / (2 * own_columns) >= least_groups)
      own_columns *= 2;
    bool constant = !experts_;
    for (int i = 1; constant && i <= op_.weight_operands(); ++i)
      constant &= kernel_.step.operands[i].constant != nullptr;
    kernel_.name = title() + " by row";

    Code code(kernel_);
    // No earlier kernel writes constants, so they can be loaded before it ends.
    if (constant) code.start_early();
    define_input(code);
    define_weights(code);
    read_bias(code, Code::kScalar);
    code.set("own_columns", own_columns);
    code.set_size("rows", rows_);
    code.write_result("y", matrix_);
    code.dispatch("block_row", rows_ * parts(columns_, own_columns), threads_);
  }

  View prepared_input() {
    if (!op_.norm && op_.prologue.empty() && a_.dtype == type_ && a_.layout.is_dense()) return a_;
    return prepare(a_.shape(), matrix_, {rows_, std::nullopt});
  }

  View prepare(const Shape& shape, const Coordinates& axes, const Places& places) {
    View prepared = kernel_.scratch(type_, shape);
    Code code(kernel_);
    define_input(code);
    places.define(code);
    code.set_size("length", shape.back());
    code.write("prepared", prepared, axes, 4);
    code.dispatch("block_prepare", places.count, threads_);
    return prepared;
  }

  bool suits_expert_tiles() const {
    constexpr int64_t kFewRowsOfEach = 2;
    // Sorting the rows takes a counter for each expert.
    return experts_ && type_ == DType::F16 && 4 * matrices_ <= kernel_.gpu.workgroup_bytes &&
           prefer_less(kFewRowsOfEach * matrices_, rows_);
  }

  void plan_expert_tiles() {
    constexpr int kFewTileRows = 16, kManyTileRows = 64;
    const int tile_rows =
        prefer_less(2 * kFewTileRows * matrices_, rows_) ? kManyTileRows : kFewTileRows;
    kernel_.name = text("{} by matrices {}", title(), tile_rows);
    const Places places = place_rows(tile_rows);
    const View prepared = prepare({places.count, kPiece * pieces_}, {{0}, {1}}, places);
    Code code(kernel_);
    define_weights(code);
    read_bias(code, 4);
    places.define(code);
    code.set("bytes", false);
    code.set("pieces", pieces_);
    code.set("prepared", code.bind(prepared.resource, "Words", Use::Read));
    code.write_result("y", matrix_, 4);
    dispatch_by_matrices(code, "expert_tiles", {1, places.count, depth_, columns_}, tile_rows);
  }

  /// Gives those columns of the weights as a matrix [depth, count] in `room`.
  View expand(View room, int64_t first, int64_t count) {
    room.layout.shape[0] = count;
    Code code(kernel_);
    define_weights(code);
    code.set("first_column", code.uniform(first));
    code.set("pieces", pieces_);
    code.write("expanded", room, {{0}, {1}}, 4);
    Slabs({count, pieces_}, 0, 2).dispatch(code, "block_expand");
    room.layout = {{depth_, count}, {1, kPiece * pieces_}};
    return room;
  }

  bool plan_expanded() {
    const int64_t column_bytes = kPiece * pieces_ * static_cast<int64_t>(size_of(type_));
    const int64_t rounds = parts(columns_ * column_bytes, kExpandedBytes);
    const int64_t step =
        std::min(parts(columns_, kRoundColumns * rounds) * kRoundColumns, columns_);
    const View a = prepared_input();
    const View room = kernel_.scratch(type_, {step, kPiece * pieces_});

    const std::string name = title() + " by cuBLASLt";
    return call_product(kernel_, name, type_, [&](const View& y, const Terms& terms) {
      const size_t dispatches = kernel_.dispatches.size();
      for (int64_t first = 0; first < columns_; first += step) {
        const int64_t count = std::min(step, columns_ - first);
        Terms part = terms;
        if (terms.residual) part.residual = columns_of(*terms.residual, first, count);
        if (terms.bias) part.bias = columns_of(*terms.bias, first, count);
        const View weights = expand(room, first, count);
        if (call_gemm(kernel_, {1, rows_, depth_, count}, a, weights, columns_of(y, first, count),
                      part)) {
          continue;
        }
        kernel_.dispatches.resize(dispatches);
        return false;
      }
      return true;
    });
  }

  View a_;
  DType type_;
  int64_t pieces_, turns_;
  int threads_;
};

void plan(Kernel& kernel) { Planner(kernel).plan(); }

/// The codes are bound whole.
bool reads(const Node&, int operand, const Layout&) { return operand != 1; }

}  // namespace

extern const KernelType kBlockMatMul = {
    .plan = plan, .declines = BlockPlanner::declines, .reads = reads};
extern const KernelType kExpertMatMul = {
    .plan = plan, .declines = BlockPlanner::declines, .reads = reads};

}  // namespace sanderling::cuda
