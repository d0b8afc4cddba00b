// Finds each bundle of a region a kernel whose guards hold, and each of its dispatches its code.
#pragma once

#include <set>

#include "base/breath.h"
#include "base/recent.h"
#include "gpu/code_cache.h"
#include "gpu/provider.h"

namespace sanderling::gpu {

/// Work to do while code compiles.
using Meanwhile = std::function<Task<>()>;

/// The first half of a Binder (binder.h), which says what a `Launch` is.
template <class Launch>
class Chooser : public Executable {
 protected:
  using Compiled = decltype(Launch::compiled);

  /// A kernel, and what the seat keeps for it.
  struct Choice {
    explicit Choice(std::shared_ptr<const Kernel> chosen) : kernel(std::move(chosen)) {}

    std::shared_ptr<const Kernel> kernel;
    std::vector<Launch> launches = std::vector<Launch>(kernel->dispatches.size());
    std::vector<Dim> scratch_bytes = kernel->scratch_bytes;  // unless `adapt` changes them
    bool is_prepared = false;                                // its code and weights are there
    bool only_stands_in = false;
    uint64_t runs = 0;
  };
  /// For each bundle; null if it has nothing to compute.
  using Choices = std::vector<Choice*>;

  Chooser(KernelProvider& provider, Catalogue& catalogue, CodeCache<Compiled>& cache)
      : provider_(provider), catalogue_(catalogue), cache_(cache) {}

  // ---- The provider's part

  /// Fits a choice whose guards hold to the present sizes. Returns false if they need another.
  virtual bool adapt(Choice& /*choice*/) { return true; }
  virtual Task<std::vector<Compiled>> compile(std::span<const Dispatch* const> dispatches,
                                              const Meanwhile& meanwhile) = 0;
  /// These three are for a device that compiles in the background.
  virtual bool is_ready(const Compiled& /*compiled*/) const { return true; }
  virtual void hurry(std::span<const Compiled> /*compiled*/) {}
  virtual Task<> wait_until_ready(std::span<const Compiled> /*compiled*/) { co_return; }

  // ---- For the Binder

  Task<Choices> choose_all() {
    const auto fits = [&](Choice& old) {
      return !old.only_stands_in && serves(*old.kernel) && adapt(old);
    };
    if (tunings_) tuned_epoch_ = tunings_->epoch();
    Choices chosen(bundles_.size());
    for (size_t bundle = 0; bundle < bundles_.size(); ++bundle) {
      if (std::ranges::all_of(bundles_[bundle], is_empty)) continue;
      std::list<Choice>& choices = recent_[bundle];
      if (!bring_forward(choices, fits)) {
        co_await breathe();
        choices.push_front(choose_anew(bundle));
        while (choices.size() > kKernelsPerBundle) choices.pop_back();
      }
      chosen[bundle] = &choices.front();
    }
    co_return chosen;
  }

  /// Whether no race has ended since the last choose_all.
  bool is_up_to_date() const { return !tunings_ || tuned_epoch_ == tunings_->epoch(); }

  /// Replaces each choice that is still being compiled, if another that is not will do. Returns
  /// whether it did.
  Task<bool> find_stand_ins(Choices& choices, bool may_draft) {
    co_await start_compiling(choices);
    const Choices best = choices;
    const auto is_compiled = [&](const Choice& choice) {
      const auto has_code = [&](const Launch& launch) {
        return launch.compiled && is_ready(launch.compiled);
      };
      return choice.is_prepared || std::ranges::all_of(choice.launches, has_code);
    };
    Choices lacking(choices.size());
    for (size_t bundle = 0; bundle < choices.size(); ++bundle) {
      if (!choices[bundle] || is_compiled(*choices[bundle])) continue;
      const auto other = std::ranges::find_if(recent_[bundle], [&](Choice& old) {
        return old.kernel->guards.suffice() && is_compiled(old) && adapt(old);
      });
      if (other == recent_[bundle].end()) {
        lacking[bundle] = choices[bundle];
      } else {
        choices[bundle] = &*other;
      }
    }
    // So few compile side by side, and drafts would only add to them.
    constexpr size_t kFewShaders = 8;
    const std::vector<Compiled> code = code_of(lacking);
    may_draft = may_draft && std::set(code.begin(), code.end()).size() > kFewShaders;
    for (size_t bundle = 0; may_draft && bundle < choices.size(); ++bundle) {
      if (!lacking[bundle]) continue;
      co_await breathe();
      if (Choice* draft = plan_draft(bundle)) choices[bundle] = draft;
    }
    co_return choices != best;
  }

