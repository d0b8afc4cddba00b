// Gives a region's dispatches their pipelines and bind groups, and replays them.
#include "providers/webgpu/executable.h"

#include <algorithm>

#include "gpu/binder.h"
#include "providers/webgpu/tuner.h"
#include "providers/webgpu/uniforms.h"
#include "providers/webgpu/workspace.h"

namespace sanderling::webgpu {
namespace {

constexpr size_t kBindGroupsPerDispatch = 8;

struct CachedGroup {
  std::vector<uint64_t> key;
  std::shared_ptr<const BindGroup> group;
};

/// What a Dispatch needs on the GPU.
struct Launch {
  std::shared_ptr<const Pipeline> compiled;
  std::vector<const GpuBuffer*> buffers;  // for each binding
  std::optional<int> uniforms;            // their place
  std::list<CachedGroup> groups;          // the last used first
};

class GpuExecutable : public Binder<const GpuBuffer*, Launch> {
 public:
  GpuExecutable(KernelProvider& provider, Catalogue& catalogue, GpuQueue& queue)
      : Binder(provider, catalogue, queue.device.pipelines()), queue_(queue) {}

  Task<> run(const RunContext& context) override {
    if (context.times) co_await queue_.finish({});
    std::vector<Command> commands;
    std::vector<int> steps;  // of each command
    for_each_launch([&](const Kernel& kernel, const Dispatch& dispatch, Launch& launch) {
      if (dispatch.groups.value() <= 0) return;
      if (kernel.fault) queue_.watch(kernel.fault);
      commands.insert(commands.end(), dispatch.repeats.value(),
                      command_for(dispatch, launch, context));
      if (context.times) steps.resize(commands.size(), step_of(kernel));
    });
    if (context.times) co_return co_await time(commands, steps, *context.times);
    keep_buffers(context);
    enter_races();
    if (const int budget_ms = provider_.target().gpu.submission_ms;
        queue_.is_too_long(commands, budget_ms)) {
      co_await queue_.enqueue_in_slices(std::move(commands), budget_ms, context.checkpoint);
    } else {
      queue_.enqueue(std::move(commands));
    }
  }

 private:
  void allocate(std::vector<Block> blocks) override { workspace_.allocate(std::move(blocks)); }

  Task<std::vector<Compiled>> compile(std::span<const Dispatch* const> dispatches,
                                      const Meanwhile& meanwhile) override {
    device_.pipelines().take_unused();
    std::vector<Shader> shaders;
    for (const Dispatch* dispatch : dispatches) shaders.push_back(shader_of(*dispatch));
    if (!shaders.empty()) co_return co_await queue_.channel().create_pipelines(shaders, meanwhile);
    co_await meanwhile();
    co_return {};
  }

  bool is_ready(const Compiled& pipeline) const override { return pipeline->is_ready(); }
  void hurry(std::span<const Compiled> pipelines) override { queue_.channel().hurry(pipelines); }
  Task<> wait_until_ready(std::span<const Compiled> pipelines) override {
    return queue_.channel().await_pipelines(pipelines);
  }

  const GpuBuffer* place_of(const Buffer& buffer) override {
    return device_.buffer_of(buffer).get();
  }
  const GpuBuffer* place_of_block(size_t block) override { return workspace_.buffer_of(block); }

  void update_uniforms(bool launches_changed) override {
    if (launches_changed) {
      if (uniforms_.is_crowded(kKernelsPerBundle * bundles_.size())) uniforms_.clear();
      for_each_launch([&](const Kernel&, const Dispatch& dispatch, Launch& launch) {
        if (!dispatch.uniforms.empty()) launch.uniforms = uniforms_.place_of(dispatch);
      });
    }
    uniforms_.write();
  }

  const std::shared_ptr<const BindGroup>& bind_group(const Dispatch& dispatch, Launch& launch,
                                                     const RunContext& context) {
    ranges_.clear();
    for (size_t i = 0; i < launch.buffers.size(); ++i) {
      const GpuBuffer* buffer = launch.buffers[i];
      const int storage = dispatch.bindings[i].resource.index;
      if (!buffer) buffer = place_of(*context.buffers[storage]);
      ranges_.push_back({buffer, 0, buffer->size});
    }
    if (launch.uniforms) ranges_.push_back(uniforms_.range(*launch.uniforms));
    // Only the uniforms, which come last, can start inside their buffer.
    key_.assign(1, ranges_.back().offset);
    for (const BufferRange& range : ranges_) key_.push_back(range.buffer->id);

    if (!bring_forward(launch.groups, [&](const CachedGroup& old) { return old.key == key_; })) {
      ++statistics_.bind_groups;
      launch.groups.push_front(
          {key_, queue_.channel().create_bind_group(launch.compiled, ranges_)});
      if (launch.groups.size() > kBindGroupsPerDispatch) launch.groups.pop_back();
    }
    return launch.groups.front().group;
  }

  Command command_for(const Dispatch& dispatch, Launch& launch, const RunContext& context) {
    if (dispatch.draws) uniforms_.write_first_word(*launch.uniforms, provider_.draws++);
    return command_of(bind_group(dispatch, launch, context), dispatch.groups.value());
  }

  /// A kernel that has run a few times is likely to run many more.
  void enter_races() {
    constexpr uint64_t kTellingRuns = 3;
    Entrants entrants;
    for (size_t bundle = 0; bundle < active_.size(); ++bundle) {
      Choice* choice = active_[bundle];
      if (choice && choice->kernel->problem && ++choice->runs == kTellingRuns) {
        entrants[choice->kernel->problem].push_back(bundle);
      }
    }
    if (entrants.empty() || provider_.context.has_memory_limit) return;
    race_when_idle(provider_, catalogue_, std::move(entrants));
  }

  void keep_buffers(const RunContext& context) {
    for (size_t i = 0; i < region_.storages.size(); ++i) {
      if (region_.storages[i].external) queue_.use(*context.buffers[i]);
    }
    queue_.keep(workspace_.owner());
    queue_.keep(uniforms_.buffer());
  }

  Task<> time(std::span<const Command> commands, std::span<const int> steps,
              std::vector<StepTime>& times) {
    const std::vector<Interval> intervals = co_await queue_.time(commands);
    for (size_t i = 0; i < steps.size(); ++i) {
      if (i == 0 || steps[i] != steps[i - 1]) {
        times.push_back({steps[i], kernel_name(steps[i]), intervals[i].start_us, 0});
      }
      times.back().duration_us += intervals[i].end_us - intervals[i].start_us;
    }
  }

  GpuQueue& queue_;
  GpuMemory& device_ = queue_.device;
  Workspace workspace_{queue_};
  Uniforms uniforms_{queue_};

  // Kept to spare each dispatch two allocations.
  std::vector<BufferRange> ranges_;
  std::vector<uint64_t> key_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(KernelProvider& provider, Catalogue& catalogue) {
  return std::make_unique<GpuExecutable>(provider, catalogue,
                                         static_cast<GpuQueue&>(*provider.queue()));
}

}  // namespace sanderling::webgpu
