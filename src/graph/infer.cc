// Shape and type rules. They are all that stands between a model and a kernel, so each checks
// whatever its kernels take for granted.
#include <algorithm>

#include "base/buffer.h"
#include "graph/op.h"

namespace sanderling {
namespace {

using Types = std::vector<TensorType>;

/// Windows are bounded so that index arithmetic on them cannot overflow.
constexpr int64_t kMaxWindow = int64_t{1} << 30;

bool is_number(DType type) { return is_float(type) || is_integer(type); }
bool is_byte(DType type) { return type == DType::U8 || type == DType::I8; }
bool accepts(Opcode opcode, DType type) {
  using enum Opcode;
  if (opcode == Equal || opcode == Select) return true;
  if (opcode >= Floor && opcode <= IsInf) return is_float(type);
  if (opcode == Not || (opcode >= And && opcode <= Xor)) {
    return is_integer(type) || type == DType::Bool;
  }
  if (opcode == ShiftLeft) return is_integer(type);
  if (opcode == ShiftRight) return is_integer(type) && !is_signed(type);
  return is_number(type) || type == DType::Bool;
}

class Rules {
 public:
  Rules(const Op& op, std::span<const TensorType> operands) : op_(op), in_(operands) {}

  Types operator()(const op::Input& input) const { return {input.type}; }
  Types operator()(const op::Literal& literal) const { return {literal.type}; }
  Types operator()(const op::Const&) const { reject("a constant has its own type"); }
  Types operator()(const op::Host& host) const { return host.results; }
  Types operator()(const op::Iota& iota) const { return {{DType::I32, lengths({iota.length})}}; }
  Types operator()(const op::Random& random) const { return {{DType::F32, lengths(random.shape)}}; }

  Types operator()(const op::Reshape& reshape) const {
    count(1);
    if (!decide_equal(product(lengths(reshape.shape)), product(x()))) {
      reject(text("it cannot take the shape {}", shown(reshape.shape)));
    }
    return result(reshape.shape);
  }

  Types operator()(const op::Permute& permute) const {
    count(1);
    require(permute.order.size() == x().size(), "the order must name each axis");
    Shape shape;
    for (const int axis : permute.order) {
      require(std::ranges::count(permute.order, axis) == 1, "the order repeats an axis");
      shape.push_back(x()[checked(axis)]);
    }
    return result(shape);
  }

  Types operator()(const op::Slice& slice) const {
    count(1);
    const Dim length = x()[checked(slice.axis)];
    lengths({slice.length});
    // One guard for all of it, which an empty slice passes wherever it starts.
    const Dim last = slice.start + (slice.length - 1) * slice.step;
    const Dim low = slice.step < 0 ? last : slice.start;
    const Dim high = slice.step < 0 ? slice.start : last;
    require(slice.step >= -kMaxTensorBytes && slice.step <= kMaxTensorBytes &&
                decide_less_equal(slice.length, length) &&
                decide_less_equal(min(slice.length, max(-low, high + 1 - length)), 0),
            "the slice reaches outside its axis");
    return result(with(x(), slice.axis, slice.length));
  }

  Types operator()(const op::Broadcast& broadcast) const {
    count(1);
    require(lengths(broadcast.shape).size() == x().size(), "the rank must stay");
    for (size_t axis = 0; axis < x().size(); ++axis) {
      if (x()[axis] != 1 && !decide_equal(x()[axis], broadcast.shape[axis]) &&
          !decide_equal(x()[axis], 1)) {
        reject(text("it does not broadcast to {}", shown(broadcast.shape)));
      }
    }
    return result(broadcast.shape);
  }

  Types operator()(const op::Concat& concat) const {
    require(!in_.empty(), "it needs an operand");
    Dim total = 0;
    for (const TensorType& part : in_) {
      require(part.shape.size() == x().size(), "the ranks differ");
      const Dim length = part.shape[checked(concat.axis)];
      matches(part, dtype(), with(x(), concat.axis, length), "each part");
      total = total + length;
    }
    return result(with(x(), concat.axis, total));
  }

  Types operator()(const op::Map& map) const {
    for (const TensorType& operand : in_) matches(operand, operand.dtype, map.shape, "an operand");
    for (const Instruction& instruction : map.program) check(map.program, instruction);
    return {{map.program.back().type, lengths(map.shape)}};
  }

