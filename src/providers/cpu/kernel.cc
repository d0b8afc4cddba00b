// Chooses each op's kernel, and says what types and layouts that kernel needs.
#include "providers/cpu/kernel.h"

#include "base/fail.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/kernels.h"

namespace sanderling::cpu {
namespace {

/// Arithmetic is done in F32, F64, I64 or U64.
DType widened(DType type) {
  if (is_float(type)) return type == DType::F64 ? type : DType::F32;
  return type == DType::U64 ? type : DType::I64;
}

/// Picking among small integers is exact in F32, which has vector kernels.
DType widened_for_picking(DType type) { return size_of(type) <= 2 ? DType::F32 : widened(type); }

/// Folds, comparisons and MatMul also have kernels for I32.
DType or_i32(DType type, DType wide) { return type == DType::I32 ? type : wide; }

/// Edits a copy of the spec until the op's kernel can take it, and returns that kernel's maker.
class Chooser {
 public:
  explicit Chooser(Spec& spec) : spec_(spec) {}

  KernelMaker* operator()(const op::Iota&) { return all_dense(make_iota); }
  KernelMaker* operator()(const op::Random&) { return all_dense(make_random); }
  KernelMaker* operator()(const op::Pad&) { return all_dense(make_pad); }
  KernelMaker* operator()(const op::Gather&) { return all_dense(make_gather); }
  KernelMaker* operator()(const op::Scatter&) { return all_dense(make_scatter); }
  KernelMaker* operator()(const op::ArgReduce&) { return ranking(make_arg_reduce); }
  KernelMaker* operator()(const op::Host&) { return all_dense(make_host); }

  KernelMaker* operator()(const op::TopK&) {
    ranking(make_top_k);
    result().dtype = type();
    return make_top_k;
  }

  KernelMaker* operator()(const op::Reduce& op) {
    const bool picks = op.kind == op::Reduce::Min || op.kind == op::Reduce::Max;
    const DType wide = picks ? widened_for_picking(type()) : widened(type());
    compute_in(op.kind == op::Reduce::Mean ? wide : or_i32(type(), wide), 1);
    stage_unless(result(), result().is_dense());
    drop_epilogue();
    if (!x().is_dense() || !are_neighbours(op.axes)) need_last(op.axes);
    return make_reduce;
  }

  KernelMaker* operator()(const op::Cumulative&) {
    compute_in(or_i32(type(), widened(type())), 1);
    return all_dense(make_cumulative);
  }

  KernelMaker* operator()(const op::MatMul&) {
    compute_in(or_i32(type(), widened(type())), 2);
    if (!suits_vector_product(spec_)) return make_matmul;
    drop_epilogue();
    stage_unless(result(), result().is_dense());
    return make_vector_product;
  }

  KernelMaker* operator()(const op::QuantMatMul&) {
    stage_unless(x(), x().has_dense_rows());
    return make_matmul;
  }

  KernelMaker* operator()(const op::BlockMatMul&) {
    compute_in(DType::F32, spec_.own_operands);
    stage_unless(x(), x().has_dense_rows());
    stage_unless(spec_.operands[1], spec_.operands[1].is_dense());
    return make_block_matmul;
  }

  KernelMaker* operator()(const op::ExpertMatMul& op) {
    drop_epilogue();
    stage_unless(x(), x().has_dense_rows());
    if (op.is_quantized()) stage_unless(spec_.operands[1], spec_.operands[1].is_dense());
    for (View& view : std::span(spec_.operands).subspan(op.choices_operand())) {
      stage_unless(view, view.is_dense());
    }
    stage_unless(result(), result().is_dense());
    return make_experts;
  }

  KernelMaker* operator()(const op::Conv& op) {
    const bool quantized = spec_.own_operands == 4;
    if (!quantized) compute_in(widened(type()), 2);
    stage_unless(x(), x().has_dense_rows());
    View& weights = spec_.operands[1];
    stage_unless(weights, weights.is_dense());
    const bool depthwise = op.groups > 1 && op.groups == x().shape.back() &&
                           op.groups == weights.shape.back() && (quantized || type() == DType::F32);
    return depthwise ? make_depthwise : suits_winograd(spec_) ? make_winograd : make_conv;
  }

  KernelMaker* operator()(const op::ConvTranspose&) {
    compute_in(widened(type()), 2);
    for (View& view : std::span(spec_.operands).first(2)) stage_unless(view, view.is_dense());
    return make_conv_transpose;
  }

  KernelMaker* operator()(const op::Pool& op) {
    if (op.kind != op::Pool::Max) {
      compute_in(widened(type()), 1);
    } else if (type() != DType::U8 && type() != DType::I8) {
      compute_in(widened_for_picking(type()), 1);
    }
    return all_dense(make_pool);
  }

  KernelMaker* operator()(const op::Resize&) {
    compute_in(widened(type()), 1);
    return all_dense(make_resize);
  }

  KernelMaker* operator()(const op::Softmax& op) { return along_rows({op.axis}, make_softmax); }
  KernelMaker* operator()(const op::Norm& op) { return along_rows(op.axes, make_norm); }

