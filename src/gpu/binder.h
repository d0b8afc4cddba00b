// Binds a region for one seat: gives the kernels that its Chooser finds their weights and buffers.
//
// Kernels, weights and compiled code are shared, and never change. All else here is the seat's:
// rooms, launches, and what a provider adds.
#pragma once

#include <utility>

#include "gpu/chooser.h"
#include "gpu/rooms.h"

namespace sanderling::gpu {

/// A `Place` points to a buffer on the device. A `Launch` is what one Dispatch needs there: its
/// code as `compiled`, and in `buffers` a Place for each binding, which is null if a run brings it.
template <class Place, class Launch>
class Binder : public Chooser<Launch> {
 public:
  Task<> bind() override {
    if (is_bound() && !is_provisional()) co_return;
    // After a failure nothing that was bound can be trusted.
    bool changed = !std::exchange(bound_epoch_, std::nullopt);
    const uint64_t epoch = region_.graph->symbols.epoch();

    Choices choices = co_await this->choose_all();
    is_provisional_ = false;
    if (may_stand_in_ && !this->are_prepared(choices)) {
      keep_room_for(choices);
      // A model with caches has few kernels that drafts could replace.
      is_provisional_ = co_await this->find_stand_ins(choices, !has_foreseen_);
    }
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

  bool is_provisional() const override { return is_provisional_ || !this->is_up_to_date(); }

  Task<> foresee(Horizon when) override {
    has_foreseen_ = true;
    const Choices choices = co_await this->choose_all();
    co_await this->start_compiling(choices);
    if (when == Horizon::Later) co_return;
    this->hurry(this->code_of(choices));
    keep_room_for(choices);
  }

  std::string kernel_name(int step) const override {
    const Choice* choice = active_[bundle_with(bundles_, region_.steps[step])];
    return bound_epoch_ && choice && !is_empty(region_.steps[step]) ? choice->kernel->name : "";
  }

 protected:
  using Base = Chooser<Launch>;
  using Base::bundles_, Base::provider_, Base::region_, Base::statistics_;
  using typename Base::Choice, typename Base::Choices, typename Base::Compiled;

  Binder(KernelProvider& provider, Catalogue& catalogue, CodeCache<Compiled>& cache)
      : Base(provider, catalogue, cache) {}

  // ---- The provider's part, in the order of a bind

  /// Replaces the workspace with one for these blocks.
  virtual void allocate(std::vector<Block> blocks) = 0;
  virtual Place place_of(const Buffer& buffer) = 0;
  virtual Place place_of_block(size_t block) = 0;
  /// Evaluates them. It is the only part that every change of a size calls for.
  virtual void update_uniforms(bool launches_changed) = 0;

  // ---- For the provider

  bool is_bound() const { return bound_epoch_ == region_.graph->symbols.epoch(); }

  /// Calls `visit(kernel, dispatch, launch)` for all that a run does, in order.
  template <class Visit>
  void for_each_launch(const Visit& visit) {
    this->for_each_of(active_, visit);
  }

  /// The one that a profile charges for a kernel: the first that has work.
  int step_of(const Kernel& kernel) const {
    return static_cast<int>(&*std::ranges::find_if_not(kernel.bundle, is_empty) -
                            region_.steps.data());
  }

  Choices active_ = Choices(bundles_.size());

 private:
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

  /// So that the workspace need not move when their turn comes.
  void keep_room_for(const Choices& choices) {
    for (size_t bundle = 0; bundle < choices.size(); ++bundle) {
      if (choices[bundle]) rooms_.expect(bundle, choices[bundle]->scratch_bytes);
    }
  }

  /// Gets the active kernels their code and their weights.
  Task<> prepare() {
    if (this->are_prepared(active_)) co_return;
    const std::lock_guard turn(provider_.preparing);
    if (provider_.compiles_in_background()) {
      co_await this->start_compiling(active_);
      this->hurry(this->code_of(active_));
    }
    const Meanwhile meanwhile = [&] { return load_weights(); };
    std::exception_ptr failure;
    try {
      co_await this->find_code(active_, meanwhile);
    } catch (...) {
      failure = std::current_exception();
    }
    // Whatever weights have come, other seats will now find them.
    provider_.queue()->send();
    if (failure) std::rethrow_exception(failure);

    const std::vector<Compiled> code = this->code_of(active_);
    co_await this->wait_until_ready(code);
    for (Choice* choice : active_) {
      if (choice) choice->is_prepared = true;
    }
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

  Rooms rooms_{region_, bundles_, static_cast<uint64_t>(provider_.target().gpu.buffer_bytes)};
  std::optional<uint64_t> bound_epoch_;
  /// Which kernel runs, and so how it rounds, then depends on the compiler's speed.
  const bool may_stand_in_ = provider_.compiles_in_background() && !provider_.context.deterministic;
  bool is_provisional_ = false, has_foreseen_ = false;
};

}  // namespace sanderling::gpu
