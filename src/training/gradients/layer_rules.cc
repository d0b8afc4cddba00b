// Reductions, and the layers that are built on them.
#include "graph/decompose.h"
#include "training/gradients/backward.h"

namespace sanderling::training {
namespace {

using Axes = std::vector<int64_t>;

Value sum(Value x, const Axes& axes) { return reduce(op::Reduce::Sum, x, axes); }
Value mean(Value x, const Axes& axes) { return reduce(op::Reduce::Mean, x, axes); }

/// For each element, the product of the others.
Value other_factors(Value x, Value product, const Axes& axes) {
  const Value is_zero = equal(x, 0);
  const Value without_zeros = reduce(op::Reduce::Product, select(is_zero, 1, x), axes);
  const Value is_alone = equal(sum(cast(is_zero, DType::I32), axes), 1);
  return select(is_zero, select(is_alone, without_zeros, 0), product / x);
}

}  // namespace

void differentiate(const op::Reduce& reduction, const Backward& back) {
  const Axes axes(reduction.axes.begin(), reduction.axes.end());
  const Value x = back.x();
  back.give(0, [&] {
    switch (reduction.kind) {
      case op::Reduce::Sum: return back.dy;
      case op::Reduce::Product: return back.dy * other_factors(x, back.y(), axes);
      case op::Reduce::Mean: {
        Dim count = 1;
        for (const int64_t axis : axes) count = count * x.dim(axis);
        return back.dy / count;
      }
      default: {
        // Equal extremes share it.
        const Value wins = cast(equal(x, back.y()), x.dtype());
        return wins * (back.dy / sum(wins, axes));
      }
    }
  });
}

void differentiate(const op::Cumulative& running, const Backward& back) {
  if (running.combine != op::Combine::Sum) back.refuse();
  back.give(0, [&] {
    return flip(back.graph().add(running, {flip(back.dy, running.axis)}), running.axis);
  });
}

void differentiate(const op::Norm& norm, const Backward& back) {
  const Axes axes(norm.axes.begin(), norm.axes.end());
  const auto centered = [&](Value x) { return norm.center ? x - mean(x, axes) : x; };
  back.give(0, [&] {
    const Value x = centered(back.x());
    const Value deviation = apply(Opcode::Sqrt, mean(x * x, axes) + norm.epsilon);
    return (centered(back.dy) - back.y() * mean(back.dy * back.y(), axes)) / deviation;
  });
}

void differentiate(const op::Softmax& softmax, const Backward& back) {
  const Value y = back.y();
  back.give(0, [&] {
    return softmax.log ? back.dy - apply(Opcode::Exp, y) * sum(back.dy, {softmax.axis})
                       : y * (back.dy - sum(back.dy * y, {softmax.axis}));
  });
}

void differentiate(const op::MatMul& /*product*/, const Backward& back) {
  const Value a = back.x(0);
  const Value b = back.x(1);
  back.give(0, [&] { return matmul(back.dy, swap_axes(b, -1, -2)); });
  back.give(1, [&] {
    // A matrix that all of a batch shares gets one deep product.
    const auto rows = [&](Value x) {
      const Dim count = product(std::span(x.shape()).first(x.rank() - 1));
      return b.rank() == 2 ? reshape(x, {count, x.dim(-1)}) : x;
    };
    // One that is stored transposed gets its gradient that way round.
    const auto* turned = b.as<op::Permute>();
    if (turned && turned->order.back() != b.rank() - 1) {
      return swap_axes(matmul(swap_axes(rows(back.dy), -1, -2), rows(a)), -1, -2);
    }
    return matmul(swap_axes(rows(a), -1, -2), rows(back.dy));
  });
}

/// Computes the weights again. Their softmax has its gradient here, where a query that sees nothing
/// gives zeros and no NaN.
void differentiate(const op::Attention& attention, const Backward& back) {
  const Scores scores = scores_of(attention, back.node.operands);
  const Value v = filled_part(attention, back.node.operands, 2);
  const Dim batch = v.dim(0);
  const Dim kv_heads = v.dim(2);
  const Dim rows = floor_div(scores.weights.dim(1), kv_heads) * scores.weights.dim(2);
  const auto grouped = [&](Value x) { return reshape(x, {batch, kv_heads, rows, x.dim(3)}); };
  const auto by_head = [&](Value x) { return swap_axes(cast(x, scores.weights.dtype()), 1, 2); };
  const Value dy = by_head(back.dy);
  back.give(2, [&] {
    return swap_axes(matmul(swap_axes(grouped(scores.weights), 2, 3), grouped(dy)), 1, 2);
  });

  const Value expected = sum(dy * by_head(back.y()), {3});
  const Value d_weights =
      reshape(matmul(grouped(dy), swap_axes(by_head(v), 2, 3)), scores.weights.shape());
  back.tape.add(scores.biased, scores.weights * (d_weights - expected));
  if (!attention.sinks) return;
  back.give(static_cast<int>(back.node.operands.size()) - 1, [&] {
    const Value d_sinks = (sum(scores.weights, {3}) - 1) * expected;
    return reshape(sum(d_sinks, {0, 2}), {dy.dim(1)});
  });
}

}  // namespace sanderling::training
