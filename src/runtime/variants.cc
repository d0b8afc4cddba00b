#include "runtime/variants.h"

#include "base/seat.h"
#include "base/threads.h"

namespace sanderling {
namespace {

/// For each stage. A plan's size goes with the nodes of its graph, at about a kilobyte each.
constexpr size_t kMostVariants = 128, kMostNodes = 128 << 10;

bool are_too_many(const Variants::Plans& plans) {
  size_t nodes = 0;
  for (const std::shared_ptr<const Plan>& plan : plans) nodes += plan->stage.graph->node_count();
  return plans.size() > kVariantsAlwaysKept && (plans.size() > kMostVariants || nodes > kMostNodes);
}

}  // namespace

Variants::Variants(const FrontEnd& model, ProviderContext context, EngineOptions options)
    : model_(model), context_(std::move(context)), options_(options) {}

Variants::Plans Variants::published(int entry) {
  const std::lock_guard lock(mutex_);
  return entries_[entry];
}

Task<std::unique_lock<std::mutex>> Variants::turn_to_compile(const Checkpoint* checkpoint) {
  std::unique_lock turn(compiling_, std::defer_lock);
  if constexpr (kMostSeats > 1) {
    while (!turn.try_lock()) {
      if (checkpoint) co_await (*checkpoint)();
      nap(std::chrono::microseconds(200));
    }
  }
  co_return turn;
}

/// Lowerings and passes cannot wait. When they need something that takes waiting they throw, and
/// start again once it has come.
Task<std::shared_ptr<const Plan>> Variants::compile(int entry, std::vector<Register>& registers) {
  const bool fixes_lengths = options_.primary->takes_graphs();
  if (fixes_lengths) {
    for (Register& contents : registers) contents.dynamic_axes = 0;
  }
  while (true) {
    const Constant* needed_constant = nullptr;
    int needed_register = 0;
    try {
      Tracer tracer(*context_.constants, registers, model_.info().inputs, fixes_lengths);
      Stage stage = co_await model_.trace(tracer, entry);
      const std::shared_ptr<const Plan> plan = co_await make_plan(std::move(stage), options_);
      ++context_.statistics->compiles;
      publish(entry, plan);
      co_return plan;
    } catch (const NeedsConstant& need) {
      needed_constant = need.constant;
    } catch (const NeedsRegister& need) {
      needed_register = need.index;
    }
    if (needed_constant) {
      co_await context_.constants->make_resident(needed_constant);
      continue;
    }
    auto& tensor = std::get<Tensor>(registers[needed_register].value);
    if (!TensorAccess::buffer(tensor)->memory) co_return nullptr;
    tensor = co_await to_host(tensor, options_.primary->queue());
  }
}

/// The ones to go are drawn by lot. If the oldest went, a rotation of one more than are kept would
/// compile in every run.
void Variants::publish(int entry, std::shared_ptr<const Plan> plan) {
  Plans dropped;  // after the lock is released
  const std::lock_guard lock(mutex_);
  Plans& plans = entries_[entry];
  plans.insert(plans.begin(), std::move(plan));
  while (are_too_many(plans)) {
    const auto loser = plans.begin() + 1 + static_cast<ptrdiff_t>(lots_() % (plans.size() - 1));
    dropped.push_back(*loser);
    plans.erase(loser);
  }
}

void Variants::withdraw(int entry, const std::shared_ptr<const Plan>& plan) {
  const std::lock_guard lock(mutex_);
  std::erase(entries_[entry], plan);
}

}  // namespace sanderling
