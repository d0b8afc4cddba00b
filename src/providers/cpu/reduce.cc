// Reduce and Cumulative. Their 64-bit types are their own Scalars.
#include "providers/cpu/folds.h"
#include "providers/cpu/kernels.h"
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

class Reduce : public Kernel {
 public:
  explicit Reduce(const Spec& spec)
      : type_(spec.operands[0].dtype),
        lines_(lines_to_reduce(spec.operands[0], spec.as<op::Reduce>().axes)),
        strip_(std::min(lines_.inner, kWidestStrip)) {
    name = "reduce";
    const op::Reduce::Kind kind = spec.as<op::Reduce>().kind;
    if (kind == op::Reduce::Product) opcode_ = Opcode::Mul;
    if (kind == op::Reduce::Min) opcode_ = Opcode::Min;
    if (kind == op::Reduce::Max) opcode_ = Opcode::Max;
    mean_ = kind == op::Reduce::Mean;
    identity_ = identity_of(opcode_, spec.stored_type, type_);
    // The parts do not depend on the number of threads, and so neither does the rounding.
    const int64_t enough = kEnoughTasks / (lines_.outer * divide_up(lines_.inner, strip_));
    parts_ = std::max<int64_t>(1, std::min(enough, lines_.length * strip_ / kShortestPart));
    if (parts_ > 1) shared_scratch.add(parts_ * lines_.count() * int64_t{sizeof(float)});
  }

  void run(const Call& call) override {
    if (type_ == DType::F32 && lines_.length > 0) return fold_floats(call);
    for_ranges(*call.pool, lines_.count(), 8 * lines_.length, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) fold_scalars(call, line);
    });
  }

 private:
  // A task folds a strip of neighbouring lines. If there are few, they are also cut into parts.
  static constexpr int64_t kWidestStrip = 64;
  static constexpr int64_t kEnoughTasks = 32;
  static constexpr int64_t kShortestPart = 4096;

  void fold_floats(const Call& call) const {
    const int64_t count = lines_.count();
    const int64_t strips = divide_up(lines_.inner, strip_);
    float* totals = call.result<float>();
    float* partial = parts_ > 1 ? reinterpret_cast<float*>(call.shared_scratch) : totals;
    const auto work = [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t outer = task / strips / parts_;
        const int64_t part = task / strips % parts_;
        const int64_t column = task % strips * strip_;
        const int64_t first = lines_.length * part / parts_;
        const Rows x = {
            call.operand<float>(0) + (outer * lines_.length + first) * lines_.inner + column,
            lines_.length * (part + 1) / parts_ - first, std::min(strip_, lines_.inner - column),
            lines_.inner};
        fold_strip(x, partial + part * count + outer * lines_.inner + column);
      }
    };
    for_ranges(*call.pool, lines_.outer * parts_ * strips, lines_.length * strip_ / parts_, work);
    if (parts_ > 1) fold_strip({partial, parts_, count, count}, totals);
    for (int64_t i = 0; mean_ && i < count; ++i) totals[i] /= static_cast<float>(lines_.length);
  }

  void fold_strip(const Rows& x, float* totals) const {
    if (x.stride == 1) {
      *totals = rows_->fold_row(fold_of(opcode_), static_cast<const float*>(x.data), x.count);
    } else {
      rows_->fold_columns(fold_of(opcode_), x, totals);
    }
  }

  void fold_scalars(const Call& call, int64_t line) const {
    const Scalar* x = call.operand<Scalar>(0) + lines_.start(line, lines_.length);
    Scalar total = identity_;
    for (int64_t i = 0; i < lines_.length; ++i) {
      total = evaluate(opcode_, type_, type_, total, x[i * lines_.inner]);
    }
    if (mean_) total = evaluate(Opcode::Div, type_, type_, total, number_as(type_, lines_.length));
    store_scalar(type_, total, call.results[0] + line * size_of(type_));
  }

  const RowKernels* rows_ = &row_kernels();
  DType type_;
  Lines lines_;
  int64_t strip_, parts_;
  Opcode opcode_ = Opcode::Add;
  bool mean_;
  Scalar identity_;
};

}  // namespace

std::unique_ptr<Kernel> make_reduce(const Spec& spec) { return std::make_unique<Reduce>(spec); }

std::unique_ptr<Kernel> make_cumulative(const Spec& spec) {
  const auto& op = spec.as<op::Cumulative>();
  const Lines lines(spec.operands[0], op.axis);
  const DType type = spec.operands[0].dtype;
  const Opcode opcode = opcode_of(op.combine);
  return kernel_of("cumulative", [=](const Call& call) {
    for_ranges(*call.pool, lines.count(), 8 * lines.length, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const Scalar* x = call.operand<Scalar>(0) + lines.start(line, lines.length);
        Scalar* totals = call.result<Scalar>() + lines.start(line, lines.length);
        totals[0] = x[0];
        for (int64_t i = lines.inner; i < lines.length * lines.inner; i += lines.inner) {
          totals[i] = evaluate(opcode, type, type, totals[i - lines.inner], x[i]);
        }
      }
    });
  });
}

}  // namespace sanderling::cpu
