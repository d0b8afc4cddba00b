#include <cmath>

#include <algorithm>

#include "support/reference_ops.h"

namespace sanderling::test::reference {
namespace {

using Vector = std::vector<double>;

/// One row of the batch, as it goes through its steps.
struct Row {
  const op::Recurrent& op;
  const Arrays& in;
  int64_t row, size;
  Vector state, cell;
  int64_t step = 0;

  double activate(int which, double x) const {
    const Scalar input = from_real(x);
    return to_real(run_program(op.activations[which], {&input, 1}));
  }
  double projected(int gate, int64_t unit) const {
    return in[0].real({step, row, gate * size + unit});
  }
  double recurred(const Vector& h, int gate, int64_t unit) const {
    double sum = 0;
    for (int64_t i = 0; i < size; ++i) sum += h[i] * in[1].real({i, gate * size + unit});
    return sum;
  }
  double both(int gate, int64_t unit) const {
    return projected(gate, unit) + recurred(state, gate, unit);
  }

  Vector plain() const {
    Vector next(size);
    for (int64_t j = 0; j < size; ++j) next[j] = activate(0, both(0, j));
    return next;
  }

  Vector gru() const {
    Vector reset(size), reset_state(size), next(size);
    for (int64_t j = 0; j < size; ++j) {
      reset[j] = activate(0, both(1, j));
      reset_state[j] = reset[j] * state[j];
    }
    for (int64_t j = 0; j < size; ++j) {
      const double bias = in[4].real({j});
      const double memory = op.linear_before_reset ? reset[j] * (recurred(state, 2, j) + bias)
                                                   : recurred(reset_state, 2, j) + bias;
      const double update = activate(0, both(0, j));
      next[j] = (1 - update) * activate(1, projected(2, j) + memory) + update * state[j];
    }
    return next;
  }

  Vector lstm() {
    Vector next(size);
    for (int64_t j = 0; j < size; ++j) {
      const auto gate = [&](int which) {
        return activate(0, both(which, j) + in[5].real({which * size + j}) * cell[j]);
      };
      const double input = gate(0);
      const double forget = op.couple_forget ? 1 - input : gate(2);
      cell[j] = forget * cell[j] + input * activate(1, both(3, j));
      next[j] = gate(1) * activate(2, cell[j]);
    }
    return next;
  }
};

Vector read(const Array& x, int64_t row) {
  Vector values;
  for (int64_t j = 0; j < x.shape[1]; ++j) values.push_back(x.real({row, j}));
  return values;
}

void write(Array& y, const Index& row, const Vector& values) {
  for (int64_t j = 0; j < std::ssize(values); ++j) y[join(row, {j})] = from_real(values[j]);
}

}  // namespace

void compute(const op::Recurrent& op, const Arrays& in, Arrays& out) {
  const bool lstm = op.cell == op::Recurrent::Lstm;
  for (int64_t b = 0; b < in[2].shape[0]; ++b) {
    Row row{op, in, b, in[2].shape[1], read(in[2], b), lstm ? read(in[4], b) : Vector()};
    const int64_t length = std::min(in[3][{b}], in[0].shape[0]);
    for (int64_t i = 0; i < length; ++i) {
      row.step = op.reverse ? length - 1 - i : i;
      row.state = lstm ? row.lstm() : op.cell == op::Recurrent::Gru ? row.gru() : row.plain();
      write(out[0], {row.step, b}, row.state);
    }
    write(out[1], {b}, row.state);
    if (lstm) write(out[2], {b}, row.cell);
  }
}

void compute(const op::LinearAttention& op, const Arrays& in, Arrays& out) {
  const Index& shape = in[3].shape;  // batch, head, row, column
  for_each_index({shape[0], shape[1], shape[3]}, [&](const Index& at) {
    const int64_t batch = at[0], head = at[1], column = at[2];
    std::vector<double> state(shape[2]);
    for (int64_t row = 0; row < shape[2]; ++row)
      state[row] = in[3].real({batch, head, row, column});
    for (int64_t token = 0; token < in[0].shape[1]; ++token) {
      const auto element = [&](const Array& x, int64_t i) {
        return x.real({batch, token, head / (shape[1] / x.shape[2]), i % x.shape[3]});
      };
      const auto read_by = [&](const Array& x) {
        double sum = 0;
        for (int64_t row = 0; row < shape[2]; ++row) sum += element(x, row) * state[row];
        return sum;
      };
      for (int64_t row = 0; op.decays && row < shape[2]; ++row) {
        state[row] *= std::exp(element(in[4], row));
      }
      double written = element(in[2], column);
      if (op.corrects) written = in.back().real({batch, token, head}) * (written - read_by(in[1]));
      for (int64_t row = 0; row < shape[2]; ++row) state[row] += element(in[1], row) * written;
      out[0][{batch, token, head, column}] = from_real(op.scale * read_by(in[0]));
    }
    for (int64_t row = 0; row < shape[2]; ++row) {
      out[1][{batch, head, row, column}] = from_real(state[row]);
    }
  });
}

}  // namespace sanderling::test::reference
