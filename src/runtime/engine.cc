#include "runtime/engine.h"

#include <algorithm>
#include <set>

#include "base/seat.h"
#include "base/string_tensors.h"
#include "runtime/calls.h"
#include "runtime/compile.h"
#include "runtime/registers.h"
#include "runtime/warm_plans.h"

namespace sanderling {
namespace {

/// A loop that never reads anything back would otherwise queue work on the device without bound.
constexpr int kStagesBetweenWaits = 256;
/// Up to this size, a transfer costs the same whatever it moves.
constexpr size_t kMostBytesPerRound = 4096;

/// The caller may write to an output, so none shares memory with an input, a constant or another.
void make_independent(AnyValue& output, Queue* queue) {
  for (Tensor& tensor : tensors_in(output)) {
    const std::shared_ptr<Buffer>& buffer = TensorAccess::buffer(tensor);
    if (buffer.use_count() == 1 && !buffer->is_view) continue;
    if (tensor.dtype() == DType::String) {
      tensor = copy_strings(tensor);
    } else if (!buffer->memory) {
      tensor = Tensor::copy_of(tensor.dtype(), tensor.shape(), tensor.bytes());
    } else if (queue && queue->memory == buffer->memory && buffer->memory->has_addresses() &&
               !buffer->prefix) {
      tensor = copy_on_device(tensor, *queue);
    }
  }
}

/// Has the queue heed the inputs that are on its device, and returns their buffers.
std::vector<const Buffer*> heed_inputs(std::span<const Register> registers, Queue& queue) {
  std::vector<const Buffer*> buffers;
  const auto heed = [&](const Tensor& tensor) {
    if (!tensor || TensorAccess::buffer(tensor)->memory != queue.memory) return;
    buffers.push_back(TensorAccess::buffer(tensor).get());
    queue.heed(*buffers.back());
  };
  for (const Register& contents : registers) {
    if (const auto* tensor = std::get_if<Tensor>(&contents.value)) {
      heed(*tensor);
    } else if (std::holds_alternative<Sequence>(contents.value)) {
      AnyValue sequence = contents.value.any();
      std::ranges::for_each(tensors_in(sequence), heed);
    }
  }
  return buffers;
}

bool is_on_device(AnyValue& value) {
  return std::ranges::any_of(tensors_in(value), [](const Tensor& tensor) {
    return TensorAccess::buffer(tensor)->memory != nullptr;
  });
}

/// What one seat keeps from run to run.
struct Seat {
  const FrontEnd& model;
  const ProviderContext& context;
  const EngineOptions& options;
  HostPool& pool;
  WarmPlans plans;
  Queue* queue = options.primary->queue();
  /// The stages that the last run reached, in that order.
  std::vector<std::weak_ptr<BoundPlan>> latest;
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
  Task<> settle_inputs(const Plan& plan, std::vector<Register>& registers) const {
    for (const int index : plan.device_inputs) {
      auto& tensor = std::get<Tensor>(registers[index].value);
      const Buffer& buffer = *TensorAccess::buffer(tensor);
      if (buffer.host && !registers[index].literal && tensor.bytes().size() > kMostBytesPerRound) {
        tensor = to_device(tensor, *queue);
      }
    }
    for (const int index : plan.host_inputs) {
      auto& tensor = std::get<Tensor>(registers[index].value);
      if (byte_count(tensor.dtype(), tensor.shape()) > kMostBytesPerRound) {
        tensor = co_await to_host(tensor, queue);
      }
    }
  }

  /// `values` is empty before and after.
  Task<> run_stage(BoundPlan& bound, RunState& state, const std::vector<bool>& stays_on_device,
                   std::vector<Register>& values) {
    const Stage& stage = bound.plan->stage;
    std::vector<Tensor> outputs;
    if (!stage.writes.empty()) {
      find_destinations(stage, stays_on_device);
      outputs = co_await bound.run(state, destinations);
    }
    // What a register holds owns its strings, so that those of earlier rounds can go.
    for (Tensor& output : outputs) {
      if (output.dtype() == DType::String) output = copy_strings(output);
    }
    state.strings.clear();
    write_registers(*bound.plan, outputs, state.registers, values);
    take_arguments(stage, state.registers, values);
    if (!stage.call) co_return;

    for (Register& argument : values) {
      if (argument.constant) argument = {co_await context.constants->load(argument.constant)};
    }
    if (stage.call->rearrange) {
      rearrange(*stage.call, values);
    } else {
      co_await compute_on_cpu(bound, values, state);
    }
    give_results(*stage.call, values, state.registers);
  }

