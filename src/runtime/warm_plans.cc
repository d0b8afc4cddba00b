#include "runtime/warm_plans.h"

#include <algorithm>

namespace sanderling {
namespace {

/// A graph provider holds the weights once for each bound plan, so fewer large ones are kept.
constexpr uint64_t kMostGraphWeightBytes = 512 << 20;

Task<> bring_within_reach(const Stage& stage, RunState& state) {
  while (const std::optional<int> index = out_of_reach(stage, state.registers)) {
    auto& tensor = std::get<Tensor>(state.registers[*index].value);
    tensor = co_await to_host(tensor, state.queue);
  }
}

void log_recompile(const Log& log, const Stage& latest) {
  if (!log.wants(LogLevel::Info)) return;
  const std::string guard = latest.graph->symbols.guards().first_failure();
  log.write(LogLevel::Info, text("compiling again, as {} no longer holds",
                                 guard.empty() ? "an assumption about an input" : guard));
}

}  // namespace

Task<std::shared_ptr<BoundPlan>> WarmPlans::find(int entry, RunState& state) {
  auto& [plans, fitter] = entries_[entry];
  for (auto bound = plans.begin(); bound != plans.end(); ++bound) {
    const Stage& stage = (*bound)->plan->stage;
    if (!has_forms(stage, state.registers)) continue;
    if (out_of_reach(stage, state.registers)) co_await bring_within_reach(stage, state);
    if (!fitter.fits(stage, state.registers)) continue;
    plans.splice(plans.begin(), plans, bound);
    co_return plans.front();
  }
  while (true) {
    const std::shared_ptr<const Plan> plan = co_await find_or_compile(entry, state);
    if (!plan) co_return nullptr;
    const auto bound = std::make_shared<BoundPlan>(plan, *context_.statistics, pool_);
    const bool accepted = co_await bound->build();
    if (accepted) {
      plans.push_front(bound);
      cool(entry);
      co_return bound;
    }
    variants_.withdraw(entry, plan);
  }
}

Task<std::shared_ptr<const Plan>> WarmPlans::find_published(int entry, RunState& state,
                                                            Variants::Plans& tried) {
  const Variants::Plans published = variants_.published(entry);
  for (const std::shared_ptr<const Plan>& plan : published) {
    if (std::ranges::count(tried, plan) > 0) continue;
    tried.push_back(plan);
    if (!has_forms(plan->stage, state.registers)) continue;
    co_await bring_within_reach(plan->stage, state);
    if (entries_[entry].fitter.fits(plan->stage, state.registers)) co_return plan;
  }
  co_return nullptr;
}

Task<std::shared_ptr<const Plan>> WarmPlans::find_or_compile(int entry, RunState& state) {
  Variants::Plans tried;
  for (const auto& bound : entries_[entry].plans) tried.push_back(bound->plan);
  std::shared_ptr<const Plan> plan = co_await find_published(entry, state, tried);
  if (plan) co_return plan;

  const std::unique_lock turn = co_await variants_.turn_to_compile(state.checkpoint);
  plan = co_await find_published(entry, state, tried);
  if (plan) co_return plan;
  if (!tried.empty()) log_recompile(context_.log, tried.front()->stage);
  entries_[entry].fitter.loosen(state.registers);
  co_return co_await variants_.compile(entry, state.registers);
}

/// A plan that is let go costs a bind when it is next needed, and no compile while it is published.
void WarmPlans::cool(int entry) {
  auto& plans = entries_[entry].plans;
  const Counters& statistics = *context_.statistics;
  while (options_.primary->takes_graphs() && plans.size() > 1 &&
         statistics.weight_bytes > kMostGraphWeightBytes) {
    plans.pop_back();
  }
  if (plans.size() <= kVariantsAlwaysKept) return;
  const Variants::Plans published = variants_.published(entry);
  size_t place = 0;
  plans.remove_if([&](const std::shared_ptr<BoundPlan>& bound) {
    return ++place > kVariantsAlwaysKept && std::ranges::count(published, bound->plan) == 0;
  });
  while (plans.size() > kVariantsAlwaysKept && statistics.plan_bytes > options_.warm_bytes) {
    plans.pop_back();
  }
}

}  // namespace sanderling