  Types operator()(const op::Pad& pad) const {
    count(pad.mode == op::Pad::Fill ? 2 : 1);
    if (pad.mode == op::Pad::Fill) matches(in_[1], dtype(), {}, "the fill value");
    require(lengths(pad.before).size() == x().size() && lengths(pad.after).size() == x().size(),
            "it needs two pads for each axis");
    Shape shape;
    for (size_t axis = 0; axis < x().size(); ++axis) {
      const Dim added = pad.before[axis] + pad.after[axis];
      require(pad.mode == op::Pad::Fill || added == 0 || decide_less(0, x()[axis]) ||
                  decide_equal(added, 0),
              "an empty axis has no elements to pad with");
      shape.push_back(x()[axis] + added);
    }
    return result(shape);
  }

  Types operator()(const op::Gather& gather) const {
    count(2);
    require(is_index(in_[1].dtype), "the indices must be int32 or int64");
    Shape shape(x().begin(), x().begin() + checked(gather.axis));
    shape.insert(shape.end(), in_[1].shape.begin(), in_[1].shape.end());
    shape.insert(shape.end(), x().begin() + gather.axis + 1, x().end());
    return result(shape);
  }

  Types operator()(const op::Scatter& scatter) const {
    count(3);
    require(is_index(in_[1].dtype) && in_[1].shape.size() == 1,
            "the indices must be a vector of int32 or int64");
    require(scatter.combine == op::Combine::Replace || dtype() != DType::String,
            "strings can only be replaced");
    matches(in_[2], dtype(), with(x(), checked(0), in_[1].shape[0]), "the updates");
    return result(x());
  }

  Types operator()(const op::Reduce& reduce) const {
    takes_one_of_numbers();
    Shape shape = x();
    for (const int axis : ascending(reduce.axes)) shape[axis] = 1;
    return result(shape);
  }

  Types operator()(const op::ArgReduce& reduce) const {
    takes_one_of_numbers();
    require(decide_less(0, x()[checked(reduce.axis)]), "the axis is empty");
    return {{DType::I64, with(x(), reduce.axis, 1)}};
  }

  Types operator()(const op::Cumulative& cumulative) const {
    takes_one_of_numbers();
    checked(cumulative.axis);
    return result(x());
  }

  Types operator()(const op::TopK& top) const {
    takes_one_of_numbers();
    if (decide_less(top.k, 0) || decide_less(x()[checked(top.axis)], top.k)) {
      reject(text("axis {} does not have {} elements", top.axis, top.k.value()));
    }
    const Shape shape = with(x(), top.axis, top.k);
    return {{dtype(), shape}, {DType::I64, shape}};
  }

  Types operator()(const op::MatMul&) const {
    count(2);
    require(is_number(dtype()) && in_[1].dtype == dtype(), "both must have one numeric type");
    return result(product_shape());
  }

  Types operator()(const op::QuantMatMul&) const {
    count(4);
    require(is_byte(dtype()) && is_byte(in_[1].dtype), "both must be uint8 or int8");
    const Shape shape = product_shape();
    matches(in_[2], dtype(), with(x(), rank() - 1, 1), "the first zero point");
    const Shape& b = in_[1].shape;
    matches(in_[3], in_[1].dtype, with(b, static_cast<int>(b.size()) - 2, 1),
            "the second zero point");
    return {{DType::I32, shape}};
  }

  Types operator()(const op::BlockMatMul& product) const {
    const size_t own = 1 + product.weight_operands();
    if (product.prologue.empty() || in_.size() < own) count(own);
    return through_prologue(product, own, in_[2].dtype, block_columns(product, {}));
  }

  Types operator()(const op::ExpertMatMul& experts) const {
    const size_t own = experts.first_prologue_operand();
    if (experts.product.prologue.empty() || in_.size() < own) count(own);
    require(rank() > 0 && in_[1].shape.size() >= 3 && decide_less(0, in_[1].shape[0]),
            "it needs an axis to sum over, and the weights of an expert");
    const Shape outputs = {in_[1].shape[0], in_[1].shape[1]};
    const DType type = in_[experts.is_quantized() ? 2 : 1].dtype;
    if (experts.is_quantized()) {
      block_columns(experts.product, {outputs[0]});
    } else {
      require(is_float(type), "it takes floats");
      matches(in_[1], type, {outputs[0], outputs[1], x().back()}, "the weights");
    }
    const int choices = experts.choices_operand();
    matches(in_[choices], DType::I64, Shape(x().begin(), x().end() - 1), "the choices");
    if (experts.biased) matches(in_[choices + 1], type, outputs, "the bias");
    return through_prologue(experts.product, own, type, outputs[1]);
  }

