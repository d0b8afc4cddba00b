#include "runtime/compile.h"

#include <algorithm>

#include "passes/passes.h"

namespace sanderling {
namespace {

void check_no_fallback(const Schedule& schedule) {
  std::vector<std::string> work;
  for (const Schedule::Part& part : schedule.parts) {
    for (size_t step = 0; !part.provider->memory() && step < part.placements.size(); ++step) {
      const Placement& placement = part.placements[step];
      if (placement.shape_arithmetic) continue;
      work.push_back(text("{}: {}", describe_origin(*part.region.steps[step].node),
                          placement.reason.empty() ? "the session has no other provider"
                                                   : placement.reason.c_str()));
    }
  }
  if (!work.empty()) refuse_fallback(work);
}

void simplify_for_kernels(Graph& graph) {
  recognise_blocks(graph);
  delay_dequantizing(graph);
  multiply_quantized(graph);
  spell_out_dequantizing(graph);
  recognise_norms(graph);
  recognise_gelu(graph);
  recognise_rotary(graph);
  recognise_attention(graph);
  sink_permutes(graph);
  extend_concats(graph);
  fold_scales(graph);
  merge_siblings(graph);
  widen_norms(graph);
}

void fuse_kernels(Graph& graph, const Preference& preference) {
  sink_reshapes(graph);
  fuse(graph, preference);
  fuse_prologues(graph, preference);
}

/// Leaves out what suits only our kernels, or would hide a composite from the provider's compiler.
void simplify_for_graphs(Graph& graph) {
  recognise_blocks(graph);
  delay_dequantizing(graph);
  recognise_norms(graph);
  recognise_gelu(graph);
  sink_permutes(graph);
  fold_scales(graph);
  widen_norms(graph);
}

}  // namespace

void refuse_fallback(std::span<const std::string> work) {
  constexpr size_t kListed = 8;
  std::string list;
  for (const std::string& line : work.first(std::min(work.size(), kListed))) list += "\n  " + line;
  if (work.size() > kListed) list += text("\n  and {} more", work.size() - kListed);
  fail(ErrorCode::Unsupported,
       "session.disable_cpu_ep_fallback is set, but this would run on the CPU:{}", list);
}

Schedule compile(Graph& graph, const EngineOptions& options) {
  const Placer placer(*options.primary, *options.cpu, options.cpu_fallback);
  const Preference preference = [&](const Node& node) { return placer.preference(node); };

  if (options.compute_in_f32) compute_in_f32(graph);
  if (options.primary->takes_graphs()) {
    if (options.optimize) simplify_for_graphs(graph);
    block_sums(graph);
    lower(graph, preference);
  } else {
    if (options.optimize) simplify_for_kernels(graph);
    block_sums(graph);
    if (const int64_t limit = options.primary->max_tensor_bytes(); limit < kMaxTensorBytes) {
      split_weights(graph, limit);
      split_activations(graph, limit);
    }
    lower(graph, preference);
    if (options.optimize) fuse_kernels(graph, preference);
  }
  Schedule schedule = make_schedule(graph, placer);
  if (!options.cpu_fallback) check_no_fallback(schedule);
  return schedule;
}

}  // namespace sanderling
