// Binds a region for one seat: finds each bundle a kernel whose guards hold, and each dispatch its
// code and its buffers.
//
// Kernels, weights and compiled code are shared, and never change. All else here is the seat's:
// rooms, launches, and what a provider adds.
#pragma once

#include <set>
#include <utility>

#include "base/breath.h"
#include "base/recent.h"
#include "gpu/code_cache.h"
#include "gpu/provider.h"
#include "gpu/rooms.h"

namespace sanderling::gpu {

/// Work to do while code compiles.
using Meanwhile = std::function<Task<>()>;

/// A `Place` points to a buffer on the device. A `Launch` is what one Dispatch needs there: its
/// code as `compiled`, and in `buffers` a Place for each binding, which is null if a run brings it.
template <class Place, class Launch>
class Binder : public Executable {
 public:
  Task<> bind() override {
    if (is_bound() && !is_provisional_) co_return;
    // After a failure nothing that was bound can be trusted.
    bool changed = !std::exchange(bound_epoch_, std::nullopt);
    const uint64_t epoch = region_.graph->symbols.epoch();

    Choices choices = co_await choose_all();
    is_provisional_ = false;
    if (may_stand_in_ && !are_prepared(choices)) co_await find_stand_ins(choices);
    std::vector<std::span<const Dim>> scratch_bytes(bundles_.size());
    for (size_t bundle = 0; bundle < bundles_.size(); ++bundle) {
      Choice* choice = choices[bundle];
      if (std::exchange(active_[bundle], choice) != choice) changed = true;
      if (choice) scratch_bytes[bundle] = choice->scratch_bytes;
    }
    changed = make_room(scratch_bytes) || changed;
    if (changed) {
      ++statistics_.binds;
      co_await prepare();
      find_buffers();
    }
    update_uniforms(changed);
    bound_epoch_ = epoch;
  }

  bool is_provisional() const override { return is_provisional_; }

  Task<> foresee(Horizon when) override {
    has_foreseen_ = true;
    const Choices choices = co_await choose_all();
    co_await start_compiling(choices);
    if (when == Horizon::Later) co_return;
    hurry(code_of(choices));
    keep_room_for(choices);
  }

  std::string kernel_name(int step) const override {
    const Choice* choice = active_[bundle_with(bundles_, region_.steps[step])];
    return bound_epoch_ && choice && !is_empty(region_.steps[step]) ? choice->kernel->name : "";
  }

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
  };
  /// For each bundle; null if it has nothing to compute.
  using Choices = std::vector<Choice*>;

  Binder(KernelProvider& provider, Catalogue& catalogue, CodeCache<Compiled>& cache)
      : provider_(provider), catalogue_(catalogue), cache_(cache) {}

  // ---- The provider's part, in the order of a bind

  /// Fits a choice whose guards hold to the present sizes. Returns false if they need another.
  virtual bool adapt(Choice& /*choice*/) { return true; }
  /// Replaces the workspace with one for these blocks.
  virtual void allocate(std::vector<Block> blocks) = 0;
  virtual Task<std::vector<Compiled>> compile(std::span<const Dispatch* const> dispatches,
                                              const Meanwhile& meanwhile) = 0;
  /// These three are for a device that compiles in the background.
  virtual bool is_ready(const Compiled& /*compiled*/) const { return true; }
  virtual void hurry(std::span<const Compiled> /*compiled*/) {}
  virtual Task<> wait_until_ready(std::span<const Compiled> /*compiled*/) { co_return; }
  virtual Place place_of(const Buffer& buffer) = 0;
  virtual Place place_of_block(size_t block) = 0;
  /// Evaluates them. It is the only part that every change of a size calls for.
  virtual void update_uniforms(bool launches_changed) = 0;

  // ---- For the provider

  bool is_bound() const { return bound_epoch_ == region_.graph->symbols.epoch(); }

  /// Calls `visit(kernel, dispatch, launch)` for all that a run does, in order.
  template <class Visit>
  void for_each_launch(const Visit& visit) {
    for_each_launch(active_, visit);
  }
  template <class Visit>
  static void for_each_launch(const Choices& choices, const Visit& visit) {
    for (Choice* choice : choices) {
      for (size_t i = 0; choice && i < choice->launches.size(); ++i) {
        visit(*choice->kernel, choice->kernel->dispatches[i], choice->launches[i]);
      }
    }
  }

  /// The one that a profile charges for a kernel: the first that has work.
  int step_of(const Kernel& kernel) const {
    return static_cast<int>(&*std::ranges::find_if_not(kernel.bundle, is_empty) -
                            region_.steps.data());
  }

  static constexpr size_t kKernelsPerBundle = 32;

  KernelProvider& provider_;
  Catalogue& catalogue_;
  const Region& region_ = catalogue_.region;
  const std::vector<Bundle>& bundles_ = catalogue_.bundles;
  Counters& statistics_ = *provider_.context.statistics;
  Choices active_ = Choices(bundles_.size());

