// Softmax and Norm, on an operand that is dense once their axes are its last.
#include "providers/cpu/epilogue.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/rows.h"

namespace sanderling::cpu {
namespace {

using RowFunction = std::function<void(const float* x, int64_t length, float* result)>;

class RowByRow : public Kernel {
 public:
  RowByRow(const char* kernel_name, const Spec& spec, const std::vector<int>& axes, RowFunction row)
      : row_(std::move(row)), epilogue_(spec, axes, DType::F32, Epilogue::WritesRows) {
    name = kernel_name;
    for (const int axis : axes) length_ *= spec.operands[0].shape[axis];
    rows_ = spec.operands[0].size() / length_;
    rows_at_once_ = std::max<int64_t>(1, Interpreter::kBlock / length_);
    thread_scratch.add(epilogue_.is_direct() ? 0
                                             : rows_at_once_ * length_ * int64_t{sizeof(float)});
    epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
  }

  void run(const Call& call) override {
    for_ranges(*call.pool, rows_, 3 * length_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t first = begin; first < end; first += rows_at_once_) {
        const Rectangle part = {first, std::min(rows_at_once_, end - first), 0, length_};
        const Epilogue::Target target = epilogue_.target(call, part, call.scratch(thread), length_);
        for (int64_t row = 0; row < part.rows; ++row) {
          row_(call.operand<float>(0) + (first + row) * length_, length_,
               reinterpret_cast<float*>(target.data) + row * target.stride);
        }
        epilogue_.complete(call, part, target, call.scratch(thread) + epilogue_scratch_);
      }
    });
  }

 private:
  RowFunction row_;
  Epilogue epilogue_;
  int64_t length_ = 1;
  int64_t rows_, rows_at_once_, epilogue_scratch_;
};

}  // namespace

std::unique_ptr<Kernel> make_softmax(const Spec& spec) {
  const auto& op = spec.as<op::Softmax>();
  return std::make_unique<RowByRow>(
      "softmax", spec, std::vector{op.axis},
      [softmax = row_kernels().softmax, log = op.log](
          const float* x, int64_t length, float* result) { softmax(x, length, log, result); });
}

std::unique_ptr<Kernel> make_norm(const Spec& spec) {
  const auto& op = spec.as<op::Norm>();
  return std::make_unique<RowByRow>(
      "norm", spec, op.axes,
      [normalize = row_kernels().normalize, center = op.center, epsilon = op.epsilon](
          const float* x, int64_t length, float* result) {
        normalize(x, length, center, epsilon, result);
      });
}

}  // namespace sanderling::cpu
