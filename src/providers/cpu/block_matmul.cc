// BlockMatMul. Few rows multiply the codes as they are, and more share a part of the weights that
// is dequantised into the cache. Where the model allows, any number are rounded to 8 bits and
// multiplied as integers. All three read one packing.
#include <atomic>

#include "base/fail.h"
#include "providers/cpu/block_weights.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/matmul.h"
#include "providers/cpu/rounded_rows.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);

class FewRows : public Kernel {
 public:
  explicit FewRows(const Spec& spec)
      : weights_(spec, spec.as<op::BlockMatMul>()),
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
  explicit ManyRows(const Spec& spec)
      : MatMul(spec, problem_of(spec)), weights_(spec, spec.as<op::BlockMatMul>()) {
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

std::unique_ptr<Kernel> make_exact(const Spec& spec) {
  const View& a = spec.operands[0];
  if (a.count(0, a.rank() - 1) <= BlockWeights::kFewRows) return std::make_unique<FewRows>(spec);
  return std::make_unique<ManyRows>(spec);
}

class Rounded : public Kernel {
 public:
  Rounded(const Spec& spec, const RoundedRows& rounded)
      : exact_(make_exact(spec)),
        rounded_(rounded),
        weights_(spec, spec.as<op::BlockMatMul>()),
        a_(with_merged_rows(spec.operands[0])),
        epilogue_(spec, DType::F32,
                  spec.results[0].shape.back() % tile_kernels().lanes == 0 ? Epilogue::WritesRows
                                                                           : Epilogue::OnlyScratch),
        rows_(a_.count(0, a_.rank() - 1)),
        part_rows_(rows_in_part(rounded)),
        part_panels_(kPartElements / std::min(rows_, part_rows_) / weights_.panels().width(0) + 1) {
    name = text("{} {}-bit int8", rows_ < kTileRows ? "gemv" : "gemm", weights_.form().bits);
    packings = exact_->packings;
    shared_scratch.add(std::max(rows_ * rounded.row_bytes(), exact_->shared_scratch.bytes));
    thread_scratch.add(std::min(rows_, part_rows_) * part_width() * kFloat);
    epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
    thread_scratch.bytes = std::max(thread_scratch.bytes, exact_->thread_scratch.bytes);
  }

  void run(const Call& call) override {
    if (!round_rows(call)) return exact_->run(call);
    const int64_t panels = weights_.panels().count();
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      while (begin < end) {
        const int64_t first = begin % panels;
        const int64_t count = std::min({part_panels_, panels - first, end - begin});
        multiply(call, begin / panels * part_rows_, first, count, call.scratch(thread));
        begin += count;
      }
    };
    for_ranges(*call.pool, divide_up(rows_, part_rows_) * panels,
               std::min(rows_, part_rows_) * a_.shape.back() * weights_.panels().width(0) / 8,
               work);
  }

 private:
  /// So much of the rounded rows stays in the L2 cache while the weights pass.
  static constexpr int64_t kCachedBytes = 192 << 10;
  /// The epilogue takes about so many results at once.
  static constexpr int64_t kPartElements = 4096;

  static int64_t rows_in_part(const RoundedRows& rounded) {
    constexpr int64_t kLeastGroups = 4, kMostRows = 96;
    const int64_t cached = std::min(kCachedBytes / rounded.row_bytes(), kMostRows);
    return std::max(cached / rounded.group_rows(), kLeastGroups) * rounded.group_rows();
  }

  int64_t part_width() const { return part_panels_ * weights_.panels().width(0); }

  bool round_rows(const Call& call) const {
    std::atomic<bool> failed = false;
    for_ranges(*call.pool, divide_up(rows_, kTileRows), kTileRows * a_.shape.back(),
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin * kTileRows; i < std::min(rows_, end * kTileRows); ++i) {
                   const float* row = call.operand<float>(0) + a_.offset_of(i, a_.rank() - 1);
                   if (!rounded_.round(row, i, rows_, call.shared_scratch)) failed = true;
                 }
               });
    return !failed;
  }

  void multiply(const Call& call, int64_t row, int64_t first_panel, int64_t count,
                std::byte* scratch) const {
    const Panels& panels = weights_.panels();
    const int64_t last = first_panel + count - 1;
    const int64_t column = panels.first_column(first_panel);
    const Rectangle part = {row, std::min(part_rows_, rows_ - row), column,
                            panels.first_column(last) + panels.columns(last) - column};
    const Epilogue::Target target = epilogue_.target(call, part, scratch, part_width());
    for (int64_t i = first_panel; i <= last; ++i) {
      rounded_.multiply(
          weights_.panel(call, i), call.shared_scratch + row * rounded_.row_bytes(), part.rows,
          reinterpret_cast<float*>(target.data) + panels.first_column(i) - column, target.stride);
    }
    epilogue_.complete(call, part, target, scratch + epilogue_scratch_);
  }

  std::unique_ptr<Kernel> exact_;
  RoundedRows rounded_;
  BlockWeights weights_;
  View a_;
  Epilogue epilogue_;
  int64_t rows_, part_rows_, part_panels_;
  int64_t epilogue_scratch_;
};

}  // namespace

std::unique_ptr<Kernel> make_block_matmul(const Spec& spec) {
  const std::optional<RoundedRows> rounded = RoundedRows::of(spec, spec.as<op::BlockMatMul>());
  return rounded ? std::make_unique<Rounded>(spec, *rounded) : make_exact(spec);
}

}  // namespace sanderling::cpu
