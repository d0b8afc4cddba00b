// Inputs and outputs that are named once for many runs.
#include <algorithm>

#include "ort/session.h"
#include "ort/tables.h"
#include "sanderling/process.h"

struct OrtIoBinding {
  /// An output keeps its place when it is bound again.
  void bind(sanderling::ort::Output output) {
    const auto found = std::ranges::find(outputs, output.name, &sanderling::ort::Output::name);
    (found == outputs.end() ? outputs.emplace_back() : *found) = std::move(output);
    results.clear();
  }

  const sanderling::Device device;
  std::map<std::string, OrtValue> inputs;
  std::vector<sanderling::ort::Output> outputs;
  mutable std::vector<OrtValue> results;
};

namespace sanderling::ort {
namespace {

void list_names(const OrtIoBinding& binding, OrtAllocator& allocator, char*& text,
                size_t*& lengths) {
  std::string all;
  for (const Output& output : binding.outputs) all += output.name;
  text = binding.outputs.empty() ? nullptr : copy_of(all, allocator);
  lengths = static_cast<size_t*>(allocate(allocator, binding.outputs.size() * sizeof(size_t)));
  for (size_t i = 0; i < binding.outputs.size(); ++i) lengths[i] = binding.outputs[i].name.size();
}

/// Before a run, an output that has no target is an empty optional.
OrtValue bound_value(const OrtIoBinding& binding, size_t index) {
  if (index < binding.results.size()) return binding.results[index];
  return binding.outputs[index].target.value_or(value_of(AnyValue(), {}));
}

}  // namespace

void add_bindings(OrtApi& api) {
  using Binding = OrtIoBinding;
  api.CreateIoBinding = Guarded([](const OrtSession& session, Binding*& out) {
    out = new Binding{session->native.device().device};
  });
  api.ReleaseIoBinding = kDelete;
  api.BindInput = Guarded([](Binding& binding, Text name, const OrtValue& value) {
    binding.inputs.insert_or_assign(name, value);
  });
  api.BindOutput = Guarded(
      [](Binding& binding, Text name, const OrtValue& value) { binding.bind({name, value}); });
  api.BindOutputToDevice = Guarded([](Binding& binding, Text name, const OrtMemoryInfo& place) {
    binding.bind({name, std::nullopt, place.device_beside(binding.device)});
  });
  api.ClearBoundInputs = [](Binding* binding) noexcept { binding->inputs.clear(); };
  api.ClearBoundOutputs = [](Binding* binding) noexcept {
    binding->outputs.clear();
    binding->results.clear();
  };
  api.RunWithBinding =
      Guarded([](const OrtSession& session, const OrtRunOptions* options, const Binding& binding) {
        // First, so that the run can have their memory.
        binding.results.clear();
        // Targets settle before the inputs are read, so that a value that is both is one tensor.
        for (const Output& output : binding.outputs) {
          if (output.target && is_plain_tensor(*output.target))
            (*output.target)->elements->settled();
        }
        Inputs inputs;
        for (const auto& [name, value] : binding.inputs) {
          inputs.emplace_hint(inputs.end(), name, native_of(value));
        }
        binding.results = run(session, options, inputs, binding.outputs, true);
      });
  api.GetBoundOutputNames = Guarded([](const Binding& binding, OrtAllocator& allocator, char*& text,
                                       size_t*& lengths, size_t& count) {
    list_names(binding, allocator, text, lengths);
    count = binding.outputs.size();
  });
  api.GetBoundOutputValues =
      Guarded([](const Binding& binding, OrtAllocator& allocator, OrtValue**& out, size_t& count) {
        count = binding.outputs.size();
        out = static_cast<OrtValue**>(allocate(allocator, count * sizeof(OrtValue*)));
        for (size_t i = 0; i < count; ++i) out[i] = new OrtValue(bound_value(binding, i));
      });
  api.SynchronizeBoundInputs = Guarded([](Binding& binding) { synchronize(binding.device); });
  api.SynchronizeBoundOutputs = Guarded([](Binding& binding) {
    synchronize(binding.device);
    for (const OrtValue& result : binding.results) {
      if (result->elements) result->elements->tensor().wait();
    }
  });
}

}  // namespace sanderling::ort
