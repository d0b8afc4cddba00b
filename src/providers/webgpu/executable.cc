// Binds a region's steps to kernels and buffers, and replays them.
#include "providers/webgpu/executable.h"

#include <algorithm>
#include <chrono>

#include "base/recent.h"
#include "providers/webgpu/uniforms.h"
#include "providers/webgpu/workspace.h"

namespace sanderling::webgpu {
namespace {

constexpr size_t kVariantsPerBatch = 8;
constexpr size_t kBindGroupsPerDispatch = 8;

struct CachedGroup {
  std::vector<uint64_t> key;
  std::shared_ptr<const BindGroup> group;
};

/// What a Dispatch needs on the GPU.
struct Launch {
  std::shared_ptr<const Pipeline> pipeline;
  std::vector<const GpuBuffer*> buffers;  // for each resource; null if a run brings it
  std::optional<int> uniforms;            // their place
  std::list<CachedGroup> groups;          // the last used first
};

struct Variant {
  Kernel kernel;
  Guards guards;
  std::vector<Launch> launches;  // for each dispatch, once its pipeline is compiled
};

class GpuExecutable : public Executable {
 public:
  GpuExecutable(const Region& region, GpuMemory& memory, Weights& weights,
                const ProviderContext& context, uint32_t& draws)
      : region_(region),
        memory_(memory),
        weights_(weights),
        statistics_(*context.statistics),
        log_(context.log),
        optimize_(context.optimize),
        draws_(draws),
        batches_(batches_of(region)),
        workspace_(region, batches_, memory, statistics_),
        uniforms_(memory),
        variants_(batches_.size()) {}

  Task<> bind() override {
    const uint64_t epoch = region_.graph->symbols.epoch();
    if (bound_epoch_ == epoch) co_return;
    // After a failure nothing that was bound can be trusted.
    const std::vector<Variant*> previous = std::exchange(active_, {});
    const bool was_bound = std::exchange(bound_epoch_, std::nullopt).has_value();

    std::vector<const Kernel*> kernels;
    bool changed = !was_bound;
    for (size_t batch = 0; batch < batches_.size(); ++batch) {
      Variant* variant = choose(batch);
      changed = changed || variant != previous[batch] || (variant && variant->launches.empty());
      active_.push_back(variant);
      kernels.push_back(variant ? &variant->kernel : nullptr);
    }
    if (workspace_.fit(kernels) || changed) {
      ++statistics_.binds;
      co_await compile_pipelines();
      co_await find_buffers();
    }
    uniforms_.write();
    memory_.charge(&statistics_);
    bound_epoch_ = epoch;
  }

  Task<> run(const RunContext& context) override {
    if (context.times) co_await memory_.finish({});
    memory_.flush_if_long();
    std::vector<Command> commands;
    std::vector<int> steps;  // of each command
    for (Variant* variant : active_) {
      if (!variant) continue;
      add_commands(*variant, context, commands);
      if (context.times) steps.resize(commands.size(), first_working_step(variant->kernel.batch));
    }
    if (context.times) {
      co_await time(commands, steps, *context.times);
    } else {
      enqueue(std::move(commands), context);
    }
    memory_.charge(&statistics_);
  }

  std::string kernel_name(int step) const override {
    const size_t batch = batch_with(batches_, region_.steps[step]);
    const bool works = batch < active_.size() && active_[batch] && !is_empty(region_.steps[step]);
    return works ? active_[batch]->kernel.name : "";
  }

 private:
  /// The one that a profile charges for the batch.
  int first_working_step(Batch batch) const {
    return static_cast<int>(&*std::ranges::find_if_not(batch, is_empty) - region_.steps.data());
  }

  /// Null if the batch has nothing to compute.
  Variant* choose(size_t index) {
    const Batch batch = batches_[index];
    if (std::ranges::all_of(batch, is_empty)) return nullptr;
    std::list<Variant>& variants = variants_[index];
    if (!bring_forward(variants, [](const Variant& variant) { return variant.guards.hold(); })) {
      Kernel kernel(region_, batch, memory_.gpu().capabilities, optimize_);
      Guards guards =
          region_.graph->symbols.record([&] { kernel_for(kernel.node.op)->plan(kernel); });
      variants.push_front({std::move(kernel), std::move(guards)});
      if (variants.size() > kVariantsPerBatch) variants.pop_back();
    }
    return &variants.front();
  }

  Task<> load_weights(std::span<Variant* const> variants) {
    for (const Variant* variant : variants) {
      for (const Dispatch& dispatch : variant->kernel.dispatches) {
        for (const Resource& resource : dispatch.resources) {
          if (resource.kind == Resource::Weight) co_await weights_.load(resource);
        }
      }
    }
  }