  Types operator()(const op::Conv& conv) const {
    if (in_.size() != 4) return float_conv(conv.window, conv.groups);
    require(is_byte(dtype()) && is_byte(in_[1].dtype), "both must be uint8 or int8");
    const Shape shape = conv_shape(conv.window, conv.groups);
    matches(in_[2], dtype(), {}, "the input's zero point");
    matches(in_[3], in_[1].dtype, {shape.back()}, "the weights' zero point");
    return {{DType::I32, shape}};
  }

  Types operator()(const op::ConvTranspose& conv) const {
    return float_conv(conv.window, conv.groups);
  }

  Types operator()(const op::Pool& pool) const {
    takes_one_of_numbers();
    require(rank() >= 3, "it needs a batch axis, spatial axes and a channel axis");
    require(pool.kind != op::Pool::Mean || (std::ssize(pool.counted_before) == rank() - 2 &&
                                            std::ssize(pool.counted_after) == rank() - 2),
            "it needs the counted padding of each spatial axis");
    return result(window_shape(pool.window, x().back()));
  }

  Types operator()(const op::Resize& resize) const {
    count(3);
    floats();
    const Shape& table = in_[1].shape;
    require(in_[1].dtype == DType::I32 && table.size() == 2,
            "the positions must be an int32 matrix");
    matches(in_[2], DType::F32, table, "the weights");
    require(decide_less(0, x()[checked(resize.axis)]) || decide_equal(table[0], 0),
            "an empty axis has no elements to resample");
    return result(with(x(), resize.axis, table[0]));
  }

  Types operator()(const op::Softmax& softmax) const {
    count(1);
    floats();
    checked(softmax.axis);
    return result(x());
  }

  Types operator()(const op::Norm& norm) const {
    count(in_.size() == 2 ? 2 : 1);
    floats();
    matches(in_.back(), dtype(), x(), "the residual");
    ascending(norm.axes);
    return result(x());
  }

  Types operator()(const op::Quantize&) const {
    count(1);
    matches(in_[0], DType::F32, x(), "the input");
    return {{DType::U8, x()}, {DType::F32, {}}, {DType::U8, {}}};
  }

  Types operator()(const op::Attention& attention) const {
    const bool biased = attention.is_biased(static_cast<int>(in_.size()));
    count(3 + biased + attention.masked + attention.ragged + attention.sinks);
    floats();
    for (const TensorType& operand : in_.first(3)) {
      require(operand.shape.size() == 4, "each needs 4 axes");
    }
    if (attention.sinks) matches(in_.back(), dtype(), {x()[2]}, "the sinks");
    const Dim keys = in_[1].shape[1];
    const Dim kv_heads = in_[1].shape[2];
    const Dim value_size = in_[2].shape[3];
    require(decide_less(0, kv_heads) && decide_multiple(x()[2], kv_heads),
            "the query's heads must be a multiple of the key's");
    matches(in_[1], dtype(), {x()[0], keys, kv_heads, x()[3]}, "the key");
    matches(in_[2], dtype(), {x()[0], keys, kv_heads, value_size}, "the value");
    if (biased) matches(in_[3], dtype(), {x()[0], x()[2], x()[1], keys}, "the bias");
    if (attention.masked) matches(in_[4], DType::Bool, in_[3].shape, "the mask");
    if (attention.ragged)
      matches(in_.end()[-1 - attention.sinks], DType::I32, {x()[0]}, "the ends");
    return result(with(x(), 3, value_size));
  }

  Types operator()(const op::LinearAttention& layer) const {
    count(4 + layer.decays + layer.corrects);
    for (const TensorType& operand : in_) {
      require(is_float(operand.dtype) && operand.dtype != DType::F64, "it takes short floats");
    }
    for (const TensorType& operand : in_.first(4 + layer.decays)) {
      require(operand.shape.size() == 4, "each needs 4 axes");
    }
    const Shape result = {x()[0], x()[1], in_[2].shape[2], in_[2].shape[3]};
    const auto expect = [&](int operand, const Shape& shape, const char* what) {
      matches(in_[operand], in_[operand].dtype, shape, what);
    };
    for (const Dim shared : {x()[2], in_[1].shape[2]}) {
      require(decide_less(0, shared) && decide_multiple(result[2], shared),
              "the value's heads must be a multiple of the query's and of the key's");
    }
    expect(1, with(x(), 2, in_[1].shape[2]), "the key");
    expect(2, result, "the value");
    expect(3, {x()[0], result[2], x()[3], result[3]}, "the state");
    if (layer.decays) {
      expect(4, with(result, 3, decide_equal(in_[4].shape[3], 1) ? 1 : x()[3]), "the decay");
    }
    if (layer.corrects) expect(4 + layer.decays, {x()[0], x()[1], result[2]}, "beta");
    return {{dtype(), result}, in_[3]};
  }

