#include "sanderling/io_binding.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "base/buffer.h"
#include "base/fork.h"
#include "sanderling/process.h"

namespace sanderling {
namespace {

using Inputs = std::map<std::string, SharedValue>;
using Values = std::vector<SharedValue>;
using Results = std::optional<Values>;
/// Where an output goes: to new memory on a device, or into a target.
using Output = std::variant<Device, SharedValue>;

/// In the order in which they were bound.
using Outputs = std::vector<std::pair<std::string, Output>>;

/// Strings cannot be overwritten, so a target for them takes the result's once the run is over.
bool is_filled_by_the_run(const SharedValue& target) {
  return target.tensor().dtype() != DType::String;
}

std::vector<std::string> names_of(const Outputs& outputs) {
  const auto names = std::views::keys(outputs);
  return {names.begin(), names.end()};
}

void ask_for(const Outputs& outputs, RunOptions& options) {
  options.outputs = names_of(outputs);
  for (const auto& [name, output] : outputs) {
    if (const auto* device = std::get_if<Device>(&output)) {
      options.output_devices[name] = *device;
    } else if (const auto& target = std::get<SharedValue>(output); is_filled_by_the_run(target)) {
      options.output_tensors[name] = target.settled();
    }
  }
}

SharedValue result_of(const std::string& name, const Output& output, AnyValue computed) {
  SharedValue result(std::move(computed));
  const auto* target = std::get_if<SharedValue>(&output);
  if (!target) return result;
  try {
    if (!is_filled_by_the_run(*target)) target->assign(result.tensor());
  } catch (const Error& error) {
    fail(error.code(), "output '{}': {}", name, error.what());
  }
  return *target;
}

void synchronize_each(std::span<const Device> devices) {
  for (auto device = devices.begin(); device != devices.end(); ++device) {
    if (std::find(devices.begin(), device, *device) == device) synchronize(*device);
  }
}

}  // namespace

/// To release a value runs its owner's code, which may take locks of its own, such as Python's. So
/// what is replaced leaves the lock alive.
struct IoBinding::State {
  explicit State(Device device) : device(device) {}

  template <class Part>
  Part copy_of(const Part& part) {
    const std::lock_guard lock(mutex);
    return part;
  }

  template <class Part>
  Part exchange(Part& part, Part replacement) {
    const std::lock_guard lock(mutex);
    return std::exchange(part, std::move(replacement));
  }

  void bind_output(const std::string& name, Output output) {
    const std::lock_guard lock(mutex);
    const auto [entry, is_new] = places.try_emplace(name, outputs.size());
    if (is_new) outputs.emplace_back(name, Device());
    outputs[entry->second].second.swap(output);
  }

  void clear_outputs() {
    Outputs cleared;
    const std::lock_guard lock(mutex);
    cleared.swap(outputs);
    places.clear();
  }

  std::map<std::string, AnyValue> input_values() {
    std::map<std::string, AnyValue> values;
    const std::lock_guard lock(mutex);
    for (const auto& [name, input] : inputs) values.emplace_hint(values.end(), name, input.get());
    return values;
  }

  const Device device;
  ForkSafe<std::mutex> mutex;
  Inputs inputs;
  Outputs outputs;
  std::map<std::string, size_t> places;  // in `outputs`
  Results results;
};

IoBinding::IoBinding(const Session& session)
    : state_(std::make_unique<State>(session.device().device)) {}
IoBinding::IoBinding(IoBinding&&) noexcept = default;
IoBinding& IoBinding::operator=(IoBinding&&) noexcept = default;
IoBinding::~IoBinding() = default;

IoBinding::State& IoBinding::state() const {
  if (!state_) fail(ErrorCode::InvalidArgument, "the binding is moved from");
  return *state_;
}

void IoBinding::bind_input(const std::string& name, const SharedValue& value) {
  SharedValue other = value;
  const std::lock_guard lock(state().mutex);
  std::swap(state().inputs.try_emplace(name, value).first->second, other);
}

void IoBinding::bind_output(const std::string& name, Device device) {
  state().bind_output(name, device);
}

void IoBinding::bind_output(const std::string& name, const SharedValue& target) {
  if (target.read_only() || !std::holds_alternative<Tensor>(target.get())) {
    fail(ErrorCode::InvalidArgument, "output '{}' cannot be bound to a value that is {}", name,
         target.read_only() ? "read-only" : "no tensor");
  }
  state().bind_output(name, target);
}

void IoBinding::clear_inputs() { state().exchange(state().inputs, {}); }

void IoBinding::clear_outputs() {
  state().clear_outputs();
  state().exchange(state().results, {});
}

void IoBinding::synchronize_inputs() const {
  std::vector<Device> devices{state().device};
  for (auto& [name, value] : state().input_values()) {
    for (const Tensor& tensor : tensors_in(value)) devices.push_back(tensor.device());
  }
  synchronize_each(devices);
}

void IoBinding::synchronize_outputs() const {
  std::vector<Device> devices{state().device};
  for (const auto& [name, output] : state().copy_of(state().outputs)) {
    const auto* target = std::get_if<SharedValue>(&output);
    if (target) devices.push_back(target->tensor().device());
  }
  synchronize_each(devices);
  for (const SharedValue& result : state().copy_of(state().results).value_or(Values())) {
    AnyValue value = result.get();
    for (const Tensor& tensor : tensors_in(value)) tensor.wait();
  }
}

void IoBinding::run(Session& session, RunOptions options) {
  // First, so that the run can have their memory, or grow a cache where one of them lay.
  state().exchange(state().results, {});
  if (!options.outputs.empty() || !options.output_devices.empty() ||
      !options.output_tensors.empty()) {
    fail(ErrorCode::InvalidArgument, "with a binding, a run's options cannot choose its outputs");
  }
  const Outputs outputs = state().copy_of(state().outputs);
  if (outputs.empty()) fail(ErrorCode::InvalidArgument, "no output is bound");
  // Targets settle before the inputs are read, so that a value that is both is one tensor.
  ask_for(outputs, options);
  std::vector<AnyValue> computed = session.run_any(state().input_values(), options);
  std::vector<SharedValue> results;
  results.reserve(computed.size());
  for (size_t i = 0; i < computed.size(); ++i) {
    results.push_back(result_of(outputs[i].first, outputs[i].second, std::move(computed[i])));
  }
  state().exchange(state().results, Results(std::move(results)));
}

std::vector<std::string> IoBinding::output_names() const {
  return names_of(state().copy_of(state().outputs));
}

std::vector<SharedValue> IoBinding::outputs() const {
  Results results = state().copy_of(state().results);
  if (!results) fail(ErrorCode::InvalidArgument, "there are no outputs until a run has succeeded");
  return *std::move(results);
}

}  // namespace sanderling
