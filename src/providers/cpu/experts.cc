// ExpertMatMul. The rows are sorted by expert, and a task multiplies a group of one expert's rows
// by a panel of its weights.
#include <numeric>

#include "base/fail.h"
#include "providers/cpu/block_weights.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/rounded_rows.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);
constexpr int64_t kMostRowsInGroup = 16 * kTileRows;
/// So much of a panel stays in the cache while the group's tiles read it.
constexpr int64_t kDepthAtOnce = 256;

class Experts : public Kernel {
 public:
  explicit Experts(const Spec& spec)
      : op_(spec.as<op::ExpertMatMul>()),
        a_(spec.operands[0]),
        rows_(a_.count(0, a_.rank() - 1)),
        depth_(a_.shape.back()),
        experts_(spec.operands[1].shape[0]),
        columns_(spec.operands[1].shape[1]),
        blocks_(op_.is_quantized() ? std::optional(BlockWeights(spec, op_.product)) : std::nullopt),
        panels_(blocks_ ? blocks_->panels() : Panels(transposed(spec.operands[1]), spec.threads)) {
    name = blocks_ ? text("experts {}-bit", op_.product.bits) : "experts";
    packings = blocks_ ? blocks_->packings(spec) : std::map<int, Packing>{{1, panels_.packing()}};
    const int64_t width = panels_.width(0);
    const int64_t most_groups = std::min(rows_, experts_ + rows_ / kMostRowsInGroup);
    order_ = shared_scratch.add(rows_ * int64_t{sizeof(int64_t)});
    ends_ = shared_scratch.add((experts_ + 1) * int64_t{sizeof(int64_t)});
    groups_ = shared_scratch.add(most_groups * int64_t{sizeof(Group)});
    sums_ = thread_scratch.add(kMostRowsInGroup * width * kFloat);
    if (!blocks_) return;
    padded_depth_ = blocks_->form().blocks * op_.product.block;
    row_floats_ = padded_depth_ + blocks_->form().blocks;
    const int64_t few = std::min(rows_, most_groups * BlockWeights::kFewRows);
    prepared_ = shared_scratch.add(few * row_floats_ * kFloat);
    decoded_ = thread_scratch.add(kDepthAtOnce * width * kFloat);
    rounded_ = RoundedRows::of(spec, op_.product);
    if (!rounded_) return;
    name += " int8";
    strips_ = shared_scratch.add(rows_ * rounded_->row_bytes());
  }