  Types operator()(const op::Recurrent& layer) const {
    using enum op::Recurrent::Cell;
    const int gates = layer.cell == Lstm ? 4 : layer.cell == Gru ? 3 : 1;
    count(layer.cell == Lstm ? 6 : layer.cell == Gru ? 5 : 4);
    floats();
    require(rank() == 3 && in_[1].shape.size() == 2, "it needs 3 axes of input and 2 of weights");
    require(std::ssize(layer.activations) == std::max(gates - 1, 1), "an activation is missing");
    const Dim hidden = in_[1].shape[0];
    const TensorType state{dtype(), {x()[1], hidden}};
    matches(in_[0], dtype(), with(x(), 2, hidden * gates), "the projected input");
    matches(in_[1], dtype(), {hidden, hidden * gates}, "the recurrent weights");
    matches(in_[2], dtype(), state.shape, "the initial state");
    matches(in_[3], DType::I32, {x()[1]}, "the sequence lengths");
    if (layer.cell == Gru) matches(in_[4], dtype(), {hidden}, "the recurrent bias");
    Types results = {{dtype(), with(x(), 2, hidden)}, state};
    if (layer.cell == Lstm) {
      matches(in_[4], dtype(), state.shape, "the initial cell");
      matches(in_[5], dtype(), {hidden * 3}, "the peepholes");
      results.push_back(state);
    }
    return results;
  }

 private:
  const Shape& x() const { return in_[0].shape; }
  int rank() const { return static_cast<int>(x().size()); }
  DType dtype() const { return in_[0].dtype; }
  Types result(Shape shape) const { return {{dtype(), std::move(shape)}}; }

  static Shape with(Shape shape, int axis, Dim length) {
    shape[axis] = length;
    return shape;
  }
  static std::string shown(const Shape& shape) { return describe(to_shape(values_of(shape))); }

  [[noreturn]] void reject(const std::string& problem) const {
    std::string operands;
    for (const TensorType& operand : in_.first(std::min<size_t>(in_.size(), 8))) {
      operands +=
          (operands.empty() ? " of " : ", ") + (name_of(operand.dtype) + shown(operand.shape));
    }
    const auto* map = std::get_if<op::Map>(&op_);
    fail(ErrorCode::InvalidArgument, "{}{}: {}",
         map ? name_of(map->program.back().opcode) : name_of(op_), operands, problem);
  }
  void require(bool holds, const char* problem) const {
    if (!holds) reject(problem);
  }
  void count(size_t operands) const {
    if (in_.size() != operands) reject(text("it takes {} operands", operands));
  }
  void floats() const { require(is_float(dtype()), "it takes floats"); }
  void takes_one_of_numbers() const {
    count(1);
    require(dtype() != DType::String, "it does not take strings");
  }
  int checked(int axis) const {
    if (axis < 0 || axis >= rank()) reject(text("there is no axis {}", axis));
    return axis;
  }
  const std::vector<int>& ascending(const std::vector<int>& axes) const {
    for (const int axis : axes) checked(axis);
    require(std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end(),
            "an axis is repeated");
    return axes;
  }
  Shape lengths(Shape shape) const {
    for (const Dim length : shape) {
      if (decide_less(length, 0)) reject(text("{} has a negative length", shown(shape)));
    }
    return shape;
  }
  void matches(const TensorType& type, DType dtype, const Shape& shape, const char* what) const {
    if (type.dtype != dtype || !std::ranges::equal(type.shape, shape, decide_equal)) {
      reject(text("{} should be {}{}, not {}{}", what, name_of(dtype), shown(shape),
                  name_of(type.dtype), shown(type.shape)));
    }
  }

  void check(const Program& program, const Instruction& instruction) const {
    const int arity = arity_of(instruction.opcode);
    if (arity == 0) return;
    const auto type = [&](int i) { return program[instruction.args[i]].type; };
    const DType last = type(arity - 1);
    require(instruction.opcode != Opcode::Select || type(0) == DType::Bool,
            "the condition must be bool");
    if (arity > 1 && type(arity - 2) != last) {
      reject(text("the types {} and {} differ", name_of(type(arity - 2)), name_of(last)));
    }
    if (!accepts(instruction.opcode, last)) reject(text("it does not take {}", name_of(last)));
    require(instruction.opcode != Opcode::Bitcast || bits_of(last) == bits_of(instruction.type),
            "the types differ in width");
    require(instruction.type != DType::String || last == DType::String, "it cannot make strings");
  }

