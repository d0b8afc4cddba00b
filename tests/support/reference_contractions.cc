#include <algorithm>
#include <cmath>

#include "support/reference_ops.h"

namespace sanderling::test::reference {
namespace {

/// y[to] += a[i] * b[j]. Integers wrap.
void add_product(Array& y, size_t to, const Array& a, size_t i, const Array& b, size_t j) {
  const Scalar sum = y.elements[to];
  const Scalar left = a.elements[i];
  const Scalar right = b.elements[j];
  y.elements[to] = is_float(y.dtype) ? from_real(to_real(sum) + to_real(left) * to_real(right))
                                     : static_cast<Scalar>(sum + __int128{left} * right);
}

/// x - zero, where `zero` broadcasts as in NumPy.
Array without_zero(Array x, const Array& zero) {
  const size_t missing = x.shape.size() - zero.shape.size();
  for_each_index(x.shape, [&](const Index& at) {
    Index from = part(at, missing, at.size());
    for (size_t axis = 0; axis < from.size(); ++axis) from[axis] %= zero.shape[axis];
    x[at] -= zero[from];
  });
  return x;
}

void multiply(const Array& a, const Array& b, Array& y) {
  const size_t k = a.shape.back();
  const size_t m = y.shape[y.shape.size() - 2];
  const size_t n = y.shape.back();
  for (size_t element = 0; element < y.elements.size(); ++element) {
    const size_t row = element / n;
    const size_t matrix = b.shape.size() == 2 ? 0 : row / m;
    for (size_t i = 0; i < k; ++i) {
      add_product(y, element, a, row * k + i, b, (matrix * k + i) * n + element % n);
    }
  }
}

/// The pixel [batch, spatial...] that a tap reaches from the window at `pixel`.
Index reach(const op::Window& window, Index pixel, const Index& tap) {
  for (size_t axis = 0; axis < tap.size(); ++axis) {
    pixel[axis + 1] = pixel[axis + 1] * window.stride[axis] + tap[axis] * window.dilation[axis] -
                      window.pad[axis].value();
  }
  return pixel;
}

Index pixels_of(const Array& x) { return part(x.shape, 0, x.shape.size() - 1); }

bool has_pixel(const Array& x, const Index& pixel) {
  for (size_t axis = 0; axis < pixel.size(); ++axis) {
    if (pixel[axis] < 0 || pixel[axis] >= x.shape[axis]) return false;
  }
  return true;
}

/// Adds to a pixel of `y` what one tap of `w` makes of a pixel of `x`.
void add_tap(const Array& x, const Index& from, const Array& w, const Index& tap, int64_t groups,
             Array& y, const Index& to) {
  if (w.elements.empty() || !has_pixel(x, from) || !has_pixel(y, to)) return;
  const size_t x_first = x.offset(join(from, {0}));
  const size_t w_first = w.offset(join(tap, {0, 0}));
  const size_t y_first = y.offset(join(to, {0}));
  const int64_t inputs = x.shape.back() / groups;
  const int64_t outputs = y.shape.back();
  for (int64_t m = 0; m < outputs; ++m) {
    const int64_t group = m / (outputs / groups);
    for (int64_t c = 0; c < inputs; ++c) {
      add_product(y, y_first + m, x, x_first + group * inputs + c, w, w_first + c * outputs + m);
    }
  }
}

/// `column` counts on through all the experts.
double block_product(const op::BlockMatMul& op, const Arrays& in, int64_t row, int64_t column) {
  const int64_t depth = in[0].shape.back();
  const auto number = [](const Array& x, size_t at) {
    return is_float(x.dtype) ? to_real(x.elements[at]) : static_cast<double>(x.elements[at]);
  };
  const auto weight = [&](int64_t k) {
    if (op.bits == 0) return number(in[1], column * depth + k);
    const size_t block = column * in[2].shape.back() + k / op.block;
    const size_t bit = (block * op.block + k % op.block) * op.bits;
    const auto code =
        static_cast<double>(in[1].elements[bit / 8] >> (bit % 8) & ((1 << op.bits) - 1));
    const double zero = op.zero_points ? number(in[3], block) : 1 << (op.bits - 1);
    return (code - zero) * number(in[2], block);
  };
  double sum = 0;
  for (int64_t k = 0; k < depth; ++k) sum += number(in[0], row * depth + k) * weight(k);
  return sum;
}

}  // namespace

void compute(const op::MatMul&, const Arrays& in, Arrays& out) { multiply(in[0], in[1], out[0]); }

void compute(const op::QuantMatMul&, const Arrays& in, Arrays& out) {
  multiply(without_zero(in[0], in[2]), without_zero(in[1], in[3]), out[0]);
}

void compute(const op::Conv& op, const Arrays& in, Arrays& out) {
  const bool quantized = in.size() == 4;
  const Array x = quantized ? without_zero(in[0], in[2]) : in[0];
  const Array w = quantized ? without_zero(in[1], in[3]) : in[1];
  for_each_index(pixels_of(out[0]), [&](const Index& pixel) {
    for_each_index(op.window.size, [&](const Index& tap) {
      add_tap(x, reach(op.window, pixel, tap), w, tap, op.groups, out[0], pixel);
    });
  });
}

void compute(const op::BlockMatMul& op, const Arrays& in, Arrays& out) {
  const int64_t columns = out[0].shape.back();
  for (int64_t at = 0; at < std::ssize(out[0].elements); ++at) {
    out[0].elements[at] = from_real(block_product(op, in, at / columns, at % columns));
  }
}

void compute(const op::ExpertMatMul& op, const Arrays& in, Arrays& out) {
  const int64_t columns = out[0].shape.back();
  const int choices = op.choices_operand();
  for (int64_t at = 0; at < std::ssize(out[0].elements); ++at) {
    const int64_t column = in[choices].elements[at / columns] * columns + at % columns;
    const double bias = op.biased ? to_real(in[choices + 1].elements[column]) : 0;
    out[0].elements[at] = from_real(block_product(op.product, in, at / columns, column) + bias);
  }
}

void compute(const op::ConvTranspose& op, const Arrays& in, Arrays& out) {
  for_each_index(pixels_of(in[0]), [&](const Index& pixel) {
    for_each_index(op.window.size, [&](const Index& tap) {
      add_tap(in[0], pixel, in[1], tap, op.groups, out[0], reach(op.window, pixel, tap));
    });
  });
}

void compute(const op::Pool& op, const Arrays& in, Arrays& out) {
  const Array& x = in[0];
  const auto is_counted = [&](const Index& at) {
    for (size_t axis = 0; axis < op.window.size.size(); ++axis) {
      if (at[axis + 1] < -op.counted_before[axis].value()) return false;
      if (at[axis + 1] >= x.shape[axis + 1] + op.counted_after[axis].value()) return false;
    }
    return true;
  };
  const Opcode combine = op.kind == op::Pool::Max ? Opcode::Max : Opcode::Add;
  const Scalar lowest = is_float(x.dtype) ? from_real(-INFINITY) : lowest_of(x.dtype);
  for_each_index(out[0].shape, [&](const Index& at) {
    Scalar result = op.kind == op::Pool::Max ? lowest : 0;
    double count = 0;
    for_each_index(op.window.size, [&](const Index& tap) {
      const Index from = reach(op.window, at, tap);
      if (has_pixel(x, from)) result = binary(combine, x.dtype, result, x[from]);
      if (op.kind == op::Pool::Mean && is_counted(from)) ++count;
    });
    out[0][at] = op.kind == op::Pool::Mean ? from_real(to_real(result) / count) : result;
  });
}

void compute(const op::Attention& op, const Arrays& in, Arrays& out) {
  const Array& q = in[0];
  const Array& k = in[1];
  const Array& v = in[2];
  if (out[0].elements.empty()) return;
  for_each_index(pixels_of(q), [&](const Index& query) {
    const int64_t batch = query[0];
    const int64_t head = query[2];
    const int64_t kv_head = head / (q.shape[2] / k.shape[2]);
    const int64_t keys =
        op.ragged ? in[op.ends_operand(static_cast<int>(in.size()))][{batch}] : k.shape[1];
    const int64_t last_seen =
        op.causal ? query[1] + op.causal_offset.value() - (k.shape[1] - keys) : keys;

    std::vector<double> scores;
    double largest = -INFINITY;
    for (int64_t t = 0; t < keys && t <= last_seen; ++t) {
      const size_t q_first = q.offset(join(query, {0}));
      const size_t k_first = k.offset({batch, t, kv_head, 0});
      double dot = 0;
      for (int64_t d = 0; d < q.shape[3]; ++d) {
        dot += to_real(q.elements[q_first + d]) * to_real(k.elements[k_first + d]);
      }
      double score = op.scale * dot;
      if (op.softcap > 0) score = op.softcap * std::tanh(score / op.softcap);
      if (op.masked && !in[4][{batch, head, query[1], t}]) score = 0;
      if (op.is_biased(static_cast<int>(in.size())))
        score += in[3].real({batch, head, query[1], t});
      scores.push_back(op.most_keys && last_seen - t >= *op.most_keys ? -INFINITY : score);
      largest = std::max(largest, scores.back());
    }
    const double sink = op.sinks ? in.back().real({head}) : -INFINITY;
    largest = std::max(largest, sink);
    double sum = std::exp(sink - largest);
    for (double score : scores) sum += std::exp(score - largest);
    const size_t y_first = out[0].offset(join(query, {0}));
    if (std::isnan(sum)) {
      const bool blind = std::ranges::count(scores, -INFINITY) == std::ssize(scores);
      const bool zeroed =
          op.zeroed == op::Attention::All || (op.zeroed == op::Attention::Blind && blind);
      std::fill_n(&out[0].elements[y_first], v.shape[3], from_real(zeroed ? 0 : NAN));
      return;
    }
    // As in ONNX, a value that only later queries see is multiplied by zero.
    const int64_t seen_by_any = std::min(keys, last_seen + q.shape[1] - query[1]);
    if (seen_by_any > std::ssize(scores)) scores.resize(seen_by_any, -INFINITY);
    for (int64_t t = 0; t < std::ssize(scores); ++t) {
      const double weight = std::exp(scores[t] - largest) / sum;
      const size_t v_first = v.offset({batch, t, kv_head, 0});
      for (int64_t d = 0; d < v.shape[3]; ++d) {
        Scalar& y = out[0].elements[y_first + d];
        y = from_real(to_real(y) + weight * to_real(v.elements[v_first + d]));
      }
    }
  });
}

}  // namespace sanderling::test::reference
