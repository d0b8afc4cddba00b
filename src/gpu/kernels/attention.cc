#include "gpu/kernels/attention.h"

#include <algorithm>

#include "gpu/slabs.h"

namespace sanderling::gpu {
namespace {

Coordinates each_axis() { return {{0}, {1}, {2}, {3}}; }

int quads_in(Dim length) { return static_cast<int>(parts(pin(length), 4)); }

}  // namespace

AttentionPlanner::AttentionPlanner(Kernel& kernel)
    : kernel_(kernel),
      code_(kernel),
      shape_(kernel.operand(0).shape()),
      key_quads_(quads_in(shape_[3])),
      value_quads_(quads_in(kernel.operand(2).shape()[3])) {
  const auto& op = kernel.op<op::Attention>();
  const int operands = kernel.node.own_operands;
  const Shape keys = kernel.operand(1).shape();
  const Coordinates axes = each_axis();
  code_.read("q", kernel.operand(0), axes, 4);
  code_.read("k", kernel.operand(1), axes, 4);
  code_.read("v", kernel.operand(2), axes, 4);
  code_.set("biased", op.is_biased(operands));
  if (op.is_biased(operands)) code_.read("bias", kernel.operand(3), axes);
  code_.set("masked", op.masked);
  if (op.masked) code_.read("mask", kernel.operand(4), axes);
  code_.set("ragged", op.ragged);
  if (op.ragged) code_.read("ends", kernel.operand(op.ends_operand(operands)), {{0}});
  code_.set("has_sinks", op.sinks);
  if (op.sinks) code_.read("sinks", kernel.operand(operands - 1), {{0}});
  code_.set_real("scale", op.scale);
  code_.set("capped", op.softcap > 0);
  code_.set_real("softcap", op.softcap);
  code_.set("causal", op.causal);
  code_.set_size("causal_offset", op.causal_offset);
  code_.set("local", op.causal && op.most_keys);
  // No tensor has more keys than an i32 counts.
  code_.set_size("most_keys", std::min<int64_t>(op.most_keys.value_or(0), INT32_MAX));
  code_.set_size("queries", shape_[1]);
  code_.set_size("heads", shape_[2]);
  code_.set_size("keys", keys[1]);
  code_.set_size("heads_per_key", floor_div(shape_[2], keys[2]));
  code_.set("key_quads", key_quads_);
  set_ending(code_);
}

/// What it takes to turn a query's sums into its result.
void AttentionPlanner::set_ending(Code& code) const {
  const op::Attention::Zeroed zeroed = kernel_.op<op::Attention>().zeroed;
  code.set("zeros_if_blind", zeroed != op::Attention::None);
  code.set("zeros_if_nan", zeroed == op::Attention::All);
  code.set("value_quads", value_quads_);
}

bool AttentionPlanner::has_many_queries() const {
  constexpr int64_t kFewQueries = 4;
  return typical(shape_[1]) > kFewQueries;
}

int64_t AttentionPlanner::wanted_splits() const {
  constexpr int64_t kGroupsPerCore = 4;
  return kGroupsPerCore * kernel_.gpu.cores / typical(all_queries());
}

void AttentionPlanner::dispatch_blocks(int64_t queries, int64_t keys, int threads,
                                       std::string_view file) {
  kernel_.name = text("attention {}x{}", queries, keys);
  code_.write_result("result", each_axis(), 4);
  code_.dispatch(file, all_heads() * ceil_div(shape_[1], queries), threads);
}

void AttentionPlanner::dispatch_rows(int64_t splits, int join_threads) {
  const Dim jobs = all_queries();
  kernel_.name = splits > 1 ? text("attention by query split {}", splits) : "attention by query";
  code_.set("splits", splits);
  code_.set("is_split", splits > 1);
  if (splits == 1) {
    code_.write_result("result", each_axis(), 4);
    return code_.dispatch("attention_rows", jobs, kRowThreads);
  }
  // After a split's sums comes one more quad, for its peak and its total.
  const View partials = kernel_.scratch(DType::F32, {jobs * splits, 4 * (value_quads_ + 1)});
  code_.write("partial", partials, {{0}, {1}}, 4);
  code_.dispatch("attention_rows", jobs * splits, kRowThreads);

  Code join(kernel_);
  set_ending(join);
  join.set("splits", splits);
  join.read("partial", partials, {{0}, {1}}, 4);
  join.write_result("result", {{0, 1, 2}, {3}}, 4);
  Slabs({jobs, 4 * value_quads_}, 0, 1).dispatch(join, "attention_join", join_threads);
}

}  // namespace sanderling::gpu
