#include "runtime/engine.h"

#include <set>

#include "base/string_tensors.h"
#include "runtime/calls.h"
#include "runtime/compile.h"
#include "runtime/registers.h"

namespace sanderling {
namespace {

/// A loop that never reads anything back would otherwise queue work on the device without bound.
constexpr int kStagesBetweenWaits = 256;
/// Up to this size, a transfer costs the same whatever it moves.
constexpr size_t kMostBytesPerRound = 4096;

}  // namespace

struct Engine::State {
  const FrontEnd& model;
  ProviderContext context;
  EngineOptions options;
  HostPool pool;
  Variants variants{model, context, options, pool};
  /// The stages that the last run reached, in that order.
  std::vector<std::weak_ptr<Variant>> latest;
  uint64_t started_runs = 0;
  std::vector<Destination> destinations;  // kept to spare each round of a loop an allocation

  void find_destinations(const Stage& stage, const std::vector<bool>& stays_on_device) {
    const bool is_last = stage.next == Stage::kEnd && !stage.call;
    destinations.assign(stage.writes.size(), is_last ? Destination::Host : Destination::Stage);
    if (!is_last) return;
    std::set<int> staying;
    for (size_t output = 0; output < stays_on_device.size(); ++output) {
      if (stays_on_device[output]) staying.insert(model.output_registers()[output]);
    }
    for (size_t i = 0; i < destinations.size(); ++i) {
      if (staying.contains(stage.writes[i].index)) destinations[i] = Destination::Caller;
    }
  }

  /// Moves large inputs to where a loop's stage reads them. The plan would else transfer the whole
  /// of a scanned tensor in every round.
  Task<> settle_inputs(const Variant& variant, std::vector<Register>& registers) const {
    for (const int index : variant.device_inputs) {
      auto& tensor = std::get<Tensor>(registers[index].value);
      const Buffer& buffer = *TensorAccess::buffer(tensor);
      if (buffer.host && !registers[index].literal && tensor.bytes().size() > kMostBytesPerRound) {
        tensor = to_device(tensor, *options.primary->memory());
      }
    }
    for (const int index : variant.host_inputs) {
      auto& tensor = std::get<Tensor>(registers[index].value);
      if (byte_count(tensor.dtype(), tensor.shape()) > kMostBytesPerRound) {
        tensor = co_await to_host(tensor);
      }
    }
  }

  /// `values` is empty before and after.
  Task<> run_stage(Variant& variant, RunState& state, const std::vector<bool>& stays_on_device,
                   std::vector<Register>& values) {
    const Stage& stage = variant.stage;
    std::vector<Tensor> outputs;
    if (!stage.writes.empty()) {
      find_destinations(stage, stays_on_device);
      outputs = co_await variant.plan->run(state, stage, destinations);
    }
    // What a register holds owns its strings, so that those of earlier rounds can go.
    for (Tensor& output : outputs) {
      if (output.dtype() == DType::String) output = copy_strings(output);
    }
    state.strings.clear();
    write_registers(variant, outputs, state.registers, values);
    take_arguments(stage, state.registers, values);
    if (!stage.call) co_return;

    for (Register& argument : values) {
      if (argument.constant) argument = {co_await context.constants->load(argument.constant)};
    }
    if (stage.call->rearrange) {
      rearrange(*stage.call, values);
    } else {
      co_await compute_on_cpu(variant, values, state);
    }
    give_results(*stage.call, values, state.registers);
  }

  Task<> compute_on_cpu(Variant& variant, std::vector<Register>& values, RunState& state) {
    const Call& call = *variant.stage.call;
    if (!options.cpu_fallback) {
      refuse_fallback(std::vector{text("{}: {}", describe_origin(call), call.reason)});
    }
    std::vector<AnyValue> arguments;
    for (const Register& argument : values) {
      for (Tensor& tensor : tensors_in(arguments.emplace_back(argument.value.any()))) {
        tensor = dense(tensor);
      }
    }
    co_await bring_to_host(arguments, {});
    std::vector<AnyValue> results = compute(call, arguments, state);
    variant.call_result = describe_result(results.at(0));
    values.clear();
    // The data decided a result's shape, so the next run will likely see another.
    for (AnyValue& result : results) values.push_back({std::move(result), nullptr, ~0U});
  }

  /// Waits for the device, and in the same trip reads back each value that is not to stay there.
  Task<> bring_to_host(std::span<AnyValue> values, std::vector<bool> stays_on_device) {
    const std::shared_ptr<DeviceMemory> memory = options.primary->memory();
    stays_on_device.resize(values.size());
    std::vector<DeviceMemory::Download> downloads;
    std::vector<Tensor> sources;
    for (size_t i = 0; i < values.size(); ++i) {
      if (stays_on_device[i]) continue;
      for (Tensor& tensor : tensors_in(values[i])) {
        if (!TensorAccess::buffer(tensor)->memory) continue;
        sources.push_back(dense(tensor));
        tensor = pool.tensor(tensor.dtype(), tensor.shape());
        downloads.push_back({TensorAccess::buffer(sources.back()).get(), tensor.bytes()});
      }
    }
    if (memory) co_await memory->finish(downloads);
  }