  void run(const Call& call) override {
    const std::span<Group> groups = group_rows(call);
    for_ranges(*call.pool, std::ssize(groups), depth_ * divide_up(rows_, std::ssize(groups)),
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin; i < end; ++i) prepare(call, groups[i]);
               });
    const int64_t panels = panels_.count();
    const int64_t cost = depth_ * panels_.width(0) / 4 * divide_up(rows_, std::ssize(groups));
    for_ranges(*call.pool, std::ssize(groups) * panels, cost,
               [&](int64_t begin, int64_t end, int thread) {
                 for (int64_t i = begin; i < end; ++i) {
                   multiply(call, groups[i / panels], i % panels, call.scratch(thread));
                 }
               });
  }

 private:
  struct Group {
    int64_t expert;
    std::span<const int64_t> rows;
    /// The rows as BlockKernels::prepare_row leaves them, and rounded. The last that is not null
    /// meets the codes as they are.
    float* prepared;
    std::byte* rounded;
  };

  const float* row_at(const Call& call, int64_t row) const {
    return call.operand<float>(0) + a_.offset_of(row, a_.rank() - 1);
  }

  std::span<Group> group_rows(const Call& call) const {
    auto* order = reinterpret_cast<int64_t*>(call.shared_scratch + order_);
    auto* ends = reinterpret_cast<int64_t*>(call.shared_scratch + ends_);
    auto* groups = reinterpret_cast<Group*>(call.shared_scratch + groups_);
    auto* room = reinterpret_cast<float*>(call.shared_scratch + prepared_);
    const auto expert_of = [&](int64_t row) {
      return std::clamp<int64_t>(call.operand<int64_t>(op_.choices_operand())[row], 0,
                                 experts_ - 1);
    };
    std::fill_n(ends, experts_ + 1, 0);
    for (int64_t row = 0; row < rows_; ++row) ++ends[expert_of(row) + 1];
    std::partial_sum(ends, ends + experts_, ends);
    for (int64_t row = 0; row < rows_; ++row) order[ends[expert_of(row)]++] = row;

    size_t count = 0;
    for (int64_t first = 0; first < rows_;) {
      const int64_t expert = expert_of(order[first]);
      const std::span rows(order + first, std::min(ends[expert] - first, kMostRowsInGroup));
      const bool is_few = blocks_ && std::ssize(rows) <= BlockWeights::kFewRows;
      groups[count++] = {
          expert, rows, is_few ? room : nullptr,
          rounded_ ? call.shared_scratch + strips_ + first * rounded_->row_bytes() : nullptr};
      if (is_few) room += std::ssize(rows) * row_floats_;
      first += std::ssize(rows);
    }
    return {groups, count};
  }

  void prepare(const Call& call, Group& group) const {
    const int64_t rows = std::ssize(group.rows);
    for (int64_t i = 0; group.rounded && i < rows; ++i) {
      if (!rounded_->round(row_at(call, group.rows[i]), i, rows, group.rounded)) group.rounded = {};
    }
    if (group.rounded) group.prepared = nullptr;
    for (int64_t i = 0; group.prepared && i < rows; ++i) {
      float* copy = group.prepared + i * row_floats_;
      std::fill(std::copy_n(row_at(call, group.rows[i]), depth_, copy), copy + padded_depth_, 0.0F);
      kernels_->prepare_row(blocks_->form(), copy, copy + padded_depth_);
    }
  }

  void multiply(const Call& call, const Group& group, int64_t panel, std::byte* scratch) const {
    const int64_t first = panels_.first_column(panel);
    const int64_t count = panels_.columns(panel);
    const float* bias = op_.biased ? call.operand<float>(op_.choices_operand() + 1) +
                                         group.expert * columns_ + first
                                   : nullptr;
    if (group.rounded) {
      rounded_->multiply(blocks_->panel(call, panel, group.expert), group.rounded,
                         std::ssize(group.rows), reinterpret_cast<float*>(scratch + sums_),
                         panels_.width(panel));
    } else if (!group.prepared) {
      multiply_tiles(call, group, panel, scratch);
    }
    for (int64_t i = 0; i < std::ssize(group.rows); ++i) {
      float* sums = reinterpret_cast<float*>(scratch + sums_) + i * panels_.width(panel);
      if (blocks_ && group.prepared) {
        const float* row = group.prepared + i * row_floats_;
        kernels_->multiply_row(blocks_->panel(call, panel, group.expert), row, row + padded_depth_,
                               count, sums);
      }
      for (int64_t column = 0; bias && column < count; ++column) sums[column] += bias[column];
      std::copy_n(sums, count, call.result<float>() + group.rows[i] * columns_ + first);
    }
  }

  void multiply_tiles(const Call& call, const Group& group, int64_t panel,
                      std::byte* scratch) const {
    const int64_t width = panels_.width(panel);
    const int64_t rows = std::ssize(group.rows);
    std::array<const std::byte*, kMostRowsInGroup> starts = {};
    for (int64_t i = 0; i < rows; ++i) {
      starts[i] = reinterpret_cast<const std::byte*>(row_at(call, group.rows[i]));
    }
    std::fill_n(reinterpret_cast<float*>(scratch + sums_), rows * width, 0.0F);
    for (int64_t k = 0; k < depth_; k += kDepthAtOnce) {
      Tile tile = {.columns = width,
                   .a = starts.data(),
                   .depth = std::min(kDepthAtOnce, depth_ - k),
                   .a_offset = k * kFloat,
                   .a_step = kFloat,
                   .b = blocks_ ? scratch + decoded_
                                : call.operands[1] + panels_.offset(group.expert, panel, k),
                   .b_stride = width,
                   .c = scratch + sums_,
                   .c_stride = width,
                   .accumulate = true};
      if (blocks_) {
        const int64_t fields = 32 / op_.product.bits;
        kernels_->dequantize(blocks_->panel(call, panel, group.expert), k / fields,
                             divide_up(tile.depth, fields),
                             reinterpret_cast<float*>(scratch + decoded_));
      }
      for (int64_t row = 0; row < rows; row += kTileRows, tile.move_down(kFloat)) {
        tile.rows = std::min(kTileRows, rows - row);
        tiles_->multiply(tile);
      }
    }
  }

  const BlockKernels* kernels_ = &block_kernels();
  const TileKernels* tiles_ = &tile_kernels();
  const op::ExpertMatMul& op_;
  View a_;
  int64_t rows_, depth_, experts_, columns_;
  std::optional<BlockWeights> blocks_;
  std::optional<RoundedRows> rounded_;
  Panels panels_;
  int64_t padded_depth_ = 0, row_floats_ = 0;  // a prepared row, and with its blocks' sums
  int64_t order_, ends_, groups_, prepared_ = 0, strips_ = 0;  // in the shared scratch memory
  int64_t sums_, decoded_ = 0;                                 // in a thread's
};

}  // namespace

std::unique_ptr<Kernel> make_experts(const Spec& spec) { return std::make_unique<Experts>(spec); }

}  // namespace sanderling::cpu