  /// Checks the codes, the scales and the zero points, which have the axes `front` before theirs.
  Dim block_columns(const op::BlockMatMul& product, Shape front) const {
    const TensorType& scales = in_[2];
    require(rank() > 0 && scales.shape.size() == front.size() + 2 && is_float(scales.dtype),
            "it needs an axis to sum over, and a matrix of float scales");
    require(product.block > 0 && product.block % 16 == 0, "a block must be a multiple of 16");
    const Dim columns = scales.shape[front.size()];
    Shape shape = std::move(front);
    shape.insert(shape.end(), {columns, ceil_div(x().back(), product.block)});
    matches(scales, scales.dtype, shape, "the scales");
    if (product.zero_points) {
      matches(in_[3], in_[3].dtype == DType::U8 ? DType::U8 : scales.dtype, shape,
              "the zero points");
    }
    shape.emplace_back(product.block * product.bits / 8);
    matches(in_[1], DType::U8, shape, "the codes");
    return columns;
  }

  /// The result of a product in `type`, whose prologue has the operands from `first` on.
  Types through_prologue(const op::BlockMatMul& product, size_t first, DType type,
                         Dim columns) const {
    const DType given = product.prologue.empty() ? dtype() : product.prologue.back().type;
    require(given == type || (product.norm && given == DType::F32),
            "the input must have the type of the weights");
    for (const TensorType& other : in_.subspan(first)) {
      matches(other, other.dtype, x(), "an operand");
    }
    return {{type, with(x(), rank() - 1, columns)}};
  }

  Shape product_shape() const {
    const Shape& b = in_[1].shape;
    require(rank() >= 2 && (b.size() == 2 || b.size() == x().size()), "the ranks do not fit");
    if (!decide_equal(x().back(), b[b.size() - 2])) {
      reject(
          text("the inner lengths {} and {} differ", x().back().value(), b[b.size() - 2].value()));
    }
    require(std::equal(b.begin(), b.end() - 2, x().begin(), decide_equal),
            "the leading axes differ");
    return with(x(), rank() - 1, b.back());
  }

  Shape window_shape(const op::Window& window, Dim channels) const {
    const size_t axes = x().size() - 2;
    for (const auto* steps : {&window.size, &window.stride, &window.dilation}) {
      require(steps->size() == axes, "the window needs an entry for each spatial axis");
      require(std::ranges::all_of(*steps, [](int64_t n) { return n > 0 && n <= kMaxWindow; }),
              "window sizes, strides and dilations must be from 1 to 2^30");
    }
    require(window.pad.size() == axes && window.output.size() == axes,
            "the window needs an entry for each spatial axis");
    for (const Dim pad : window.pad) {
      require(decide_less(-kMaxWindow, pad) && decide_less(pad, kMaxWindow), "a pad is past 2^30");
    }
    Shape shape = {x()[0]};
    for (const Dim length : window.output) {
      require(!decide_less(length, 0), "the window is larger than the padded input");
      shape.push_back(length);
    }
    shape.push_back(channels);
    return shape;
  }

  Shape conv_shape(const op::Window& window, int64_t groups) const {
    const Shape& w = in_[1].shape;
    require(rank() >= 3 && w.size() == x().size(), "the ranks must be equal, and at least 3");
    const Shape shape = window_shape(window, w.back());
    require(std::equal(window.size.begin(), window.size.end(), w.begin(), decide_equal),
            "the window's size differs from the weights'");
    if (groups < 1 || groups > kMaxWindow || !decide_multiple(w.back(), groups)) {
      reject(text("{} filters do not make {} groups", w.back().value(), groups));
    }
    const Dim channels = w[w.size() - 2] * groups;
    if (!decide_equal(x().back(), channels)) {
      reject(text("the weights take {} channels, but the input has {}", channels.value(),
                  x().back().value()));
    }
    return shape;
  }

  Types float_conv(const op::Window& window, int64_t groups) const {
    count(2);
    require(is_float(dtype()) && in_[1].dtype == dtype(), "both must have one float type");
    return result(conv_shape(window, groups));
  }

  const Op& op_;
  std::span<const TensorType> in_;
};

}  // namespace

std::vector<TensorType> infer(const Op& op, std::span<const TensorType> operands) {
  return std::visit(Rules(op, operands), op);
}

}  // namespace sanderling
