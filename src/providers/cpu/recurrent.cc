// RNN, GRU and LSTM: at each step a product for the whole batch, then the gates row by row.
#include "base/fail.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/pointwise.h"

namespace sanderling::cpu {
namespace {

enum Operand : uint8_t { kX, kWeights, kState, kLengths, kCellOrBias, kPeepholes };

template <class T>
class Recurrent : public Kernel {
 public:
  explicit Recurrent(const Spec& spec)
      : op_(spec.as<op::Recurrent>()),
        steps_(spec.operands[kX].shape[0]),
        batch_(spec.operands[kState].shape[0]),
        hidden_(spec.operands[kState].shape[1]),
        width_(spec.operands[kX].shape[2]) {
    name = "recurrent";
    const View row = View::dense(dtype_of<T>(), {1, hidden_});
    for (const Program& program : op_.activations) {
      activations_.emplace_back(program, std::vector{row, row});
      activation_bytes_ = std::max(activation_bytes_, activations_.back().scratch_bytes());
    }
    product_ = make_matmul({.operands = {spec.operands[kState], spec.operands[kWeights]},
                            .results = {View::dense(row.dtype, {batch_, width_})},
                            .own_operands = 2,
                            .threads = spec.threads});
    packings = product_->packings;
    const auto reserve = [&](int64_t count) {
      return shared_scratch.add(count * int64_t{sizeof(T)});
    };
    sums_ = reserve(batch_ * width_);
    gates_ = reserve(batch_ * width_);
    reset_state_ = reserve(batch_ * hidden_);
    activation_scratch_ = shared_scratch.add(activation_bytes_);
    nested_offset_ = make_room_for(std::array<const Kernel*, 1>{product_.get()});
  }

  void run(const Call& call) override {
    const int64_t longest = check_lengths(call);
    std::fill_n(call.result<T>(0), steps_ * batch_ * hidden_, 0);
    std::copy_n(call.operand<T>(kState), batch_ * hidden_, call.result<T>(1));
    if (op_.cell == op::Recurrent::Lstm) {
      std::copy_n(call.operand<T>(kCellOrBias), batch_ * hidden_, call.result<T>(2));
    }
    for (int64_t step = 0; step < longest; ++step) {
      multiply(call, call.results[1]);
      if (op_.cell == op::Recurrent::Gru) {
        for_rows(call, step, &Recurrent::open_gru_gates);
        if (!op_.linear_before_reset) multiply(call, call.shared_scratch + reset_state_);
      }
      for_rows(call, step, &Recurrent::update);
    }
  }

 private:
  /// One row of the batch at one step.
  struct Row {
    const T* x;
    T *sums, *gates, *state, *reset_state, *output;
    int64_t index;
  };

  int64_t check_lengths(const Call& call) const {
    int64_t longest = 0;
    for (const int64_t length : std::span(call.operand<int32_t>(kLengths), batch_)) {
      if (length < 0 || length > steps_) {
        fail(ErrorCode::InvalidArgument, "a sequence length of {} is not between 0 and {}", length,
             steps_);
      }
      longest = std::max(longest, length);
    }
    return longest;
  }

  void multiply(const Call& call, std::byte* state) const {
    const std::array operands = {state, call.operands[kWeights]};
    const std::array results = {call.shared_scratch + sums_};
    product_->run(call.nested(operands, results, nested_offset_));
  }

  void for_rows(const Call& call, int64_t step,
                void (Recurrent::*work)(const Call&, const Row&) const) const {
    const auto scratch = [&](int64_t offset) {
      return reinterpret_cast<T*>(call.shared_scratch + offset);
    };
    for (int64_t i = 0; i < batch_; ++i) {
      const int64_t length = call.operand<int32_t>(kLengths)[i];
      if (step >= length) continue;
      const int64_t at = (op_.reverse ? length - 1 - step : step) * batch_ + i;
      (this->*work)(call, {.x = call.operand<T>(kX) + at * width_,
                           .sums = scratch(sums_) + i * width_,
                           .gates = scratch(gates_) + i * width_,
                           .state = call.result<T>(1) + i * hidden_,
                           .reset_state = scratch(reset_state_) + i * hidden_,
                           .output = call.result<T>(0) + at * hidden_,
                           .index = i});
    }
  }

