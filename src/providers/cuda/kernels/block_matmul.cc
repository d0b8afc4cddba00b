// BlockMatMul. A few rows each go through the codes as they are. For more, the weights are expanded
// for cuBLASLt, as many columns at a time as the GPU's cache holds.
#include <algorithm>

#include "providers/cuda/kernels/product.h"

namespace sanderling::cuda {
namespace {

/// The codes that a thread loads at a time.
constexpr int64_t kPiece = 16;
constexpr int64_t kMostThreads = 512;
/// A block holds a whole row in its registers.
constexpr int64_t kMostDepth = 32768;
constexpr int64_t kFewRows = 8;
constexpr int64_t kExpandedBytes = 32 << 20;

int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

View columns_of(View view, int64_t first, int64_t count) {
  view.layout = *viewed(view.layout, op::Slice{view.rank() - 1, first, count, 1});
  return view;
}

class Planner {
 public:
  explicit Planner(Kernel& kernel)
      : kernel_(kernel),
        op_(kernel.op<op::BlockMatMul>()),
        a_(kernel.operand(0)),
        type_(kernel.operand(2).dtype),
        matrix_{axes_between(0, a_.rank() - 1), {a_.rank() - 1}},
        rows_(length_of(a_.shape(), matrix_[0])),
        depth_(pin(a_.shape().back())),
        columns_(pin(kernel.result().shape().back())),
        pieces_(parts(depth_, kPiece)),
        turns_(parts(pieces_, kMostThreads)),
        threads_(static_cast<int>(parts(pieces_, 32 * turns_) * 32)) {}

  void plan() {
    if (decide_less_equal(rows_, kFewRows) || !plan_expanded()) plan_by_row();
  }

 private:
  void define_input(Code& code) const {
    std::vector<DType> types = {a_.dtype};
    code.read("a", a_, matrix_, 4);
    for (int i = 1 + op_.weight_operands(); i < kernel_.node.own_operands; ++i) {
      code.read(text("other{}", types.size() - 1), kernel_.operand(i), matrix_, 4);
      types.push_back(kernel_.operand(i).dtype);
    }
    code.define("prologue", op_.prologue.empty() ? copy_program(a_.dtype) : op_.prologue, types);
    code.set("others", std::ssize(types) - 1);
    code.set("norm", op_.norm.has_value());
    code.set("center", op_.norm && op_.norm->center);
    code.set_real("epsilon", op_.norm ? op_.norm->epsilon : 0);
    code.set("depth", depth_);
    code.set("turns", turns_);
  }

  void define_weights(Code& code) const {
    code.set("bits", op_.bits);
    code.set("pieces_in_block", op_.block / kPiece);
    code.set("blocks", parts(depth_, op_.block));
    code.set("columns", columns_);
    code.set("codes", code.bind(kernel_.operand(1).resource));
    code.set("zero_points", op_.zero_points);
    code.set("fractional_zeros", op_.zero_points && is_float(kernel_.operand(3).dtype));
    code.read("scales", kernel_.operand(2), {{0}, {1}});
    if (op_.zero_points) code.read("zeros", kernel_.operand(3), {{0}, {1}});
  }

  void plan_by_row() {
    const int64_t most = std::max<int64_t>(op_.bits == 8 ? 8 / turns_ : 16 / turns_, 4);
    const int64_t least_groups =
        threads_ >= 256 ? kernel_.target.cores * 9 / 10 : 2 * kernel_.target.cores;
    int64_t own_columns = 4;
    while (2 * own_columns <= most && columns_ / (2 * own_columns) >= least_groups)
      own_columns *= 2;
    bool constant = true;
    for (int i = 1; i <= op_.weight_operands(); ++i)
      constant &= kernel_.step.operands[i].constant != nullptr;
    kernel_.name = text("{}-bit matmul by row", op_.bits);

    Code code(kernel_);
    if (constant) code.start_early();
    define_input(code);
    define_weights(code);
    code.set("own_columns", own_columns);
    code.set_size("rows", rows_);
    code.write_result("y", matrix_);
    code.dispatch("block_row", rows_ * parts(columns_, own_columns), threads_);
  }

  View prepared_input() {
    if (!op_.norm && op_.prologue.empty() && a_.dtype == type_ && a_.layout.is_dense()) return a_;
    View prepared = kernel_.scratch(type_, a_.shape());
    Code code(kernel_);
    define_input(code);
    code.write("prepared", prepared, matrix_, 4);
    code.dispatch("block_prepare", rows_, threads_);
    return prepared;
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
    const int64_t step = std::min(parts(columns_, 128 * rounds) * 128, columns_);
    const View a = prepared_input();
    const View room = kernel_.scratch(type_, {step, kPiece * pieces_});

    const std::string name = text("{}-bit matmul by cuBLASLt", op_.bits);
    return call_product(kernel_, name, type_, [&](const View& y, const Terms& terms) {
      const size_t commands = kernel_.commands.size();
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
        kernel_.commands.resize(commands);
        return false;
      }
      return true;
    });
  }

  Kernel& kernel_;
  const op::BlockMatMul& op_;
  View a_;
  DType type_;
  Coordinates matrix_;  // rows and columns, of a and of the result
  Dim rows_;
  int64_t depth_, columns_, pieces_, turns_;
  int threads_;
};

void plan(Kernel& kernel) { Planner(kernel).plan(); }

std::optional<std::string> declines(const Node& node) {
  const Dim depth = node.operands[0].dim(-1);
  if (decide_less(0, depth) && decide_less_equal(depth, kMostDepth)) return std::nullopt;
  return text("its rows have no elements, or more than {}", kMostDepth);
}

bool reads(const Node&, int operand, const Layout&) { return operand != 1; }

}  // namespace

extern const KernelType kBlockMatMul = {.plan = plan, .declines = declines, .reads = reads};

}  // namespace sanderling::cuda
