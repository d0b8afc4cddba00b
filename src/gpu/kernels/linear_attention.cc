// The columns of a state do not meet, so a workgroup keeps a few quads of one head's columns in
// registers and takes them through all the tokens. The lanes of a team share the rows of one quad.
// The tokens come in chunks, which are loaded, and whose results are summed, by all threads at
// once.
#include <algorithm>

#include "gpu/code.h"

namespace sanderling::gpu {
namespace {

constexpr int64_t kLaneQuads = 2;  // of a key, so a lane holds eight rows
constexpr int64_t kUsualThreads = 64;
constexpr int64_t kMostDepth = 512, kLongestChunk = 16;

void plan(Kernel& kernel) {
  const auto& op = kernel.op<op::LinearAttention>();
  const View q = kernel.operand(0), k = kernel.operand(1), v = kernel.operand(2);
  const Shape& shape = v.shape();
  const int64_t depth = pin(k.shape()[3]), column_quads = parts(pin(shape[3]), 4);
  const int64_t lanes = parts(depth, 4 * kLaneQuads);
  const int64_t teams = std::clamp<int64_t>(kUsualThreads / lanes, 1, column_quads);
  const int64_t threads = lanes * teams;
  const bool decays_by_row = op.decays && !decide_equal(kernel.operand(4).shape()[3], 1);
  // In quads: q, k and perhaps the decay; v; the lanes' parts of the result; and two scalars.
  const int64_t for_token = (2 + decays_by_row) * kLaneQuads * lanes + teams + threads + 1;
  const int64_t room = kernel.gpu.workgroup_bytes / 16 - 2 * threads;
  const int64_t chunk = std::min(room / for_token, kLongestChunk);
  kernel.name = text("linear attention in chunks of {}", chunk);

  Code code(kernel);
  const Coordinates axes = {{0}, {1}, {2}, {3}};
  code.read("q", q, axes, 4);
  code.read("k", k, axes, 4);
  code.read("v", v, axes, 4);
  code.read("first_state", kernel.operand(3), axes, 4);
  if (op.decays) code.read("decay", kernel.operand(4), axes, decays_by_row ? 4 : Code::kScalar);
  if (op.corrects) code.read("beta", kernel.operand(4 + op.decays), {{0}, {1}, {2}});
  code.write("y", kernel.result(0), axes, 4);
  code.write("last_state", kernel.result(1), axes, 4);
  code.set("decays_by_row", decays_by_row);
  code.set("decays_whole", op.decays && !decays_by_row);
  code.set("corrects", op.corrects);
  code.set_real("scale", op.scale);
  code.set("depth", depth);
  code.set("column_quads", column_quads);
  code.set("lanes", lanes);
  code.set("lane_quads", kLaneQuads);
  code.set("teams", teams);
  code.set("chunk", chunk);
  code.set_size("tokens", shape[1]);
  code.set_size("heads", shape[2]);
  code.set_size("heads_per_query", floor_div(shape[2], q.shape()[2]));
  code.set_size("heads_per_key", floor_div(shape[2], k.shape()[2]));
  code.dispatch("linear_attention", shape[0] * shape[2] * parts(column_quads, teams),
                static_cast<int>(threads));
}

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  const Dim depth = node.operands[0].dim(3);
  if (decide_less(0, depth) && decide_less_equal(depth, kMostDepth)) return std::nullopt;
  return text("its keys have no elements, or more than {}", kMostDepth);
}

}  // namespace

extern const KernelType kLinearAttention = {.plan = plan, .declines = declines, .fuses = false};

}  // namespace sanderling::gpu