  void activate(const Call& call, int function, T* from, T* to) const {
    const std::array input = {reinterpret_cast<std::byte*>(from)};
    activations_[function].run({0, 1, 0, hidden_}, input, reinterpret_cast<std::byte*>(to),
                               call.shared_scratch + activation_scratch_);
  }

  /// Activates x + sums, plus the product of the last two if they are given. Returns the gate.
  T* open_gate(const Call& call, const Row& row, int gate, int function,
               const T* peephole = nullptr, const T* cell = nullptr) const {
    const int64_t first = gate * hidden_;
    T* sums = row.sums + first;
    for (int64_t i = 0; i < hidden_; ++i) sums[i] += row.x[first + i];
    for (int64_t i = 0; peephole && i < hidden_; ++i) sums[i] += peephole[first + i] * cell[i];
    activate(call, function, sums, row.gates + first);
    return row.gates + first;
  }

  void open_gru_gates(const Call& call, const Row& row) const {
    open_gate(call, row, 0, 0);
    const T* reset = open_gate(call, row, 1, 0);
    for (int64_t i = 0; i < hidden_; ++i) row.reset_state[i] = reset[i] * row.state[i];
  }

  void update(const Call& call, const Row& row) const {
    if (op_.cell == op::Recurrent::Plain)
      std::copy_n(open_gate(call, row, 0, 0), hidden_, row.state);
    if (op_.cell == op::Recurrent::Gru) update_gru(call, row);
    if (op_.cell == op::Recurrent::Lstm) update_lstm(call, row);
    std::copy_n(row.state, hidden_, row.output);
  }

  void update_gru(const Call& call, const Row& row) const {
    const T* keep = row.gates;
    const T* reset = row.gates + hidden_;
    const T* bias = call.operand<T>(kCellOrBias);
    T* sums = row.sums + 2 * hidden_;
    for (int64_t i = 0; i < hidden_; ++i) {
      sums[i] = (sums[i] + bias[i]) * (op_.linear_before_reset ? reset[i] : 1);
    }
    const T* candidate = open_gate(call, row, 2, 1);
    for (int64_t i = 0; i < hidden_; ++i) {
      row.state[i] = (1 - keep[i]) * candidate[i] + keep[i] * row.state[i];
    }
  }

  void update_lstm(const Call& call, const Row& row) const {
    T* cell = call.result<T>(2) + row.index * hidden_;
    const T* peepholes = call.operand<T>(kPeepholes);
    const T* input = open_gate(call, row, 0, 0, peepholes, cell);
    const T* forget = open_gate(call, row, 2, 0, peepholes, cell);
    const T* candidate = open_gate(call, row, 3, 1);
    for (int64_t i = 0; i < hidden_; ++i) {
      cell[i] = (op_.couple_forget ? 1 - input[i] : forget[i]) * cell[i] + input[i] * candidate[i];
    }
    const T* output = open_gate(call, row, 1, 0, peepholes, cell);
    activate(call, 2, cell, row.state);
    for (int64_t i = 0; i < hidden_; ++i) row.state[i] *= output[i];
  }

  op::Recurrent op_;
  int64_t steps_, batch_, hidden_, width_;
  std::vector<Pointwise> activations_;
  int64_t activation_bytes_ = 0;
  std::unique_ptr<Kernel> product_;
  int64_t sums_, gates_, reset_state_, activation_scratch_,
      nested_offset_;  // in the shared scratch
};

}  // namespace

std::unique_ptr<Kernel> make_recurrent(const Spec& spec) {
  if (spec.operands[kX].dtype == DType::F32) return std::make_unique<Recurrent<float>>(spec);
  return std::make_unique<Recurrent<double>>(spec);
}

}  // namespace sanderling::cpu
