#include "gpu/kernels/products.h"

namespace sanderling::gpu {

MatMulAxes::MatMulAxes(const Kernel& kernel)
    : quantized(kernel.node.as<op::QuantMatMul>() != nullptr) {
  const View a = kernel.operand(0), b = kernel.operand(1);
  // If every batch has the same b, they are all rows of one product.
  const int first = b.rank() - 2, last = a.rank() - 1;
  of_a = {axes_between(0, first), axes_between(first, last), {last}};
  of_b = {of_a[0], {first}, {first + 1}};
  shape = {length_of(a.shape(), of_a[0]), length_of(a.shape(), of_a[1]), a.shape().back(),
           b.shape().back()};
}

std::optional<std::string> BlockPlanner::declines(const Node& node, const Capabilities&) {
  // A workgroup holds a whole row in its registers.
  constexpr int64_t kMostDepth = 32768;
  const Dim depth = node.operands[0].dim(-1);
  if (decide_less(0, depth) && decide_less_equal(depth, kMostDepth)) return std::nullopt;
  return text("its rows have no elements, or more than {}", kMostDepth);
}

BlockPlanner::BlockPlanner(Kernel& kernel)
    : kernel_(kernel),
      experts_(kernel.node.as<op::ExpertMatMul>()),
      op_(experts_ ? experts_->product : kernel.op<op::BlockMatMul>()) {
  const View result = kernel.result();
  matrix_ = {axes_between(0, result.rank() - 1), {result.rank() - 1}};
  rows_ = length_of(result.shape(), matrix_[0]);
  depth_ = pin(kernel.operand(0).shape().back());
  columns_ = pin(result.shape().back());
  matrices_ = experts_ ? pin(kernel.operand(1).shape()[0]) : 1;
}

std::vector<DType> BlockPlanner::define_prologue(Code& code) const {
  std::vector<DType> types = {kernel_.operand(0).dtype};
  code.read("first", kernel_.operand(0), matrix_, 4);
  const int first = experts_ ? experts_->first_prologue_operand() : 1 + op_.weight_operands();
  for (int i = first; i < kernel_.node.own_operands; ++i) {
    code.read(text("other{}", types.size() - 1), kernel_.operand(i), matrix_, 4);
    types.push_back(kernel_.operand(i).dtype);
  }
  code.define("prologue", op_.prologue.empty() ? copy_program(types[0]) : op_.prologue, types);
  code.set("others", std::ssize(types) - 1);
  code.set("norm", op_.norm.has_value());
  code.set("center", op_.norm && op_.norm->center);
  code.set_real("epsilon", op_.norm ? op_.norm->epsilon : 0);
  code.set_size("depth", depth_);
  return types;
}

void BlockPlanner::set_format(Code& code) const {
  code.set("bits", op_.bits);
  code.set("block", op_.block);
  code.set("blocks", parts(depth_, op_.block));
  code.set_size("columns", columns_);
  code.set("zero_points", op_.zero_points);
  code.set("fractional_zeros", op_.zero_points && is_float(kernel_.operand(3).dtype));
  code.set("quantized", is_quantized());
  code.set("experts", experts_ ? matrices_ : 0);
  if (experts_) code.read("choices", kernel_.operand(experts_->choices_operand()), {matrix_[0]});
  if (is_quantized()) return;
  code.set_size("depth", depth_);
  code.read("floats", kernel_.operand(1), {{0}, {1}, {2}}, 4);
}

void BlockPlanner::read_bias(Code& code, int width) const {
  const bool biased = experts_ && experts_->biased;
  code.set("biased", biased);
  if (biased)
    code.read("bias", kernel_.operand(experts_->choices_operand() + 1), {{0}, {1}}, width);
}

void BlockPlanner::Places::define(Code& code) const {
  code.set("sorted", order.has_value());
  code.set_size("places", count);
  if (order) code.read("order", *order, {{0}});
}

Dim BlockPlanner::places_for(int tile_rows) const {
  return experts_ ? (floor_div(rows_, tile_rows) + matrices_) * tile_rows : rows_;
}

BlockPlanner::Places BlockPlanner::place_rows(int tile_rows) {
  constexpr int kThreads = 256;
  const Dim count = places_for(tile_rows);
  if (!experts_) return {count, std::nullopt};
  const View order = kernel_.scratch(DType::U32, {count});
  Code code(kernel_);
  code.read("choices", kernel_.operand(experts_->choices_operand()), {matrix_[0]});
  code.write("order", order, {{0}});
  code.set("experts", matrices_);
  code.set("tile_rows", tile_rows);
  code.set_size("rows", rows_);
  code.set_size("places", count);
  code.dispatch("expert_order", 1, kThreads);
  return {count, order};
}

std::string BlockPlanner::title() const {
  const char* kind = experts_ ? "experts" : "matmul";
  return is_quantized() ? text("{}-bit {}", op_.bits, kind) : kind;
}

}  // namespace sanderling::gpu
