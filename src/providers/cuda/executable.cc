// Binds a region's steps to kernels and addresses, and writes the script of each run.
#include "providers/cuda/executable.h"

#include <algorithm>

#include "base/recent.h"
#include "providers/cuda/arena.h"
#include "providers/cuda/replay.h"

namespace sanderling::cuda {
namespace {

constexpr size_t kVariantsPerBatch = 8;

/// What a Command needs on the GPU.
struct Launch {
  Owned function;
  std::shared_ptr<const Routine> routine;
  std::vector<Address> buffers;  // for each argument; null if a run brings it
  size_t first_uniform = 0;
};

struct Variant {
  Kernel kernel;
  Guards guards;
  std::vector<Launch> launches;  // for each command
};

/// Nothing here waits for another task, so each call ends on the thread whose context it set.
class GpuExecutable : public Executable {
 public:
  GpuExecutable(const Region& region, Shared& shared)
      : region_(region),
        shared_(shared),
        gpu_(*shared.gpu),
        statistics_(*shared.context.statistics),
        batches_(batches_of(region)),
        arena_(region, batches_, gpu_, statistics_),
        variants_(batches_.size()) {}

  Task<> bind() override {
    const uint64_t epoch = region_.graph->symbols.epoch();
    if (bound_epoch_ == epoch) co_return;
    const Current current(gpu_.context());
    // After a failure nothing that was bound can be trusted.
    changed_ = !std::exchange(bound_epoch_, std::nullopt);
    shared_.earlier_binds = binds_++;

    active_.resize(batches_.size());
    std::vector<std::span<const Dim>> scratch_bytes(batches_.size());
    for (size_t batch = 0; batch < batches_.size(); ++batch) {
      Variant* variant = choose(batch);
      if (std::exchange(active_[batch], variant) != variant) changed_ = true;
      if (variant) scratch_bytes[batch] = variant->kernel.scratch_bytes;
    }
    if (arena_.fit(scratch_bytes) || changed_) {
      ++statistics_.binds;
      compile_functions();
      find_buffers();
    }
    gather_uniforms();
    bound_epoch_ = epoch;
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
    std::vector<size_t> ends;  // of each batch's lines
    for (Variant* variant : active_) {
      if (variant) add_lines(*variant, externals);
      if (context.times) ends.push_back(script_.lines.size());
    }
    if (uniforms_ != uploaded_) {
      gpu_.upload(std::as_bytes(std::span(uniforms_)), *table_);
      uploaded_ = uniforms_;
    }
    statistics_.dispatches += script_.lines.size();
    statistics_.submits += context.times ? time(ends, *context.times) : replay_.run(script_, gpu_);
    co_return;
  }

  std::string kernel_name(int step) const override {
    const size_t batch = batch_with(batches_, region_.steps[step]);
    const bool works = bound_epoch_ && active_[batch] && !is_empty(region_.steps[step]);
    return works ? active_[batch]->kernel.name : "";
  }

 private:
  /// Returns whether the libraries have all of its routines for the present sizes.
  bool find_routines(Variant& variant) const {
    for (size_t i = 0; i < variant.launches.size(); ++i) {
      const Command& command = variant.kernel.commands[i];
      if (!command.problem) continue;
      const auto& routine = variant.launches[i].routine =
          shared_.target.routine_for(command.problem());
      if (!routine) return false;
      variant.kernel.scratch_bytes[command.arguments.back().resource.index] =
          static_cast<int64_t>(routine->workspace_bytes);
    }
    return true;
  }

  /// Null if the batch has nothing to compute.
  Variant* choose(size_t index) {
    const Batch batch = batches_[index];
    if (std::ranges::all_of(batch, is_empty)) return nullptr;
    std::list<Variant>& variants = variants_[index];
    const auto fits = [&](Variant& old) { return old.guards.hold() && find_routines(old); };
    if (!bring_forward(variants, fits)) {
      Kernel kernel(batch, shared_.target);
      Guards guards =
          region_.graph->symbols.record([&] { kernel_for(kernel.node.op)->plan(kernel); });
      std::vector<Launch> launches(kernel.commands.size());
      variants.push_front({std::move(kernel), std::move(guards), std::move(launches)});
      if (variants.size() > kVariantsPerBatch) variants.pop_back();
      find_routines(variants.front());
      changed_ = true;
    }
    return &variants.front();
  }

  template <class Visit>
  void for_each_command(const Visit& visit) {
    for (int batch = 0; batch < std::ssize(active_); ++batch) {
      for (size_t i = 0; active_[batch] && i < active_[batch]->launches.size(); ++i) {
        visit(batch, active_[batch]->kernel.commands[i], active_[batch]->launches[i]);
      }
    }
  }

