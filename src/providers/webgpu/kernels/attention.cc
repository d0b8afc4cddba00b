// Attention whose scores never reach memory: a running softmax rescales its sums as each block of
// keys comes.
#include <algorithm>
#include <bit>

#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

constexpr int kRowThreads = 256;
constexpr int kJoinThreads = 64;
/// The kernel for single queries has a thread for each quad of a value.
constexpr int64_t kLargestHead = 4 * kRowThreads;

const Coordinates kEachAxis = {{0}, {1}, {2}, {3}};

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
  void set_zeroed(Shader& shader) const {
    const op::Attention::Zeroed zeroed = kernel_.op<op::Attention>().zeroed;
    shader.set("zeros_if_blind", zeroed != op::Attention::None);
    shader.set("zeros_if_nan", zeroed == op::Attention::All);
  }

  void define_operands() {
    const auto& attention = kernel_.op<op::Attention>();
    const int operands = kernel_.node.own_operands;
    const Shape keys = kernel_.operand(1).shape();
    shader_.read("q", kernel_.operand(0), kEachAxis, 4);
    shader_.read("k", kernel_.operand(1), kEachAxis, 4);
    shader_.read("v", kernel_.operand(2), kEachAxis, 4);
    shader_.set("biased", attention.is_biased(operands));
    if (attention.is_biased(operands)) shader_.read("bias", kernel_.operand(3), kEachAxis);
    shader_.set("masked", attention.masked);
    if (attention.masked) shader_.read("mask", kernel_.operand(4), kEachAxis);
    set_zeroed(shader_);
    shader_.set_real("scale", attention.scale);
    shader_.set("has_sinks", attention.sinks);
    if (attention.sinks) shader_.read("sinks", kernel_.operand(operands - 1), {{0}});
    shader_.set("softcap", "");
    if (attention.softcap > 0) shader_.set_real("softcap", attention.softcap);
    const bool is_local = attention.causal && attention.most_keys;
    shader_.set("most_keys", is_local ? shader_.word(*attention.most_keys) : "");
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
    shader_.set_size("all_heads", shape_[0] * shape_[2]);
    shader_.write_result("store", kEachAxis, 4);
    const Dim groups = shape_[0] * shape_[2] * ceil_div(shape_[1], block.queries());
    shader_.dispatch("attention_blocks", groups, block.threads());
  }

  /// How many keys their storage has room for. To choose by that keeps a kernel until a cache
  /// moves.
  Dim room_for_keys() const {
    const Layout keys = kernel_.operand(1).layout;
    const bool heads_first = keys.strides[1] == keys.shape[3] && !keys.strides[2].is_constant();
    return heads_first ? floor_div(keys.strides[2], keys.shape[3]) : keys.shape[1];
  }

  /// A second dispatch costs as much as a few blocks of keys.
  int choose_splits(Dim jobs, int block_keys) const {
    constexpr int kMostSplits = 16, kBlocksWorthSplitting = 6;
    const Dim room = room_for_keys();
    if (!decide_less(kBlocksWorthSplitting * block_keys, room)) return 1;
    const int64_t wanted = 4 * kernel_.gpu.cores / typical(jobs);
    int splits = 1;
    while (2 * splits <= std::min<int64_t>(wanted, kMostSplits) &&
           decide_less(2 * splits * block_keys, room)) {
      splits *= 2;
    }
    return splits;
  }

  void plan_rows() {
    const unsigned quads = std::max(key_quads_, value_quads_);
    const int across = static_cast<int>(std::bit_ceil(std::max((quads + 1) / 2, 4U)));
    const Dim jobs = shape_[0] * shape_[1] * shape_[2];
    const int splits = choose_splits(jobs, 4 * kRowThreads / across);
    kernel_.name = splits > 1 ? text("attention by query split {}", splits) : "attention by query";
    shader_.set("across", across);
    shader_.set("teams", kRowThreads / across);
    shader_.set("key_turns", ceil_div(key_quads_, across).value());
    shader_.set("value_turns", ceil_div(value_quads_, across).value());
    shader_.set("splits", splits);
    shader_.set("is_split", splits > 1);
    if (splits == 1) {
      shader_.write_result("store", kEachAxis, 4);
      return shader_.dispatch("attention_rows", jobs, kRowThreads);
    }
    const View partials = kernel_.scratch(DType::F32, {jobs * splits, 4 * (value_quads_ + 1)});
    shader_.write("partial", partials, {{0}, {1}}, 4);
    shader_.dispatch("attention_rows", jobs * splits, kRowThreads);

    Shader join(kernel_);
    set_zeroed(join);
    join.read("partial", partials, {{0}, {1}}, 4);
    join.write_result("store", kEachAxis, 4);
    join.set("splits", splits);
    join.set("value_quads", value_quads_);
    join.set_size("jobs", jobs);
    join.set_size("queries", shape_[1]);
    join.set_size("heads", shape_[2]);
    join.dispatch("attention_join", ceil_div(jobs * value_quads_, kJoinThreads), kJoinThreads);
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