  /// The caller may write to an output, so none shares memory with an input, a constant or another.
  static void make_independent(std::span<AnyValue> outputs) {
    for (AnyValue& output : outputs) {
      for (Tensor& tensor : tensors_in(output)) {
        const std::shared_ptr<Buffer>& buffer = TensorAccess::buffer(tensor);
        const bool is_shared = buffer.use_count() > 1 || buffer->borrowed;
        if (is_shared && tensor.dtype() == DType::String) {
          tensor = copy_strings(tensor);
        } else if (is_shared && !buffer->memory) {
          tensor = Tensor::copy_of(tensor.dtype(), tensor.shape(), tensor.bytes());
        } else if (is_shared && buffer->memory->has_addresses() && !buffer->prefix) {
          const size_t bytes = byte_count(tensor.dtype(), tensor.shape());
          std::shared_ptr<Buffer> copy = buffer->memory->allocate(bytes);
          buffer->memory->copy_rows(*buffer, *copy, 1, bytes, bytes);
          tensor = TensorAccess::make(tensor.dtype(), tensor.shape(), std::move(copy));
        }
      }
    }
  }

  Task<std::vector<AnyValue>> run(RunRequest request) {
    RunState state{std::move(request.registers), {}, request.checkpoint, request.profile};
    state.targets = std::move(request.targets);
    mark_targets(state.registers, state.targets);
    std::vector<Register> values;
    latest.clear();
    ++started_runs;
    for (int entry = 0, stages = 0; entry != Stage::kEnd;) {
      if (state.checkpoint) co_await (*state.checkpoint)();
      const std::shared_ptr<Variant> variant = co_await variants.find(entry, state.registers);
      if (std::exchange(variant->latest_run, started_runs) != started_runs) {
        latest.push_back(variant);
      } else if (options.primary != options.cpu) {
        co_await settle_inputs(*variant, state.registers);
      }
      co_await run_stage(*variant, state, request.stays_on_device, values);
      entry = variant->stage.next;
      stages = (stages + 1) % kStagesBetweenWaits;
      if (stages == 0) co_await bring_to_host({}, {});
    }
    std::vector<AnyValue> outputs;
    for (const int index : model.output_registers()) {
      const Register& contents = register_at(state.registers, index);
      outputs.push_back(contents.value.any());
      if (contents.constant) outputs.back() = co_await context.constants->load(contents.constant);
    }
    co_await bring_to_host(outputs, request.stays_on_device);
    state.registers.clear();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto* tensor = state.targets.empty() ? nullptr : std::get_if<Tensor>(&outputs[i]);
      if (!tensor || !share_memory(*tensor, state.targets[i])) make_independent({&outputs[i], 1});
    }
    ++context.statistics->runs;
    co_return outputs;
  }
};

Engine::Engine(const FrontEnd& model, const ProviderContext& context, EngineOptions options)
    : state_(new State{model, context, options}) {}

Engine::~Engine() = default;

Task<> Engine::prepare(std::vector<Register> registers) {
  const std::shared_ptr<Variant> variant = co_await state_->variants.find(0, registers);
  if (!variant) co_return;
  state_->latest = {variant};
  co_await variant->plan->bind();
}

Task<std::vector<AnyValue>> Engine::run(RunRequest request) {
  std::exception_ptr failure;
  try {
    co_return co_await state_->run(std::move(request));
  } catch (...) {
    failure = std::current_exception();
  }
  // What the failed run left queued must not fail the next one.
  try {
    co_await state_->bring_to_host({}, {});
  } catch (const Error& later) {
    state_->context.log.write(LogLevel::Info, later.what());
  }
  std::rethrow_exception(failure);
}

std::vector<StepInfo> Engine::steps() const {
  std::vector<StepInfo> steps;
  const bool has_other = state_->options.primary != state_->options.cpu;
  for (int stage = 0; stage < std::ssize(state_->latest); ++stage) {
    const std::shared_ptr<Variant> variant = state_->latest[stage].lock();
    if (!variant) continue;
    variant->plan->describe_steps(stage, steps);
    const std::optional<Call>& call = variant->stage.call;
    if (!call || call->rearrange) continue;
    steps.push_back(describe_step(*call, stage, variant->call_result, has_other));
  }
  return steps;
}

}  // namespace sanderling