 private:
  Task<Choices> choose_all() {
    const auto fits = [&](Choice& old) {
      return !old.only_stands_in && old.kernel->guards.hold() && adapt(old);
    };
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

  /// A kernel that any seat has planned, or else a new one.
  Choice choose_anew(size_t bundle) {
    const std::lock_guard turn(provider_.preparing);
    auto& kernels = catalogue_.kernels[bundle];
    for (const std::shared_ptr<const Kernel>& kernel : kernels) {
      if (!kernel->guards.hold()) continue;
      if (Choice choice(kernel); adapt(choice)) return choice;
    }
    kernels.push_front(std::make_shared<Kernel>(region_, bundles_[bundle], provider_.target()));
    if (kernels.size() > kKernelsPerBundle) kernels.pop_back();
    Choice choice(kernels.front());
    adapt(choice);
    return choice;
  }

  /// Returns whether that moved the buffers.
  bool make_room(std::span<const std::span<const Dim>> scratch_bytes) {
    if (!rooms_.fit(scratch_bytes)) return false;
    try {
      allocate(rooms_.blocks());
    } catch (...) {
      rooms_.clear();
      throw;
    }
    return true;
  }

  static bool are_prepared(const Choices& choices) {
    return std::ranges::all_of(choices,
                               [](const Choice* choice) { return !choice || choice->is_prepared; });
  }

  static std::vector<Compiled> code_of(const Choices& choices) {
    std::vector<Compiled> code;
    for_each_launch(choices, [&](const Kernel&, const Dispatch&, Launch& launch) {
      code.push_back(launch.compiled);
    });
    return code;
  }

  /// So that the workspace need not move when their turn comes.
  void keep_room_for(const Choices& choices) {
    for (size_t bundle = 0; bundle < choices.size(); ++bundle) {
      if (choices[bundle]) rooms_.expect(bundle, choices[bundle]->scratch_bytes);
    }
  }

  /// Replaces each choice that is still being compiled, if another that is not will do.
  Task<> find_stand_ins(Choices& choices) {
    co_await start_compiling(choices);
    keep_room_for(choices);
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
        is_provisional_ = true;
      }
    }
    // So many compile side by side, and drafts would only add to them.
    constexpr size_t kFewShaders = 8;
    const std::vector<Compiled> code = code_of(lacking);
    if (has_foreseen_ || std::set(code.begin(), code.end()).size() <= kFewShaders) co_return;
    for (size_t bundle = 0; bundle < choices.size(); ++bundle) {
      const Target& target = provider_.target();
      if (!lacking[bundle] || !target.kernel_for(lacking[bundle]->kernel->node.op)->has_draft)
        continue;
      co_await breathe();
      choices[bundle] = &recent_[bundle].emplace_back(
          std::make_shared<Kernel>(region_, bundles_[bundle], target, true));
      choices[bundle]->only_stands_in = is_provisional_ = true;
    }
  }

  /// Gets the active kernels their code and their weights.
  Task<> prepare() {
    if (are_prepared(active_)) co_return;
    const std::lock_guard turn(provider_.preparing);
    if (provider_.compiles_in_background()) {
      co_await start_compiling(active_);
      hurry(code_of(active_));
    }
    const Meanwhile meanwhile = [&] { return load_weights(); };
    std::exception_ptr failure;
    try {
      co_await find_code(active_, meanwhile);
    } catch (...) {
      failure = std::current_exception();
    }
    // Whatever weights have come, other seats will now find them.
    provider_.queue()->send();
    if (failure) std::rethrow_exception(failure);

    const std::vector<Compiled> code = code_of(active_);
    co_await wait_until_ready(code);
    for (Choice* choice : active_) {
      if (choice) choice->is_prepared = true;
    }
  }

  Task<> start_compiling(const Choices& choices) {
    const Meanwhile nothing = []() -> Task<> { co_return; };
    co_await find_code(choices, nothing);
  }

  /// From the cache, or else from the compiler.
  Task<> find_code(const Choices& choices, const Meanwhile& meanwhile) {
    std::vector<const Dispatch*> missing;
    for_each_launch(choices, [&](const Kernel& kernel, const Dispatch& dispatch, Launch& launch) {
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
    for_each_launch(choices, [&](const Kernel&, const Dispatch& dispatch, Launch& launch) {
      if (!dispatch.call && !launch.compiled) launch.compiled = cache_.find(dispatch.code);
    });
  }

  Task<> load_weights() {
    std::vector<std::pair<const Dispatch*, Launch*>> launches;
    for_each_launch([&](const Kernel&, const Dispatch& dispatch, Launch& launch) {
      launches.emplace_back(&dispatch, &launch);
    });
    for (const auto& [dispatch, launch] : launches) {
      launch->buffers.resize(dispatch->bindings.size());
      for (size_t i = 0; i < launch->buffers.size(); ++i) {
        const Resource& resource = dispatch->bindings[i].resource;
        if (resource.kind == Resource::Faults) {
          launch->buffers[i] = place_of(provider_.queue()->fault_buffer());
        } else if (resource.kind == Resource::Weight && !launch->buffers[i]) {
          const Buffer* loaded = co_await provider_.weights.load(resource, *provider_.queue());
          launch->buffers[i] = place_of(*loaded);
        }
      }
    }
  }

  /// Those in the workspace.
  void find_buffers() {
    for_each_launch([&](const Kernel& kernel, const Dispatch& dispatch, Launch& launch) {
      for (size_t i = 0; i < launch.buffers.size(); ++i) {
        const Resource& resource = dispatch.bindings[i].resource;
        if (resource.kind == Resource::Scratch) {
          const int bundle = bundle_with(bundles_, kernel.step);
          launch.buffers[i] = place_of_block(rooms_.block_of_scratch(bundle, resource.index));
        } else if (resource.kind == Resource::Storage &&
                   !region_.storages[resource.index].external) {
          launch.buffers[i] = place_of_block(rooms_.block_of_storage(resource.index));
        }
      }
    });
  }

  CodeCache<Compiled>& cache_;
  std::vector<std::list<Choice>> recent_{bundles_.size()};  // for each bundle, the last used first
  Rooms rooms_{region_, bundles_, static_cast<uint64_t>(provider_.target().gpu.buffer_bytes)};
  std::optional<uint64_t> bound_epoch_;
  /// Which kernel runs, and so how it rounds, then depends on the compiler's speed.
  const bool may_stand_in_ = provider_.compiles_in_background() && !provider_.context.deterministic;
  bool is_provisional_ = false, has_foreseen_ = false;
};

}  // namespace sanderling::gpu
