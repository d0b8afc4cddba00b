// LinearAttention. The columns of a state do not meet, so a task keeps a strip of them in the cache
// and takes it through all the tokens.
#include <cmath>

#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/rows.h"

namespace sanderling::cpu {
namespace {

enum Operand : uint8_t { kQ, kK, kV, kState, kDecay };
constexpr int64_t kStripColumns = 64;
constexpr int64_t kFloat = sizeof(float);

class LinearAttention : public Kernel {
 public:
  explicit LinearAttention(const Spec& spec)
      : op_(spec.as<op::LinearAttention>()),
        operands_(spec.operands),
        tokens_(operands_[kV].shape[1]),
        heads_(operands_[kV].shape[2]),
        depth_(operands_[kK].shape[3]),
        columns_(operands_[kV].shape[3]),
        strips_(divide_up(columns_, kStripColumns)) {
    name = "linear attention";
    thread_scratch.add((depth_ + 1) * (kStripColumns + 2) * kFloat);
  }

  void run(const Call& call) override {
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      for (int64_t i = begin; i < end; ++i) {
        advance(call, i / strips_, i % strips_ * kStripColumns,
                reinterpret_cast<float*>(call.scratch(thread)));
      }
    };
    for_ranges(*call.pool, operands_[kV].shape[0] * heads_ * strips_,
               (tokens_ + 1) * depth_ * kStripColumns, work);
  }

 private:
  /// `index` counts heads across the batch.
  void advance(const Call& call, int64_t index, int64_t first, float* strip) const {
    const int64_t batch = index / heads_;
    const int64_t head = index % heads_;
    const int64_t count = std::min(kStripColumns, columns_ - first);
    float* written = strip + depth_ * kStripColumns;
    float* decays = written + kStripColumns;
    float* reader = decays + depth_;
    const Rows state = {strip, depth_, count, kStripColumns};
    const auto in_state = [&](int64_t row) { return (index * depth_ + row) * columns_ + first; };
    for (int64_t row = 0; row < depth_; ++row) {
      std::copy_n(call.operand<float>(kState) + in_state(row), count, strip + row * kStripColumns);
    }
    std::fill_n(decays, depth_, 1.0F);

    for (int64_t token = 0; token < tokens_; ++token) {
      const auto row_of = [&](size_t operand) {
        const View& view = operands_[operand];
        return call.operand<float>(static_cast<int>(operand)) + batch * view.strides[0] +
               token * view.strides[1] + head / (heads_ / view.shape[2]) * view.strides[2];
      };
      const float* key = row_of(kK);
      const float* value = row_of(kV) + first;
      if (op_.decays && operands_[kDecay].shape[3] == 1) {
        std::fill_n(decays, depth_, std::exp(*row_of(kDecay)));
      } else if (op_.decays) {
        std::transform(row_of(kDecay), row_of(kDecay) + depth_, decays, expf);
      }
      if (op_.corrects) {
        // The decay goes with the key that reads the state, so that one pass updates the state.
        std::transform(key, key + depth_, decays, reader, std::multiplies());
        rows_->mix_rows(state, reader, written);
        const float beta = *row_of(operands_.size() - 1);
        for (int64_t i = 0; i < count; ++i) written[i] = beta * (value[i] - written[i]);
      }
      rows_->decay_and_add(strip, state, decays, key, op_.corrects ? written : value);
      float* y =
          call.result<float>() + ((batch * tokens_ + token) * heads_ + head) * columns_ + first;
      rows_->mix_rows(state, row_of(kQ), y);
      for (int64_t i = 0; i < count; ++i) y[i] *= static_cast<float>(op_.scale);
    }
    for (int64_t row = 0; row < depth_; ++row) {
      std::copy_n(strip + row * kStripColumns, count, call.result<float>(1) + in_state(row));
    }
  }

  const RowKernels* rows_ = &row_kernels();
  const op::LinearAttention& op_;
  std::vector<View> operands_;
  int64_t tokens_, heads_, depth_, columns_, strips_;
};

}  // namespace

std::unique_ptr<Kernel> make_linear_attention(const Spec& spec) {
  return std::make_unique<LinearAttention>(spec);
}

}  // namespace sanderling::cpu