  KernelMaker* operator()(const op::Attention&) {
    const std::vector<View> stored = spec_.operands;
    compute_in(DType::F32, spec_.own_operands);
    // Widening a cache would copy all of it for each token.
    if (stored[1].dtype == DType::F16 && attends_by_query(stored[0], stored[1], stored[2])) {
      std::copy_n(stored.begin() + 1, 2, spec_.operands.begin() + 1);
    }
    drop_epilogue();
    return make_attention;
  }

  KernelMaker* operator()(const op::LinearAttention&) {
    for (View& view : spec_.operands) {
      if (view.dtype != DType::F32) view = View::dense(DType::F32, view.shape);
      stage_unless(view, view.has_dense_rows());
    }
    stage_unless(spec_.operands[3], spec_.operands[3].is_dense());
    for (View& view : spec_.results) view = View::dense(DType::F32, view.shape);
    return make_linear_attention;
  }

  KernelMaker* operator()(const op::Recurrent&) {
    compute_in(widened(type()), spec_.own_operands);
    return all_dense(make_recurrent);
  }

  template <class Other>
  KernelMaker* operator()(const Other&) {
    fail(ErrorCode::Internal, "the CPU has no kernel for {}", name_of(*spec_.op));
  }

 private:
  View& x() { return spec_.operands[0]; }
  View& result() { return spec_.results[0]; }
  DType type() { return x().dtype; }

  static void stage_unless(View& view, bool fits) {
    if (!fits) view = View::dense(view.dtype, view.shape);
  }

  /// The op's own result is staged, and the epilogue applied to that.
  void drop_epilogue() {
    if (spec_.epilogue.empty()) return;
    result() = View::dense(computed_type(), result().shape);
    spec_.epilogue.clear();
    spec_.operands.resize(spec_.own_operands);
  }

  DType computed_type() {
    const Op& op = *spec_.op;
    if (std::holds_alternative<op::Iota>(op)) return DType::I32;
    if (std::holds_alternative<op::Random>(op)) return DType::F32;
    if (std::holds_alternative<op::ArgReduce>(op)) return DType::I64;
    if (const auto* host = std::get_if<op::Host>(&op)) return host->results[0].dtype;
    return type();
  }

  /// Converts the results, and those of the first operands that have operand 0's type.
  void compute_in(DType wide, int operands) {
    const DType stored = type();
    if (stored == wide) return;
    for (View& view : std::span(spec_.operands).first(operands)) {
      if (view.dtype == stored) view = View::dense(wide, view.shape);
    }
    drop_epilogue();
    for (View& view : spec_.results) view = View::dense(wide, view.shape);
  }

  KernelMaker* all_dense(KernelMaker* make) {
    drop_epilogue();
    for (View& view : spec_.operands) stage_unless(view, view.is_dense());
    for (View& view : spec_.results) stage_unless(view, view.is_dense());
    return make;
  }

  KernelMaker* ranking(KernelMaker* make) {
    all_dense(make);
    x().dtype = or_i32(type(), widened_for_picking(type()));
    return make;
  }

  static bool are_neighbours(const std::vector<int>& axes) {
    return axes.empty() || axes.back() - axes.front() + 1 == std::ssize(axes);
  }

  /// A view of the same shape that is dense once `axes` are moved behind the others.
  static View dense_with_last(const View& view, const std::vector<int>& axes) {
    const std::vector<int> order = order_with_last(axes, view.rank());
    const View moved = view.permuted(order);
    if (moved.is_dense()) return view;
    const View dense = View::dense(view.dtype, moved.shape);
    View result = view;
    for (int axis = 0; axis < view.rank(); ++axis)
      result.strides[order[axis]] = dense.strides[axis];
    return result;
  }

  void need_last(const std::vector<int>& axes) { x() = dense_with_last(x(), axes); }

  KernelMaker* along_rows(const std::vector<int>& axes, KernelMaker* make) {
    compute_in(DType::F32, 1);
    need_last(axes);
    if (dense_with_last(result(), axes) != result() || !Epilogue::fits(spec_, axes)) {
      drop_epilogue();
      result() = dense_with_last(result(), axes);
    }
    return make;
  }

  Spec& spec_;
};

}  // namespace

int64_t Kernel::make_room_for(std::span<const Kernel* const> kernels) {
  int64_t shared = 0;
  for (const Kernel* kernel : kernels) {
    shared = std::max(shared, kernel->shared_scratch.bytes);
    thread_scratch.bytes = std::max(thread_scratch.bytes, kernel->thread_scratch.bytes);
  }
  return shared_scratch.add(shared);
}

std::unique_ptr<Kernel> make_kernel(const Spec& spec) {
  if (std::ranges::all_of(spec.results, [](const View& view) { return view.size() == 0; }))
    return {};
  if (const auto* map = std::get_if<op::Map>(spec.op)) {
    return make_map(map->program, spec.operands, spec.results[0]);
  }
  Spec inner = spec;
  if (!spec.operands.empty()) inner.stored_type = spec.operands[0].dtype;
  KernelMaker* make = std::visit(Chooser(inner), *spec.op);
  return make_staged(spec, inner, make);
}

}  // namespace sanderling::cpu