  /// Their weights load while they compile.
  Task<> compile_pipelines() {
    std::vector<const PipelineSource*> sources;
    std::vector<Variant*> owners;
    for (Variant* variant : active_) {
      if (!variant || !variant->launches.empty()) continue;
      for (const Dispatch& dispatch : variant->kernel.dispatches) {
        sources.push_back(&dispatch.source);
        owners.push_back(variant);
      }
    }
    const auto announce = [&](size_t i) {
      log_.write(LogLevel::Verbose, text("compiling a pipeline for {}:\n{}", owners[i]->kernel.name,
                                         sources[i]->code));
    };
    const GpuMemory::OnCompile on_compile =
        log_.wants(LogLevel::Verbose) ? announce : GpuMemory::OnCompile();
    const Meanwhile meanwhile = [&] { return load_weights(owners); };
    const auto pipelines = co_await memory_.pipelines(sources, meanwhile, on_compile);
    for (size_t i = 0; i < owners.size(); ++i) owners[i]->launches.push_back({pipelines[i]});
  }

  Task<const GpuBuffer*> find_buffer(int batch, const Resource& resource) {
    if (resource.kind == Resource::Weight) co_return (co_await weights_.load(resource)).get();
    if (resource.kind == Resource::Scratch) co_return workspace_.scratch(batch, resource.index);
    if (resource.kind == Resource::Faults) co_return memory_.fault_buffer().get();
    if (region_.storages[resource.index].external) co_return nullptr;
    co_return workspace_.storage(resource.index);
  }

  /// Also gives each launch its place among the uniforms.
  Task<> find_buffers() {
    if (uniforms_.is_crowded(active_.size())) uniforms_.clear();
    for (int batch = 0; batch < std::ssize(active_); ++batch) {
      for (size_t i = 0; active_[batch] && i < active_[batch]->launches.size(); ++i) {
        const Dispatch& dispatch = active_[batch]->kernel.dispatches[i];
        Launch& launch = active_[batch]->launches[i];
        launch.buffers.clear();
        for (const Resource& resource : dispatch.resources) {
          launch.buffers.push_back(co_await find_buffer(batch, resource));
        }
        if (!dispatch.uniforms.empty()) launch.uniforms = uniforms_.place_of(dispatch);
      }
    }
  }

  const std::shared_ptr<const BindGroup>& bind_group(const Dispatch& dispatch, Launch& launch,
                                                     const RunContext& context) {
    ranges_.clear();
    for (size_t i = 0; i < launch.buffers.size(); ++i) {
      const GpuBuffer* buffer = launch.buffers[i];
      if (!buffer) buffer = memory_.buffer_of(*context.buffers[dispatch.resources[i].index]).get();
      ranges_.push_back({buffer, 0, buffer->size});
    }
    if (launch.uniforms) ranges_.push_back(uniforms_.range(*launch.uniforms));
    key_.assign(1, ranges_.back().offset);
    for (const BufferRange& range : ranges_) key_.push_back(range.buffer->id);

    if (!bring_forward(launch.groups, [&](const CachedGroup& old) { return old.key == key_; })) {
      launch.groups.push_front({key_, memory_.gpu().create_bind_group(launch.pipeline, ranges_)});
      if (launch.groups.size() > kBindGroupsPerDispatch) launch.groups.pop_back();
    }
    return launch.groups.front().group;
  }

  void add_commands(Variant& variant, const RunContext& context, std::vector<Command>& commands) {
    if (variant.kernel.fault) memory_.watch(variant.kernel.fault);
    for (size_t i = 0; i < variant.launches.size(); ++i) {
      const Dispatch& dispatch = variant.kernel.dispatches[i];
      const int64_t groups = dispatch.groups.value();
      if (groups <= 0) continue;
      if (dispatch.draws) uniforms_.write_first_word(*variant.launches[i].uniforms, draws_++);
      const int64_t rows = (groups + kMostGroups - 1) / kMostGroups;
      commands.push_back({bind_group(dispatch, variant.launches[i], context),
                          static_cast<uint32_t>((groups + rows - 1) / rows),
                          static_cast<uint32_t>(rows)});
    }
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

  const Region& region_;
  GpuMemory& memory_;
  Weights& weights_;
  Statistics& statistics_;
  const Log& log_;
  bool optimize_;
  uint32_t& draws_;
  const std::vector<Batch> batches_;
  Workspace workspace_;
  Uniforms uniforms_;

  std::vector<std::list<Variant>> variants_;  // for each batch, the last used first
  std::vector<Variant*> active_;              // for each batch
  std::optional<uint64_t> bound_epoch_;

  // Kept to spare each dispatch two allocations.
  std::vector<BufferRange> ranges_;
  std::vector<uint64_t> key_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Region& region, GpuMemory& memory,
                                            Weights& weights, const ProviderContext& context,
                                            uint32_t& draws) {
  return std::make_unique<GpuExecutable>(region, memory, weights, context, draws);
}

}  // namespace sanderling::webgpu
