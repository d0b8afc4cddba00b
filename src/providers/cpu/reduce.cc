// Reduce, ArgReduce and Cumulative. A task takes a strip of neighbouring lines.
#include "providers/cpu/folds.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/plain_folds.h"
#include "providers/cpu/simd/extremes.h"
#include "providers/cpu/simd/rows.h"

namespace sanderling::cpu {
namespace {

/// The operand is dense with its reduced axes as neighbours, either as it is or once they are last.
Lines lines_to_reduce(const View& x, const std::vector<int>& axes) {
  if (x.permuted(order_with_last(axes, x.rank())).is_dense()) {
    const int kept = x.rank() - static_cast<int>(axes.size());
    return {x.permuted(order_with_last(axes, x.rank())), kept, x.rank()};
  }
  return {x, axes.front(), axes.back() + 1};
}

Fold fold_of(Opcode opcode) {
  if (opcode == Opcode::Add) return Fold::Sum;
  if (opcode == Opcode::Mul) return Fold::Product;
  return opcode == Opcode::Min ? Fold::Min : Fold::Max;
}

class StripFold {
 public:
  StripFold(Opcode opcode, DType type)
      : fold_(fold_of(opcode)),
        plain_(type == DType::F32 ? nullptr : find_plain_fold(opcode, type)),
        extreme_(extreme_kernels().find_extreme(opcode, type)) {}

  void operator()(const Strand& x, std::byte* totals) const {
    if (plain_)
      return extreme_ && x.stride == 1 ? extreme_(x.data, x.length, totals) : plain_(x, totals);
    auto* floats = reinterpret_cast<float*>(totals);
    if (x.stride == 1) {
      *floats = rows_->fold_row(fold_, reinterpret_cast<const float*>(x.data), x.length);
    } else {
      rows_->fold_columns(fold_, {x.data, x.length, x.lines, x.stride}, floats);
    }
  }

 private:
  const RowKernels* rows_ = &row_kernels();
  Fold fold_;
  PlainFold plain_;
  RowExtreme extreme_;
};

Opcode opcode_of(op::Reduce::Kind kind) {
  if (kind == op::Reduce::Min) return Opcode::Min;
  if (kind == op::Reduce::Max) return Opcode::Max;
  return kind == op::Reduce::Product ? Opcode::Mul : Opcode::Add;
}

class Reduce : public Kernel {
 public:
  explicit Reduce(const Spec& spec)
      : type_(spec.operands[0].dtype),
        size_(spec.operands[0].element_bytes()),
        lines_(lines_to_reduce(spec.operands[0], spec.as<op::Reduce>().axes)),
        fold_strip_(opcode_of(spec.as<op::Reduce>().kind), type_),
        mean_(spec.as<op::Reduce>().kind == op::Reduce::Mean),
        identity_(identity_of(opcode_of(spec.as<op::Reduce>().kind), spec.stored_type, type_)) {
    name = "reduce";
    // The parts do not depend on the number of threads, and so neither does the rounding.
    const int64_t strip = std::min(lines_.inner, kStripLines);
    const int64_t enough = kEnoughTasks / (lines_.outer * divide_up(lines_.inner, strip));
    parts_ = std::max<int64_t>(1, std::min(enough, lines_.length * strip / kShortestPart));
    if (parts_ > 1) shared_scratch.add(parts_ * lines_.count() * size_);
  }

  void run(const Call& call) override {
    const int64_t count = lines_.count();
    std::byte* totals = call.results[0];
    if (lines_.length > 0) fold(call);
    for (int64_t i = 0; lines_.length == 0 && i < count; ++i) {
      store_scalar(type_, identity_, totals + i * size_);
    }
    if (!mean_) return;
    if (type_ == DType::F32) {
      return row_kernels().divide(call.result<float>(), count, static_cast<float>(lines_.length));
    }
    if (type_ == DType::F64) {
      const auto length = static_cast<double>(lines_.length);
      for (double& total : std::span(call.result<double>(), count)) total /= length;
      return;
    }
    const Scalar length = number_as(type_, lines_.length);
    for (Scalar& total : std::span(call.result<Scalar>(), count)) {  // the others have 64 bits
      total = evaluate(Opcode::Div, type_, type_, total, length);
    }
  }

