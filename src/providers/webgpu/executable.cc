// Gives a region's dispatches their pipelines and bind groups, and replays them.
#include "providers/webgpu/executable.h"

#include <algorithm>
#include <chrono>

#include "gpu/binder.h"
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
  std::shared_ptr<const Pipeline> pipeline;
  std::vector<const GpuBuffer*> buffers;  // for each binding
  std::optional<int> uniforms;            // their place
  std::list<CachedGroup> groups;          // the last used first
};

Shader shader_of(const Dispatch& dispatch) {
  Shader shader{dispatch.code};
  for (const Binding& binding : dispatch.bindings) {
    shader.bindings.push_back(binding.use == Use::Read ? Access::Read : Access::Write);
  }
  if (!dispatch.uniforms.empty()) shader.bindings.push_back(Access::Uniform);
  return shader;
}

class GpuExecutable : public Binder<const GpuBuffer*, Launch> {
 public:
  GpuExecutable(const Region& region, Shared& shared)
      : Binder(region, shared.target, *shared.context.statistics),
        shared_(shared),
        memory_(*shared.memory),
        workspace_(memory_, statistics_),
        uniforms_(memory_) {}

  Task<> run(const RunContext& context) override {
    if (context.times) co_await memory_.finish({});
    memory_.flush_if_long();
    std::vector<Command> commands;
    std::vector<int> steps;  // of each command
    for_each_launch([&](const Kernel& kernel, const Dispatch& dispatch, Launch& launch) {
      if (dispatch.groups.value() <= 0) return;
      if (kernel.fault) memory_.watch(kernel.fault);
      commands.push_back(command_for(dispatch, launch, context));
      if (context.times) steps.push_back(step_of(kernel));
    });
    if (context.times) {
      co_await time(commands, steps, *context.times);
    } else {
      enqueue(std::move(commands), context);
    }
    memory_.charge(&statistics_);
  }

 private:
  /// A launch that has no pipeline yet.
  struct Pending {
    const Kernel& kernel;
    const Dispatch& dispatch;
    Launch& launch;
    Shader shader;
  };

  void allocate(std::vector<Block> blocks) override { workspace_.allocate(std::move(blocks)); }

  Task<> compile() override {
    if (uniforms_.is_crowded(bundles_.size())) uniforms_.clear();
    std::vector<Pending> pending;
    for_each_launch([&](const Kernel& kernel, const Dispatch& dispatch, Launch& launch) {
      if (!dispatch.uniforms.empty()) launch.uniforms = uniforms_.place_of(dispatch);
      if (!launch.pipeline) pending.push_back({kernel, dispatch, launch, shader_of(dispatch)});
    });
    std::vector<const Shader*> shaders;
    for (const Pending& each : pending) shaders.push_back(&each.shader);

    const Log& log = shared_.context.log;
    const auto announce = [&](size_t i) {
      log.write(LogLevel::Verbose,
                text("compiling a pipeline for {}:\n{}", pending[i].kernel.name, shaders[i]->code));
    };
    const GpuMemory::OnCompile on_compile =
        log.wants(LogLevel::Verbose) ? announce : GpuMemory::OnCompile();
    const Meanwhile meanwhile = [&] { return load_weights(pending); };
    const auto pipelines = co_await memory_.pipelines(shaders, meanwhile, on_compile);
    for (size_t i = 0; i < pending.size(); ++i) pending[i].launch.pipeline = pipelines[i];
  }

  Task<> load_weights(std::span<const Pending> pending) {
    for (const Pending& each : pending) {
      for (const Binding& binding : each.dispatch.bindings) {
        if (binding.resource.kind == Resource::Weight) co_await place_of_weight(binding.resource);
      }
    }
  }

  const GpuBuffer* place_of_block(size_t block) override { return workspace_.buffer_of(block); }
  Task<const GpuBuffer*> place_of_weight(const Resource& weight) override {
    co_return (co_await shared_.weights.load(weight)).get();
  }
  const GpuBuffer* place_of_faults() override { return memory_.fault_buffer().get(); }

  void update_uniforms() override {
    uniforms_.write();
    memory_.charge(&statistics_);
  }

  const std::shared_ptr<const BindGroup>& bind_group(const Dispatch& dispatch, Launch& launch,
                                                     const RunContext& context) {
    ranges_.clear();
    for (size_t i = 0; i < launch.buffers.size(); ++i) {
      const GpuBuffer* buffer = launch.buffers[i];
      const int storage = dispatch.bindings[i].resource.index;
      if (!buffer) buffer = memory_.buffer_of(*context.buffers[storage]).get();
      ranges_.push_back({buffer, 0, buffer->size});
    }
    if (launch.uniforms) ranges_.push_back(uniforms_.range(*launch.uniforms));
    // Only the uniforms, which come last, can start inside their buffer.
    key_.assign(1, ranges_.back().offset);
    for (const BufferRange& range : ranges_) key_.push_back(range.buffer->id);

    if (!bring_forward(launch.groups, [&](const CachedGroup& old) { return old.key == key_; })) {
      launch.groups.push_front({key_, memory_.gpu().create_bind_group(launch.pipeline, ranges_)});
      if (launch.groups.size() > kBindGroupsPerDispatch) launch.groups.pop_back();
    }
    return launch.groups.front().group;
  }

  Command command_for(const Dispatch& dispatch, Launch& launch, const RunContext& context) {
    if (dispatch.draws) uniforms_.write_first_word(*launch.uniforms, shared_.draws++);
    const int64_t rows = parts(dispatch.groups.value(), kMostGroups);
    return {bind_group(dispatch, launch, context),
            static_cast<uint32_t>(parts(dispatch.groups.value(), rows)),
            static_cast<uint32_t>(rows)};
  }

  void enqueue(std::vector<Command> commands, const RunContext& context) {
    for (size_t i = 0; i < region_.storages.size(); ++i) {
      if (region_.storages[i].external) memory_.keep(memory_.buffer_of(*context.buffers[i]));
    }
    memory_.keep(workspace_.owner());
    memory_.keep(uniforms_.buffer());
    for (Command& command : commands) memory_.enqueue(std::move(command));
  }

  /// Without timestamps the host's clock has to do, and each time includes a trip to the GPU.
  Task<std::vector<Interval>> time_on_host(std::span<const Command> commands) {
    const auto now = [start = std::chrono::steady_clock::now()] {
      return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start);
    };
    std::vector<Interval> intervals;
    for (const Command& command : commands) {
      const double start = now().count();
      co_await memory_.gpu().finish({&command, 1}, {});
      intervals.push_back({start, now().count()});
    }
    co_return intervals;
  }

  Task<> time(std::span<const Command> commands, std::span<const int> steps,
              std::vector<StepTime>& times) {
    Gpu& gpu = memory_.gpu();
    auto timing = gpu.capabilities.timestamps ? gpu.time(commands) : time_on_host(commands);
    const std::vector<Interval> intervals = co_await timing;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (i == 0 || steps[i] != steps[i - 1]) {
        times.push_back({steps[i], kernel_name(steps[i]), intervals[i].start_us, 0});
      }
      times.back().duration_us += intervals[i].end_us - intervals[i].start_us;
    }
  }

  Shared& shared_;
  GpuMemory& memory_;
  Workspace workspace_;
  Uniforms uniforms_;

  // Kept to spare each dispatch two allocations.
  std::vector<BufferRange> ranges_;
  std::vector<uint64_t> key_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Region& region, Shared& shared) {
  return std::make_unique<GpuExecutable>(region, shared);
}

}  // namespace sanderling::webgpu