  Task<> compute_on_cpu(BoundPlan& bound, std::vector<Register>& values, RunState& state) {
    const Call& call = *bound.plan->stage.call;
    if (!options.cpu_fallback) {
      refuse_fallback(std::vector{text("{}: {}", describe_origin(call), call.reason)});
    }
    std::vector<AnyValue> arguments;
    for (const Register& argument : values) {
      for (Tensor& tensor : tensors_in(arguments.emplace_back(argument.value.any()))) {
        if (!TensorAccess::buffer(tensor)->memory) tensor = dense(tensor);
      }
    }
    co_await bring_to_host(arguments, {});
    std::vector<AnyValue> results = compute(call, arguments, state);
    bound.call_result = describe_result(results.at(0));
    values.clear();
    // The data decided a result's shape, so the next run will likely see another.
    for (AnyValue& result : results) values.push_back({std::move(result), nullptr, ~0U});
  }

  /// Waits for the device, and in the same trip reads back each value that is not to stay there.
  Task<> bring_to_host(std::span<AnyValue> values, std::vector<bool> stays_on_device,
                       const Landing* landing = nullptr) {
    stays_on_device.resize(values.size());
    std::vector<Download> downloads;
    std::vector<Tensor> sources;
    for (size_t i = 0; i < values.size(); ++i) {
      if (stays_on_device[i]) continue;
      for (Tensor& tensor : tensors_in(values[i])) {
        if (!TensorAccess::buffer(tensor)->memory) continue;
        sources.push_back(dense(tensor, queue));
        const Buffer* from = TensorAccess::buffer(sources.back()).get();
        if (const std::shared_ptr<Buffer> foreign = landing ? (*landing)(i, tensor) : nullptr) {
          tensor = TensorAccess::make(tensor.dtype(), tensor.shape(), foreign);
          downloads.push_back({from, {}, foreign.get()});
        } else {
          tensor = pool.tensor(tensor.dtype(), tensor.shape());
          downloads.push_back({from, tensor.bytes()});
        }
      }
    }
    if (queue) co_await queue->finish(downloads);
  }

  Task<> run_stages(RunState& state, const std::vector<bool>& stays_on_device) {
    std::vector<Register> values;
    latest.clear();
    ++started_runs;
    for (int entry = 0, stages = 0; entry != Stage::kEnd;) {
      if (state.checkpoint) co_await (*state.checkpoint)();
      const std::shared_ptr<BoundPlan> bound = co_await plans.find(entry, state);
      if (std::exchange(bound->latest_run, started_runs) != started_runs) {
        latest.push_back(bound);
      } else if (queue) {
        co_await settle_inputs(*bound->plan, state.registers);
      }
      co_await run_stage(*bound, state, stays_on_device, values);
      entry = bound->plan->stage.next;
      stages = (stages + 1) % kStagesBetweenWaits;
      if (stages == 0 && queue) co_await queue->finish({});
    }
  }