 private:
  // If there are few strips, they are also cut into parts.
  static constexpr int64_t kEnoughTasks = 32;
  static constexpr int64_t kShortestPart = 4096;

  void fold(const Call& call) const {
    const int64_t count = lines_.count();
    if (parts_ == 1) {
      for_strips(*call.pool, lines_, [&](int64_t outer, int64_t column, int64_t lines) {
        const int64_t first = outer * lines_.inner;
        fold_strip_({call.operands[0] + (first * lines_.length + column) * size_, lines_.length,
                     lines, lines_.inner},
                    call.results[0] + (first + column) * size_);
      });
      return;
    }
    const Lines by_parts(
        View::dense(type_, {lines_.outer * parts_, lines_.length / parts_, lines_.inner}), 1);
    for_strips(*call.pool, by_parts, [&](int64_t index, int64_t column, int64_t lines) {
      const int64_t outer = index / parts_;
      const int64_t part = index % parts_;
      const int64_t first = lines_.length * part / parts_;
      const int64_t start = (outer * lines_.length + first) * lines_.inner + column;
      fold_strip_({call.operands[0] + start * size_, lines_.length * (part + 1) / parts_ - first,
                   lines, lines_.inner},
                  call.shared_scratch + (part * count + outer * lines_.inner + column) * size_);
    });
    for (int64_t i = 0; i < count; i += kStripLines) {
      fold_strip_(
          {call.shared_scratch + i * size_, parts_, std::min(kStripLines, count - i), count},
          call.results[0] + i * size_);
    }
  }

  DType type_;
  int64_t size_;
  Lines lines_;
  int64_t parts_ = 1;
  StripFold fold_strip_;
  bool mean_;
  Scalar identity_;
};

}  // namespace

std::unique_ptr<Kernel> make_reduce(const Spec& spec) { return std::make_unique<Reduce>(spec); }

std::unique_ptr<Kernel> make_arg_reduce(const Spec& spec) {
  const auto op = spec.as<op::ArgReduce>();
  const View& x = spec.operands[0];
  const Lines lines(x, op.axis);
  const int64_t size = x.element_bytes();
  const Opcode opcode = op.largest ? Opcode::Max : Opcode::Min;
  const StripFold fold(opcode, x.dtype);
  const RowPosition position =
      lines.inner == 1 && !op.last ? extreme_kernels().find_position(opcode, x.dtype) : nullptr;
  const Search search = find_search(x.dtype);
  return kernel_of("arg reduce", [=](const Call& call) {
    if (lines.length == 0) {
      std::fill_n(call.result<int64_t>(), lines.count(), 0);
      return;
    }
    for_strips(*call.pool, lines, [&](int64_t outer, int64_t column, int64_t count) {
      const int64_t start = (outer * lines.length * lines.inner + column) * size;
      const Strand strand = {call.operands[0] + start, lines.length, count, lines.inner};
      if (position) {
        call.result<int64_t>()[outer] = position(strand.data, lines.length);
        return;
      }
      alignas(Scalar) std::byte extremes[kStripLines * sizeof(Scalar)];
      fold(strand, extremes);
      search(strand, extremes, op.last, call.result<int64_t>() + outer * lines.inner + column);
    });
  });
}

std::unique_ptr<Kernel> make_cumulative(const Spec& spec) {
  const auto& op = spec.as<op::Cumulative>();
  const Lines lines(spec.operands[0], op.axis);
  const int64_t size = spec.operands[0].element_bytes();
  const PlainFold fold = find_running_fold(cpu::opcode_of(op.combine), spec.operands[0].dtype);
  return kernel_of("cumulative", [=](const Call& call) {
    for_strips<kRunningStripLines>(
        *call.pool, lines, [&](int64_t outer, int64_t column, int64_t count) {
          const int64_t start = (outer * lines.length * lines.inner + column) * size;
          fold({call.operands[0] + start, lines.length, count, lines.inner},
               call.results[0] + start);
        });
  });
}

}  // namespace sanderling::cpu
