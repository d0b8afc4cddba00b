// Binds a region: finds each bundle a kernel whose guards hold, and each dispatch its buffers.
//
// Kernels never change once they are planned, and their compiled code is the device's, which keeps
// it by its text. All else here belongs to the runs: rooms, launches, and what a provider adds.
#pragma once

#include <utility>

#include "base/recent.h"
#include "gpu/kernel.h"
#include "gpu/rooms.h"
#include "runtime/provider.h"

namespace sanderling::gpu {

/// A `Place` points to a buffer on the device. A `Launch` is what one Dispatch needs there; its
/// member `buffers` has a Place for each binding, which is null if a run brings that buffer.
template <class Place, class Launch>
class Binder : public Executable {
 public:
  Task<> bind() override {
    if (is_bound()) co_return;
    // After a failure nothing that was bound can be trusted.
    bool changed = !std::exchange(bound_epoch_, std::nullopt);
    const uint64_t epoch = region_.graph->symbols.epoch();

    std::vector<std::span<const Dim>> scratch_bytes(bundles_.size());
    for (size_t bundle = 0; bundle < bundles_.size(); ++bundle) {
      Choice* choice = choose(bundle);
      if (std::exchange(active_[bundle], choice) != choice) changed = true;
      if (choice) scratch_bytes[bundle] = choice->scratch_bytes;
    }
    if (make_room(scratch_bytes) || changed) {
      ++statistics_.binds;
      co_await compile();
      co_await find_buffers();
    }
    update_uniforms();
    bound_epoch_ = epoch;
  }

  std::string kernel_name(int step) const override {
    const Choice* choice = active_[bundle_with(bundles_, region_.steps[step])];
    return bound_epoch_ && choice && !is_empty(region_.steps[step]) ? choice->kernel.name : "";
  }

 protected:
  /// A kernel, and what runs keep for it.
  struct Choice {
    Choice(const Region& region, Bundle bundle, const Target& target)
        : kernel(region, bundle, target),
          launches(kernel.dispatches.size()),
          scratch_bytes(kernel.scratch_bytes) {}

    const Kernel kernel;
    std::vector<Launch> launches;    // for each dispatch
    std::vector<Dim> scratch_bytes;  // the kernel's, unless `adapt` changes them
  };

  Binder(const Region& region, const Target& target, Statistics& statistics)
      : region_(region),
        statistics_(statistics),
        bundles_(bundles_of(region)),
        active_(bundles_.size()),
        target_(target),
        recent_(bundles_.size()),
        rooms_(region, bundles_, target.gpu.buffer_bytes) {}

  // ---- The provider's part, in the order of a bind

  /// Fits a choice whose guards hold to the present sizes. Returns false if they need another.
  virtual bool adapt(Choice& /*choice*/) { return true; }
  /// Replaces the workspace with one for these blocks.
  virtual void allocate(std::vector<Block> blocks) = 0;
  /// Makes each active launch ready to run, but for its buffers.
  virtual Task<> compile() = 0;
  virtual Place place_of_block(size_t block) = 0;
  virtual Task<Place> place_of_weight(const Resource& weight) = 0;
  virtual Place place_of_faults() = 0;
  /// Evaluates them. It is the only part that every change of a size calls for.
  virtual void update_uniforms() = 0;

  // ---- For the provider

  bool is_bound() const { return bound_epoch_ == region_.graph->symbols.epoch(); }

  /// Calls `visit(kernel, dispatch, launch)` for all that a run does, in order.
  template <class Visit>
  void for_each_launch(const Visit& visit) {
    for (Choice* choice : active_) {
      for (size_t i = 0; choice && i < choice->launches.size(); ++i) {
        visit(choice->kernel, choice->kernel.dispatches[i], choice->launches[i]);
      }
    }
  }

  /// The one that a profile charges for a kernel: the first that has work.
  int step_of(const Kernel& kernel) const {
    return static_cast<int>(&*std::ranges::find_if_not(kernel.bundle, is_empty) -
                            region_.steps.data());
  }

  const Region& region_;
  Statistics& statistics_;
  const std::vector<Bundle> bundles_;
  std::vector<Choice*> active_;  // for each bundle; null if it has nothing to compute

 private:
  static constexpr size_t kChoicesPerBundle = 8;

  Choice* choose(size_t bundle) {
    if (std::ranges::all_of(bundles_[bundle], is_empty)) return nullptr;
    std::list<Choice>& choices = recent_[bundle];
    if (!bring_forward(choices,
                       [&](Choice& old) { return old.kernel.guards.hold() && adapt(old); })) {
      choices.emplace_front(region_, bundles_[bundle], target_);
      if (choices.size() > kChoicesPerBundle) choices.pop_back();
      adapt(choices.front());
    }
    return &choices.front();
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

  Place place_of(int bundle, const Resource& resource) {
    if (resource.kind == Resource::Faults) return place_of_faults();
    if (resource.kind == Resource::Scratch) {
      return place_of_block(rooms_.block_of_scratch(bundle, resource.index));
    }
    if (region_.storages[resource.index].external) return nullptr;
    return place_of_block(rooms_.block_of_storage(resource.index));
  }

  Task<> find_buffers() {
    for (int bundle = 0; bundle < std::ssize(active_); ++bundle) {
      Choice* choice = active_[bundle];
      for (size_t i = 0; choice && i < choice->launches.size(); ++i) {
        std::vector<Place>& buffers = choice->launches[i].buffers;
        buffers.clear();
        for (const Binding& binding : choice->kernel.dispatches[i].bindings) {
          if (binding.resource.kind == Resource::Weight) {
            buffers.push_back(co_await place_of_weight(binding.resource));
          } else {
            buffers.push_back(place_of(bundle, binding.resource));
          }
        }
      }
    }
  }

  const Target& target_;
  std::vector<std::list<Choice>> recent_;  // for each bundle, the last used first
  Rooms rooms_;
  std::optional<uint64_t> bound_epoch_;
};

}  // namespace sanderling::gpu
