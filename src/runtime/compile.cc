#include "runtime/compile.h"

#include <algorithm>

#include "base/breath.h"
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

using Passes = std::vector<std::function<void(Graph&)>>;

Passes passes_for(const EngineOptions& options, const Preference& preference) {
  const auto given = [](auto pass, const auto& setting) {
    return [pass, setting](Graph& graph) { pass(graph, setting); };
  };
  Passes passes;
  const auto add_if = [&](bool applies, const Passes& more) {
    if (applies) passes.insert(passes.end(), more.begin(), more.end());
  };
  const bool for_kernels = !options.primary->takes_graphs();
  const int64_t limit = options.primary->max_tensor_bytes();

  add_if(options.compute_in_f32, {compute_in_f32});
  add_if(options.optimize && for_kernels,
         {resolve_counting, recognise_blocks, delay_dequantizing, multiply_quantized,
          spell_out_dequantizing, recognise_norms, recognise_gelu, recognise_rotary,
          recognise_attention, sink_permutes, extend_concats, fold_scales, merge_siblings,
          widen_norms, narrow_to_slices});
  // Without what suits only our kernels, or would hide a composite from the provider's compiler.
  add_if(options.optimize && !for_kernels,
         {recognise_blocks, delay_dequantizing, recognise_norms, recognise_gelu, sink_permutes,
          fold_scales, widen_norms});
  passes.emplace_back(block_sums);
  add_if(for_kernels && limit < kMaxTensorBytes,
         {given(split_weights, limit), given(split_activations, limit)});
  passes.emplace_back(given(lower, preference));
  add_if(options.optimize && for_kernels, {repeat_factors, sink_reshapes, given(fuse, preference),
                                           given(fuse_prologues, preference)});
  return passes;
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

Task<Schedule> compile(Graph& graph, const EngineOptions& options) {
  const Placer placer(*options.primary, *options.cpu, options.cpu_fallback);
  const Passes passes =
      passes_for(options, [&](const Node& node) { return placer.preference(node); });
  for (const auto& pass : passes) {
    pass(graph);
    co_await breathe();
  }
  Schedule schedule = make_schedule(graph, placer);
  if (!options.cpu_fallback) check_no_fallback(schedule);
  co_return schedule;
}

}  // namespace sanderling