  Task<std::vector<AnyValue>> run(RunRequest request) {
    RunState state{std::move(request.registers), {}, request.checkpoint, request.profile, queue};
    state.targets = std::move(request.targets);
    mark_targets(state.registers, state.targets);
    std::vector<const Buffer*> inputs;
    if (queue) inputs = heed_inputs(state.registers, *queue);
    co_await run_stages(state, request.stays_on_device);

    std::vector<AnyValue> outputs;
    bool waits = request.waits;
    for (const int index : model.output_registers()) {
      const Register& contents = register_at(state.registers, index);
      const bool stays = request.stays_on_device[outputs.size()];
      outputs.push_back(contents.value.any());
      if (contents.constant) outputs.back() = co_await context.constants->load(contents.constant);
      waits = waits || (!stays && is_on_device(outputs.back()));
    }
    std::shared_ptr<const Verdict> verdict;
    if (waits) {
      co_await bring_to_host(outputs, request.stays_on_device, request.landing);
    } else if (queue) {
      verdict = co_await queue->submit();
    }

    state.registers.clear();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto* whole = state.targets.empty() ? nullptr : std::get_if<Tensor>(&outputs[i]);
      const bool in_place = whole && share_memory(*whole, state.targets[i]);
      if (!in_place) make_independent(outputs[i], queue);
      for (const Tensor& tensor : tensors_in(outputs[i])) {
        Buffer& buffer = *TensorAccess::buffer(tensor);
        // An input that is only passed on may be other threads' too, and has its own verdict.
        const bool is_written = in_place || (verdict && !std::ranges::count(inputs, &buffer));
        if (buffer.memory && is_written) buffer.verdict = verdict;
      }
    }
    ++context.statistics->runs;
    co_return outputs;
  }
};

}  // namespace

struct Engine::State {
  const FrontEnd& model;
  ProviderContext context;
  EngineOptions options;
  HostPool pool;
  Variants variants{model, context, options};
  PerSeat<Seat> seats;

  Seat& seat() {
    return seats.get([&] {
      return std::unique_ptr<Seat>(
          new Seat{model, context, options, pool, {variants, context, options, pool}});
    });
  }
};

Engine::Engine(const FrontEnd& model, const ProviderContext& context, EngineOptions options)
    : state_(new State{model, context, options}) {}

Engine::~Engine() = default;

Task<> Engine::prepare(std::vector<Register> registers) {
  Seat& seat = state_->seat();
  RunState state{.registers = std::move(registers), .queue = seat.queue};
  const std::shared_ptr<BoundPlan> bound = co_await seat.plans.find(0, state);
  if (!bound) co_return;
  seat.latest = {bound};
  co_await bound->bind();
  if (seat.queue) co_await seat.queue->submit();
}

Task<std::vector<AnyValue>> Engine::run(RunRequest request) {
  Seat& seat = state_->seat();
  std::exception_ptr failure;
  try {
    co_return co_await seat.run(std::move(request));
  } catch (...) {
    failure = std::current_exception();
  }
  // What the failed run left queued must not fail the next one.
  try {
    if (seat.queue) co_await seat.queue->finish({});
  } catch (const Error& later) {
    state_->context.log.write(LogLevel::Info, later.what());
  }
  std::rethrow_exception(failure);
}

std::vector<StepInfo> Engine::steps() const {
  std::vector<StepInfo> steps;
  const Seat* seat = state_->seats.find();
  for (int stage = 0; seat && stage < std::ssize(seat->latest); ++stage) {
    const std::shared_ptr<BoundPlan> bound = seat->latest[stage].lock();
    if (!bound) continue;
    bound->describe_steps(stage, steps);
    const std::optional<Call>& call = bound->plan->stage.call;
    if (!call || call->rearrange) continue;
    steps.push_back(describe_step(*call, stage, bound->call_result, seat->queue != nullptr));
  }
  return steps;
}

bool Engine::read_only_on_device(int index) const {
  const Seat* seat = state_->seats.find();
  if (!seat) return false;
  bool is_read = false;
  for (const std::weak_ptr<BoundPlan>& reached : seat->latest) {
    const std::shared_ptr<BoundPlan> bound = reached.lock();
    if (!bound) return false;
    const Stage& stage = bound->plan->stage;
    if (stage.call && std::ranges::count(stage.call->arguments, index)) return false;
    if (!std::ranges::count(stage.reads, index, &Stage::Read::index)) continue;
    if (!std::ranges::count(bound->plan->device_inputs, index)) return false;
    is_read = true;
  }
  return is_read;
}

void Engine::vacate() { state_->seats.vacate(); }

}  // namespace sanderling
