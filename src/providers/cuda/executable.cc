// Gives a region's dispatches their functions and routines, and writes the script of each run.
#include "providers/cuda/executable.h"

#include "gpu/binder.h"
#include "providers/cuda/arena.h"
#include "providers/cuda/compiler.h"
#include "providers/cuda/replay.h"
#include "providers/cuda/target.h"

namespace sanderling::cuda {
namespace {

/// What a Dispatch needs on the GPU.
struct Launch {
  Owned compiled;
  std::shared_ptr<const Routine> routine;
  std::vector<Address> buffers;  // for each binding
  size_t first_uniform = 0;
};

/// Nothing here waits for another task, so each call ends on the thread whose context it set.
class GpuExecutable : public Binder<Address, Launch> {
 public:
  GpuExecutable(KernelProvider& provider, Catalogue& catalogue, GpuQueue& queue,
                uint64_t& earlier_binds)
      : Binder(provider, catalogue, queue.gpu.functions),
        queue_(queue),
        earlier_binds_(earlier_binds) {}

  Task<> bind() override {
    if (is_bound()) co_return;
    const Current current(gpu_.context());
    earlier_binds_ = binds_++;
    co_await Binder::bind();
  }

  Task<> run(const RunContext& context) override {
    const Current current(gpu_.context());
    std::vector<std::shared_ptr<Buffer>> copies;
    std::vector<Address> externals(region_.storages.size());
    for (size_t i = 0; i < externals.size(); ++i) {
      if (region_.storages[i].external) externals[i] = aligned(*context.buffers[i], copies);
    }
    script_.lines.clear();
    script_.addresses.clear();
    std::vector<size_t> ends;  // of each bundle's lines
    for (const Choice* choice : active_) {
      if (choice) add_lines(*choice, externals);
      if (context.times) ends.push_back(script_.lines.size());
    }
    if (uniforms_ != uploaded_) {
      queue_.upload(std::as_bytes(std::span(uniforms_)), *table_);
      uploaded_ = uniforms_;
    }
    statistics_.dispatches += script_.lines.size();
    statistics_.submits +=
        context.times ? time(ends, *context.times) : replay_.run(script_, queue_);
    co_return;
  }

 private:
  /// A library has a routine for each size, and may have none.
  bool adapt(Choice& choice) override {
    for (size_t i = 0; i < choice.launches.size(); ++i) {
      const Dispatch& dispatch = choice.kernel->dispatches[i];
      if (!dispatch.call) continue;
      const auto& routine = choice.launches[i].routine =
          target_.routine_for(static_cast<const RoutineCall&>(*dispatch.call).problem());
      if (!routine) return false;
      choice.scratch_bytes[dispatch.bindings.back().resource.index] =
          static_cast<int64_t>(routine->workspace_bytes);
    }
    return true;
  }

  void allocate(std::vector<Block> blocks) override { arena_.allocate(blocks); }

  Task<std::vector<Compiled>> compile(std::span<const Dispatch* const> dispatches,
                                      const Meanwhile& meanwhile) override {
    // None may be running as it is unloaded.
    if (const auto unused = gpu_.functions.take_unused(); !unused.empty()) {
      driver().wait_for_stream(gpu_.stream());
    }
    std::vector<const std::string*> codes;
    for (const Dispatch* dispatch : dispatches) codes.push_back(&dispatch->code);
    std::vector<Owned> functions = load_functions(codes, gpu_.architecture());
    co_await meanwhile();
    co_return functions;
  }

  Address place_of(const Buffer& buffer) override { return gpu_.address_of(buffer); }
  Address place_of_block(size_t block) override { return arena_.address_of(block); }

  void update_uniforms(bool) override {
    uniforms_.clear();
    for_each_launch([&](const Kernel&, const Dispatch& dispatch, Launch& launch) {
      launch.first_uniform = uniforms_.size();
      for (const Dim word : dispatch.uniforms) {
        uniforms_.push_back(static_cast<uint32_t>(word.value()));
      }
    });
    const size_t bytes = std::span(uniforms_).size_bytes();
    if (table_ && table_->size >= bytes) return;
    table_ = gpu_.allocate(with_headroom(bytes));
    uploaded_.clear();
  }

  /// A caller's tensor may start anywhere. It is only read, so a copy can stand in for it.
  Address aligned(const Buffer& buffer, std::vector<std::shared_ptr<Buffer>>& copies) {
    Address address = gpu_.address_of(buffer);
    if (reinterpret_cast<uintptr_t>(address) % kAlignment == 0) return address;
    copies.push_back(gpu_.allocate(buffer.size));
    queue_.copy_rows(buffer, *copies.back(), 1, buffer.size, buffer.size);
    return gpu_.address_of(*copies.back());
  }

  void add_lines(const Choice& choice, std::span<const Address> externals) {
    const Kernel& kernel = *choice.kernel;
    if (kernel.fault) queue_.watch(kernel.fault);
    for (size_t i = 0; i < choice.launches.size(); ++i) {
      const Dispatch& dispatch = kernel.dispatches[i];
      const Launch& launch = choice.launches[i];
      if (launch.compiled && dispatch.groups.value() <= 0) continue;
      if (dispatch.draws) uniforms_[launch.first_uniform] = provider_.draws++;

      const size_t first = script_.addresses.size();
      for (size_t n = 0; n < launch.buffers.size(); ++n) {
        const Binding& binding = dispatch.bindings[n];
        Address start = launch.buffers[n] ? launch.buffers[n] : externals[binding.resource.index];
        script_.addresses.push_back(start + binding.byte_offset.value());
      }
      if (launch.compiled) {
        script_.addresses.push_back(gpu_.address_of(*table_) +
                                    sizeof(uint32_t) * launch.first_uniform);
      }
      script_.lines.insert(
          script_.lines.end(), dispatch.repeats.value(),
          {launch.compiled, launch.routine, static_cast<unsigned>(dispatch.groups.value()),
           static_cast<unsigned>(dispatch.threads), first, script_.addresses.size() - first});
    }
  }

  /// Runs the script with a time for each bundle. Returns how many launches that took.
  size_t time(std::span<const size_t> ends, std::vector<StepTime>& times) {
    const std::vector<double> durations =
        queue_.time(ends.size(), [&](size_t bundle, Stream stream) {
          const std::span lines = std::span(script_.lines).first(ends[bundle]);
          script_.enqueue(lines.subspan(bundle == 0 ? 0 : ends[bundle - 1]), queue_, stream);
        });
    double start = 0;
    for (size_t bundle = 0; bundle < ends.size(); ++bundle) {
      if (!active_[bundle]) continue;
      const Kernel& kernel = *active_[bundle]->kernel;
      times.push_back({step_of(kernel), kernel.name, start, durations[bundle]});
      start += durations[bundle];
    }
    return 1;
  }

  const CudaTarget& target_ = static_cast<const CudaTarget&>(provider_.target());
  GpuQueue& queue_;
  Gpu& gpu_ = queue_.gpu;
  Arena arena_{queue_};
  uint64_t& earlier_binds_;
  uint64_t binds_ = 0;

  std::vector<uint32_t> uniforms_, uploaded_;  // of all dispatches
  std::shared_ptr<Buffer> table_;              // that holds them
  Script script_;
  Replay replay_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(KernelProvider& provider, Catalogue& catalogue,
                                            uint64_t& earlier_binds) {
  auto& queue = static_cast<GpuQueue&>(*provider.queue());
  return std::make_unique<GpuExecutable>(provider, catalogue, queue, earlier_binds);
}

}  // namespace sanderling::cuda
