#include "runtime/engine.h"

#include <algorithm>

#include "runtime/compile.h"
#include "runtime/variants.h"

namespace sanderling {
namespace {

/// A loop that never reads anything back would otherwise queue work on the device without bound.
constexpr int kStagesBetweenWaits = 256;

Register& register_at(RunState& state, int index) {
  if (index >= std::ssize(state.registers)) state.registers.resize(index + 1);
  return state.registers[index];
}

void keep_strings(AnyValue& value, RunState& state) {
  for (const Tensor& tensor : tensors_in(value)) {
    if (tensor.dtype() == DType::String) state.strings.push_back(tensor);
  }
}

/// What the next stage should know of a value that this one computed.
Register register_for(Tensor tensor, Value value, bool varies) {
  Register contents{std::move(tensor)};
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (!value.dim(axis).is_constant()) contents.dynamic_axes |= 1U << axis;
  }
  if (const auto* literal = value.as<op::Literal>()) {
    contents.literal = true;
    for (size_t i = 0; i < literal->elements.size(); ++i) {
      if (varies || !literal->elements[i].is_constant()) {
        contents.dynamic_elements |= uint64_t{1} << std::min<size_t>(i, 63);
      }
    }
  }
  return contents;
}

}  // namespace

struct Engine::State {
  const FrontEnd& model;
  ProviderContext context;
  EngineOptions options;
  HostPool pool;
  Variants variants{model, context, options, pool};
  std::vector<std::shared_ptr<Variant>> latest;

  std::vector<Destination> destinations_of(const Stage& stage,
                                           const std::vector<bool>& stays_on_device) const {
    const bool is_last = stage.next == Stage::kEnd && !stage.call;
    std::vector destinations(stage.writes.size(), is_last ? Destination::Host : Destination::Stage);
    const std::vector<int>& outputs = model.output_registers();
    for (size_t output = 0; is_last && output < stays_on_device.size(); ++output) {
      for (size_t i = 0; stays_on_device[output] && i < destinations.size(); ++i) {
        if (stage.writes[i].index == outputs[output]) destinations[i] = Destination::Caller;
      }
    }
    return destinations;
  }

  Task<> run_stage(const Variant& variant, RunState& state,
                   const std::vector<bool>& stays_on_device) {
    const Stage& stage = variant.stage;
    const std::vector<Destination> destinations = destinations_of(stage, stays_on_device);
    std::vector<Tensor> outputs = co_await variant.plan->run(state, stage, destinations);

    std::vector<Register> moved;
    for (const auto& [to, from] : stage.moves) {
      moved.push_back(from < 0 ? Register() : register_at(state, from));
    }
    for (size_t i = 0; i < moved.size(); ++i) {
      register_at(state, stage.moves[i].first) = std::move(moved[i]);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      register_at(state, stage.writes[i].index) =
          register_for(std::move(outputs[i]), stage.graph->outputs[i], stage.writes[i].varies);
    }
    for (const auto& [index, constant] : stage.constant_writes) {
      register_at(state, index) = {.constant = constant};
    }
    if (stage.call) co_await run_call(*stage.call, stage.releases, state);
    for (const int index : stage.releases) register_at(state, index) = {};
  }

  Task<AnyValue> contents_of(const Register& contents) const {
    if (!contents.constant) co_return contents.value;
    Tensor loaded = co_await context.constants->load(contents.constant);
    co_return loaded;
  }

  Task<> run_call(const Call& call, const std::vector<int>& releases, RunState& state) {
    const std::string name =
        call.origin ? text("node '{}' ({})", call.origin->name, call.origin->op_type) : "a call";
    if (call.computes && !options.cpu_fallback) {
      refuse_fallback(std::vector{name + ": the data decides the shape of its result"});
    }
    std::vector<AnyValue> arguments(call.arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const int index = call.arguments[i];
      if (index < 0) continue;
      Register& contents = register_at(state, index);
      // A sequence that grows in a loop is handed over, not copied each time round.
      const bool is_spent =
          std::ranges::count(releases, index) || std::ranges::count(call.results, index);
      if (is_spent && !contents.constant && std::ranges::count(call.arguments, index) == 1) {
        arguments[i] = std::move(contents.value);
      } else {
        arguments[i] = co_await contents_of(contents);
      }
      for (Tensor& tensor : tensors_in(arguments[i])) tensor = dense(tensor);
    }
    if (call.computes) co_await bring_to_host(arguments, {});

    std::vector<AnyValue> results;
    try {
      results = call.function(arguments);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", name, error.what());
    }
    for (size_t i = 0; i < call.results.size(); ++i) {
      keep_strings(results.at(i), state);
      if (call.results[i] < 0) continue;
      // The data decided a computed result's shape, so the next run will likely see another.
      register_at(state, call.results[i]) = {.value = std::move(results[i]),
                                             .dynamic_axes = call.computes ? ~0U : 0};
    }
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
        if (tensor.dtype() == DType::String) {
          tensor = Tensor(tensor.strings(), tensor.shape());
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
    for (Register& input : state.registers) keep_strings(input.value, state);
    latest.clear();
    for (int entry = 0, stages = 1; entry != Stage::kEnd; ++stages) {
      if (state.checkpoint) co_await (*state.checkpoint)();
      const std::shared_ptr<Variant> variant = co_await variants.find(entry, state.registers);
      if (latest.size() < kStagesBetweenWaits && !std::ranges::count(latest, variant)) {
        latest.push_back(variant);
      }
      co_await run_stage(*variant, state, request.stays_on_device);
      entry = variant->stage.next;
      if (stages % kStagesBetweenWaits == 0) co_await bring_to_host({}, {});
    }
    std::vector<AnyValue> outputs;
    for (const int index : model.output_registers()) {
      const Register& contents = register_at(state, index);
      outputs.push_back(contents.value);
      if (contents.constant) outputs.back() = co_await contents_of(contents);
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
  for (int stage = 0; stage < std::ssize(state_->latest); ++stage) {
    state_->latest[stage]->plan->describe_steps(stage, steps);
  }
  return steps;
}

}  // namespace sanderling