  void compile_functions() {
    std::vector<const std::string*> codes;
    std::vector<std::pair<int, Launch*>> owners;
    for_each_command([&](int batch, const Command& command, Launch& launch) {
      if (command.problem || launch.function) return;
      codes.push_back(&command.code);
      owners.emplace_back(batch, &launch);
    });
    const std::vector<Owned> functions = gpu_.compiler().functions(codes, [&](size_t i) {
      ++statistics_.pipelines;
      const std::string& name = active_[owners[i].first]->kernel.name;
      shared_.context.log.write(LogLevel::Verbose, text("compiling {}:\n{}", name, *codes[i]));
    });
    for (size_t i = 0; i < owners.size(); ++i) owners[i].second->function = functions[i];
  }

  Address weight(const Constant* constant) {
    std::shared_ptr<Buffer>& buffer = shared_.weights[with_same_bytes(constant)];
    if (!buffer) {
      const Tensor elements = shared_.context.constants->load(constant).get();
      buffer = TensorAccess::buffer(to_device(elements, gpu_));
      statistics_.weight_bytes += buffer->size;
      ++statistics_.buffers;
    }
    return gpu_.address_of(*buffer);
  }

  Address find_buffer(int batch, const Resource& resource) {
    if (resource.kind == Resource::Weight) return weight(resource.constant);
    if (resource.kind == Resource::Scratch) return arena_.scratch(batch, resource.index);
    if (resource.kind == Resource::Faults) return gpu_.faults();
    return region_.storages[resource.index].external ? nullptr : arena_.storage(resource.index);
  }

  void find_buffers() {
    for_each_command([&](int batch, const Command& command, Launch& launch) {
      launch.buffers.clear();
      for (const Command::Argument& argument : command.arguments) {
        launch.buffers.push_back(find_buffer(batch, argument.resource));
      }
    });
  }

  void gather_uniforms() {
    uniforms_.clear();
    for_each_command([&](int, const Command& command, Launch& launch) {
      launch.first_uniform = uniforms_.size();
      for (const Dim word : command.uniforms)
        uniforms_.push_back(static_cast<uint32_t>(word.value()));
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
    gpu_.copy_rows(buffer, *copies.back(), 1, buffer.size, buffer.size);
    return gpu_.address_of(*copies.back());
  }

  void add_lines(const Variant& variant, std::span<const Address> externals) {
    const Kernel& kernel = variant.kernel;
    if (kernel.fault != 0) gpu_.watch(kernel.fault, describe_origin(kernel.node));
    for (size_t i = 0; i < variant.launches.size(); ++i) {
      const Command& command = kernel.commands[i];
      const Launch& launch = variant.launches[i];
      if (launch.function && command.groups.value() <= 0) continue;
      if (command.draws) uniforms_[launch.first_uniform] = shared_.draws++;

      const size_t first = script_.addresses.size();
      for (size_t n = 0; n < launch.buffers.size(); ++n) {
        const auto& [resource, offset] = command.arguments[n];
        Address start = launch.buffers[n] ? launch.buffers[n] : externals[resource.index];
        script_.addresses.push_back(start + offset.value());
      }
      if (launch.function) {
        script_.addresses.push_back(gpu_.address_of(*table_) + 4 * launch.first_uniform);
      }
      script_.lines.push_back(
          {launch.function, launch.routine, static_cast<unsigned>(command.groups.value()),
           static_cast<unsigned>(command.threads), first, script_.addresses.size() - first});
    }
  }

  /// Runs the script, and charges each batch to the first of its steps that has work.
  size_t time(std::span<const size_t> ends, std::vector<StepTime>& times) {
    const std::vector<double> durations = gpu_.time(ends.size(), [&](size_t batch, Stream stream) {
      const std::span lines = std::span(script_.lines).first(ends[batch]);
      script_.enqueue(lines.subspan(batch == 0 ? 0 : ends[batch - 1]), gpu_, stream);
    });
    double start = 0;
    for (size_t batch = 0; batch < ends.size(); ++batch) {
      if (!active_[batch]) continue;
      const auto step =
          &*std::ranges::find_if_not(batches_[batch], is_empty) - region_.steps.data();
      times.push_back(
          {static_cast<int>(step), active_[batch]->kernel.name, start, durations[batch]});
      start += durations[batch];
    }
    return 1;
  }

  const Region& region_;
  Shared& shared_;
  Gpu& gpu_;
  Statistics& statistics_;
  const std::vector<Batch> batches_;
  Arena arena_;

  std::vector<std::list<Variant>> variants_;  // for each batch, the last used first
  std::vector<Variant*> active_;              // for each batch
  std::optional<uint64_t> bound_epoch_;
  uint64_t binds_ = 0;
  bool changed_ = false;

  std::vector<uint32_t> uniforms_, uploaded_;  // of all commands
  std::shared_ptr<Buffer> table_;              // that holds them
  Script script_;
  Replay replay_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Region& region, Shared& shared) {
  return std::make_unique<GpuExecutable>(region, shared);
}

}  // namespace sanderling::cuda
