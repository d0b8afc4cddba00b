// Attention in one dispatch. The scores never reach memory: a running softmax rescales its sums as
// each block of keys comes.
#include <algorithm>
#include <bit>

#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

constexpr int kRowThreads = 256;
/// The kernel for single queries has a thread for each quad of a value.
constexpr int64_t kLargestHead = 4 * kRowThreads;

int quads_in(Dim length) { return static_cast<int>((pin(length) + 3) / 4); }

/// A workgroup's threads are `down` by `across`. Each scores four keys for `thread_rows` queries.
struct Block {
  int thread_rows, down, across;
  /// It is chosen only if that makes this many workgroups for each core.
  double least_load;

  int queries() const { return thread_rows * down; }
  int keys() const { return 4 * across; }
  int threads() const { return down * across; }
  int workgroup_bytes(int key_quads, int value_quads) const {
    const int padded_value_quads = (value_quads + across - 1) / across * across;
    return 16 * (key_quads * (queries() + keys() + 2) + keys() * padded_value_quads) +
           20 * queries() * (across + 1);
  }
};

/// From the most work for each workgroup to the least.
constexpr Block kBlocks[] = {{2, 32, 8, 4}, {2, 16, 8, 0.5}, {1, 16, 8, 0}, {1, 16, 4, 0}};

class Attention {
 public:
  explicit Attention(Kernel& kernel)
      : kernel_(kernel),
        shader_(kernel),
        shape_(kernel.operand(0).shape()),
        key_quads_(quads_in(shape_[3])),
        value_quads_(quads_in(kernel.operand(2).shape()[3])) {}

  void plan() {
    define_operands();
    const std::optional<Block> block = choose_block();
    block ? plan_blocks(*block) : plan_rows();
  }

 private:
  void define_operands() {
    const auto& attention = kernel_.op<op::Attention>();
    const Coordinates each_axis = {{0}, {1}, {2}, {3}};
    const Shape keys = kernel_.operand(1).shape();
    shader_.read("q", kernel_.operand(0), each_axis, 4);
    shader_.read("k", kernel_.operand(1), each_axis, 4);
    shader_.read("v", kernel_.operand(2), each_axis, 4);
    shader_.write_result("store", each_axis, 4);
    shader_.set("biased", kernel_.node.own_operands > 3);
    if (kernel_.node.own_operands > 3) shader_.read("bias", kernel_.operand(3), each_axis);
    shader_.set_real("scale", attention.scale);
    shader_.set("causal", attention.causal);
    shader_.set_size("causal_offset", attention.causal_offset);
    shader_.set_size("queries", shape_[1]);
    shader_.set_size("heads", shape_[2]);
    shader_.set_size("keys", keys[1]);
    shader_.set_size("heads_per_key", floor_div(shape_[2], keys[2]));
    shader_.set("key_quads", key_quads_);
    shader_.set("value_quads", value_quads_);
  }

  /// Nothing if there are too few queries, or the heads are too large for workgroup memory.
  std::optional<Block> choose_block() const {
    const int64_t queries = typical(shape_[1]);
    if (queries <= 4 || key_quads_ == 0) return std::nullopt;
    const int64_t heads = typical(shape_[0] * shape_[2]);
    for (const Block& block :
         std::span(kBlocks).last(kernel_.gpu.software ? 1 : std::size(kBlocks))) {
      const int64_t groups = heads * ceil_div(queries, block.queries()).value();
      if (block.workgroup_bytes(key_quads_, value_quads_) <= kernel_.gpu.workgroup_bytes &&
          static_cast<double>(groups) >= block.least_load * kernel_.gpu.cores) {
        return block;
      }
    }
    return std::nullopt;
  }

  void plan_blocks(const Block& block) {
    kernel_.name = text("attention {}x{}", block.queries(), block.keys());
    const auto per_thread = [&](int quads) { return ceil_div(quads, block.threads()).value(); };
    shader_.set("thread_rows", block.thread_rows);
    shader_.set("down", block.down);
    shader_.set("across", block.across);
    shader_.set("thread_quads", ceil_div(value_quads_, block.across).value());
    shader_.set("q_loads", per_thread(block.queries() * key_quads_));
    shader_.set("k_loads", per_thread(block.keys() * key_quads_));
    shader_.set("v_loads", per_thread(block.keys() * value_quads_));
    const Dim groups = shape_[0] * shape_[2] * ceil_div(shape_[1], block.queries());
    shader_.dispatch("attention_blocks", groups, block.threads());
  }

  void plan_rows() {
    kernel_.name = "attention by query";
    const int across = static_cast<int>(std::bit_ceil<unsigned>(value_quads_));
    shader_.set("across", across);
    shader_.set("slices", kRowThreads / across);
    shader_.set("unrolled_keys", std::min(across, 16));
    shader_.dispatch("attention_rows", shape_[0] * shape_[1] * shape_[2], kRowThreads);
  }

  Kernel& kernel_;
  Shader shader_;
  Shape shape_;  // of the queries
  int key_quads_, value_quads_;
};

void plan(Kernel& kernel) { Attention(kernel).plan(); }

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  for (const int operand : {0, 2}) {
    if (decide_less(kLargestHead, node.operands[operand].dim(3))) return "its heads are too large";
  }
  return std::nullopt;
}

}  // namespace

extern const KernelType kAttention = {.plan = plan, .declines = declines, .fuses = true};

}  // namespace sanderling::webgpu