  Task<> start_compiling(const Choices& choices) {
    const Meanwhile nothing = []() -> Task<> { co_return; };
    co_await find_code(choices, nothing);
  }

  /// From the cache, or else from the compiler.
  Task<> find_code(const Choices& choices, const Meanwhile& meanwhile) {
    std::vector<const Dispatch*> missing;
    for_each_of(choices, [&](const Kernel& kernel, const Dispatch& dispatch, Launch& launch) {
      if (dispatch.call || launch.compiled) return;
      launch.compiled = cache_.find(dispatch.code);
      if (launch.compiled || std::ranges::count(missing, dispatch.code, &Dispatch::code)) return;
      missing.push_back(&dispatch);
      if (const Log& log = provider_.context.log; log.wants(LogLevel::Verbose)) {
        log.write(LogLevel::Verbose, text("compiling {}:\n{}", kernel.name, dispatch.code));
      }
    });
    statistics_.pipelines += missing.size();
    std::vector<Compiled> compiled = co_await compile(missing, meanwhile);
    for (size_t i = 0; i < missing.size(); ++i) {
      compiled[i] = cache_.add(missing[i]->code, compiled[i]);
    }
    for_each_of(choices, [&](const Kernel&, const Dispatch& dispatch, Launch& launch) {
      if (!dispatch.call && !launch.compiled) launch.compiled = cache_.find(dispatch.code);
    });
  }

  static bool are_prepared(const Choices& choices) {
    return std::ranges::all_of(choices,
                               [](const Choice* choice) { return !choice || choice->is_prepared; });
  }

  static std::vector<Compiled> code_of(const Choices& choices) {
    std::vector<Compiled> code;
    for_each_of(choices, [&](const Kernel&, const Dispatch&, Launch& launch) {
      code.push_back(launch.compiled);
    });
    return code;
  }

  /// Calls `visit(kernel, dispatch, launch)` for each, in order.
  template <class Visit>
  static void for_each_of(const Choices& choices, const Visit& visit) {
    for (Choice* choice : choices) {
      for (size_t i = 0; choice && i < choice->launches.size(); ++i) {
        visit(*choice->kernel, choice->kernel->dispatches[i], choice->launches[i]);
      }
    }
  }

  static constexpr size_t kKernelsPerBundle = 32;

  KernelProvider& provider_;
  Catalogue& catalogue_;
  const Region& region_ = catalogue_.region;
  const std::vector<Bundle>& bundles_ = catalogue_.bundles;
  Counters& statistics_ = *provider_.context.statistics;

 private:
  Leaning winner_of(size_t problem) const {
    return problem ? tunings_->find(problem).value_or(Leaning()) : Leaning();
  }

  bool serves(const Kernel& kernel) const {
    return kernel.guards.hold() && kernel.leaning == winner_of(kernel.problem);
  }

  /// The estimate's choice, unless a rival has beaten it.
  std::shared_ptr<const Kernel> plan(size_t bundle) const {
    const Target& target = provider_.target();
    auto kernel = std::make_shared<Kernel>(region_, bundles_[bundle], target);
    const size_t problem = tunings_ ? problem_of(*kernel) : 0;
    if (const Leaning winner = winner_of(problem); winner != Leaning()) {
      kernel = std::make_shared<Kernel>(region_, bundles_[bundle], target, false, winner);
    }
    kernel->problem = problem;
    return kernel;
  }

  /// A kernel that any seat has planned, or else a new one.
  Choice choose_anew(size_t bundle) {
    const std::lock_guard turn(provider_.preparing);
    auto& kernels = catalogue_.kernels[bundle];
    for (const std::shared_ptr<const Kernel>& kernel : kernels) {
      if (!serves(*kernel)) continue;
      if (Choice choice(kernel); adapt(choice)) return choice;
    }
    kernels.push_front(plan(bundle));
    if (kernels.size() > kKernelsPerBundle) kernels.pop_back();
    Choice choice(kernels.front());
    adapt(choice);
    return choice;
  }

  /// Null if its op has none.
  Choice* plan_draft(size_t bundle) {
    const Target& target = provider_.target();
    if (!target.kernel_for(bundles_[bundle][0].node->op)->has_draft) return nullptr;
    Choice& draft = recent_[bundle].emplace_back(
        std::make_shared<Kernel>(region_, bundles_[bundle], target, true));
    draft.only_stands_in = true;
    return &draft;
  }

  CodeCache<Compiled>& cache_;
  const Tunings* tunings_ = provider_.tunings();
  uint32_t tuned_epoch_ = 0;
  std::vector<std::list<Choice>> recent_{bundles_.size()};  // for each bundle, the last used first
};

}  // namespace sanderling::gpu
