// BlockMatMul. Few rows multiply the codes as they are, and more share a part of the weights that
// is dequantised into the cache. Both read one packing.
#include "base/fail.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul.h"
#include "providers/cpu/simd/blocks.h"
#include "providers/cpu/workspace.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);

/// The codes as words, the scales and the zero points, each in panels of the same columns.
class BlockWeights {
 public:
  explicit BlockWeights(const Spec& spec)
      : op_(spec.as<op::BlockMatMul>()),
        blocks_(spec.operands[2].shape[1]),
        block_words_(op_.block * op_.bits / 32),
        words_(transposed(DType::I32, spec.operands[2].shape[0], blocks_ * block_words_),
               spec.threads),
        scales_(spec.operands[2].permuted(std::array{1, 0}), spec.threads) {}

  std::map<int, Packing> packings(const Spec& spec) const {
    std::map<int, Packing> all = {{1, words_.packing()}, {2, scales_.packing()}};
    if (op_.zero_points) all[3] = packing_as_floats(spec.operands[3], spec.threads);
    return all;
  }

  const Panels& panels() const { return scales_; }
  /// A panel's sizes, without its place.
  BlockPanel form() const {
    return {.blocks = blocks_, .block_words = block_words_, .bits = op_.bits};
  }

  BlockPanel panel(const Call& call, int64_t index) const {
    const auto floats = [&](int operand) {
      return reinterpret_cast<const float*>(call.operands[operand] + scales_.offset(0, index));
    };
    BlockPanel panel = form();
    panel.words = reinterpret_cast<const uint32_t*>(call.operands[1] + words_.offset(0, index));
    panel.scales = floats(2);
    panel.zeros = op_.zero_points ? floats(3) : nullptr;
    panel.width = scales_.width(index);
    return panel;
  }

 private:
  static View transposed(DType type, int64_t columns, int64_t depth) {
    return View::dense(type, {columns, depth}).permuted(std::array{1, 0});
  }

  static Packing packing_as_floats(const View& source, int threads) {
    Packing packing =
        Panels(transposed(DType::F32, source.shape[0], source.shape[1]), threads).packing();
    packing.key.insert(packing.key.end(), source.strides.begin(), source.strides.end());
    packing.pack = [source, pack = packing.pack](std::byte* from, std::byte* to, ThreadPool& pool) {
      std::vector<float> floats(source.size());
      auto* converted = reinterpret_cast<std::byte*>(floats.data());
      if (const auto copy = make_copy(source, View::dense(DType::F32, source.shape))) {
        run_once(*copy, {&from, 1}, {&converted, 1});
      }
      pack(converted, to, pool);
    };
    return packing;
  }

  const op::BlockMatMul& op_;
  int64_t blocks_, block_words_;
  Panels words_, scales_;
};

class FewRows : public Kernel {
 public:
  explicit FewRows(const Spec& spec)
      : weights_(spec),
        a_(with_merged_rows(spec.operands[0])),
        epilogue_(spec, DType::F32, Epilogue::WritesRows),
        rows_(a_.count(0, a_.rank() - 1)),
        padded_depth_(weights_.form().blocks * spec.as<op::BlockMatMul>().block),
        row_floats_(padded_depth_ + weights_.form().blocks) {
    name = text("gemv {}-bit", weights_.form().bits);
    packings = weights_.packings(spec);
    shared_scratch.add(rows_ * row_floats_ * kFloat);
    thread_scratch.add(weights_.panels().width(0) * kFloat);
    epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
  }

  void run(const Call& call) override {
    for (int64_t row = 0; row < rows_; ++row) {
      float* copy = prepared(call, row);
      const float* source = call.operand<float>(0) + a_.offset_of(row, a_.rank() - 1);
      std::fill(std::copy_n(source, a_.shape.back(), copy), copy + padded_depth_, 0.0F);
      kernels_->prepare_row(weights_.form(), copy, copy + padded_depth_);
    }
    const Panels& panels = weights_.panels();
    for_ranges(*call.pool, panels.count(), rows_ * padded_depth_ * panels.width(0) / 4,
               [&](int64_t begin, int64_t end, int thread) {
                 for (int64_t i = begin; i < end; ++i) multiply(call, i, call.scratch(thread));
               });
  }

 private:
  float* prepared(const Call& call, int64_t row) const {
    return reinterpret_cast<float*>(call.shared_scratch) + row * row_floats_;
  }

  void multiply(const Call& call, int64_t index, std::byte* scratch) const {
    const Panels& panels = weights_.panels();
    const BlockPanel panel = weights_.panel(call, index);
    for (int64_t row = 0; row < rows_; ++row) {
      const Rectangle part = {row, 1, panels.first_column(index), panels.columns(index)};
      const Epilogue::Target target = epilogue_.target(call, part, scratch, panel.width);
      kernels_->multiply_row(panel, prepared(call, row), prepared(call, row) + padded_depth_,
                             part.columns, reinterpret_cast<float*>(target.data));
      epilogue_.complete(call, part, target, scratch + epilogue_scratch_);
    }
  }

  const BlockKernels* kernels_ = &block_kernels();
  BlockWeights weights_;
  View a_;
  Epilogue epilogue_;
  int64_t rows_, padded_depth_;
  int64_t row_floats_;  // a prepared row and its blocks' sums
  int64_t epilogue_scratch_;
};

class ManyRows : public MatMul {
 public:
  explicit ManyRows(const Spec& spec) : MatMul(spec, problem_of(spec)), weights_(spec) {
    name = text("gemm {}-bit", weights_.form().bits);
    packings = weights_.packings(spec);
  }

 private:
  static Problem problem_of(const Spec& spec) {
    const View& a = spec.operands[0];
    return {.rows = a.count(0, a.rank() - 1),
            .depth = a.shape.back(),
            .b = View::dense(DType::F32, {a.shape.back(), spec.operands[2].shape[0]}),
            .encoded = true};
  }

  void decode(const Call& call, int64_t panel, int64_t k, int64_t depth,
              std::byte* to) const override {
    const int64_t fields = 32 / weights_.form().bits;
    kernels_->dequantize(weights_.panel(call, panel), k / fields, divide_up(depth, fields),
                         reinterpret_cast<float*>(to));
  }

  const BlockKernels* kernels_ = &block_kernels();
  BlockWeights weights_;
};

}  // namespace

std::unique_ptr<Kernel> make_block_matmul(const Spec& spec) {
  constexpr int64_t kFewRows = 3;
  const View& a = spec.operands[0];
  if (a.count(0, a.rank() - 1) <= kFewRows) return std::make_unique<FewRows>(spec);
  return std::make_unique<ManyRows>(spec);
}

}  // namespace sanderling::cpu
