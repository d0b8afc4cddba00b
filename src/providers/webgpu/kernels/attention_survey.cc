#include "providers/webgpu/kernels/attention_survey.h"

#include <algorithm>
#include <cmath>

namespace sanderling::webgpu {
namespace {

constexpr int kThreads = 128;

bool is_worth_surveying(const Kernel& kernel) {
  constexpr int64_t kFewKeys = 512, kFewScoresPerCore = 1 << 17;
  const auto& op = kernel.op<op::Attention>();
  const int operands = kernel.node.own_operands;
  // Those that are causal or ragged know their keys already.
  if (!op.is_biased(operands) || op.causal || op.ragged || !kernel.can_bind_one_more())
    return false;
  const Layout bias = kernel.operand(3).layout;
  return (bias.shape[1] == 1 || bias.strides[1] == 0) && prefer_less(kFewKeys, bias.shape[3]) &&
         prefer_less(kFewScoresPerCore * kernel.gpu.cores, product(bias.shape));
}

/// The sum of squares that a quad may have, for each unit of half a margin. Products then take away
/// at most half of the margin, with their rounding.
double size_per_margin(const Kernel& kernel) {
  // With less of a scale, a product could overflow.
  constexpr double kLeastScale = 1e-6;
  const double scale = std::max(std::abs(kernel.op<op::Attention>().scale), kLeastScale);
  // The template's quads run on from head to head, so one more of them may reach into a head.
  const int64_t quads = parts(pin(kernel.operand(0).shape()[3]), 4) + 1;
  return 1 / (4 * scale * static_cast<double>(quads));
}

}  // namespace

std::optional<Resource> survey_keys(Kernel& kernel, int block_queries) {
  if (!is_worth_surveying(kernel)) return std::nullopt;
  // On zeros a mask hides nothing, and a rival with no survey would win.
  kernel.may_race = false;
  const View bias = kernel.operand(3);
  const Dim batches = bias.shape()[0], queries = bias.shape()[2], keys = bias.shape()[3];
  const Dim positions = max(queries, keys), blocks = ceil_div(queries, block_queries);
  const Resource surveys = kernel.scratch(DType::U32, {batches, positions, 4}).resource;
  const Resource needed = kernel.scratch(DType::U32, {batches, blocks, 2}).resource;

  for (const bool of_positions : {true, false}) {
    Code code(kernel);
    code.set("of_positions", of_positions);
    code.set("surveys", code.bind(surveys, "vec4u", of_positions ? Use::Write : Use::Read));
    code.set_size("positions", positions);
    code.set_size("keys", keys);
    if (of_positions) {
      for (const int i : {0, 1, 2}) {
        const View operand = kernel.operand(i);
        code.read(text("operand{}", i), operand, {{0}, {1}, {2, 3}}, 4);
        code.set_size(text("width{}", i), length_of(operand.shape(), {2, 3}));
      }
      code.read("bias", bias, {{0}, {2}, {3}});
      code.set_size("queries", queries);
    } else {
      code.set("needed", code.bind(needed, "vec2u", Use::Write));
      code.set_size("blocks", blocks);
      code.set("block_queries", block_queries);
      code.set_real("size_per_margin", size_per_margin(kernel));
    }
    code.dispatch("attention_survey", batches * (of_positions ? positions : blocks), kThreads);
  }
  return needed;
}

}  // namespace sanderling::webgpu
