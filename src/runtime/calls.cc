#include "runtime/calls.h"

#include <chrono>

namespace sanderling {
namespace {

constexpr const char* kKernel = "host";

Origin origin_of(const Call& call) { return call.origin ? *call.origin : Origin{"", "Call"}; }

/// A sequence is left out, as it may have any number of tensors.
std::vector<TensorInfo> infos_of(std::span<const AnyValue> values) {
  std::vector<TensorInfo> infos;
  for (const AnyValue& value : values) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor) infos.push_back({tensor->dtype(), tensor->shape()});
  }
  return infos;
}

template <class Work>
auto naming_errors(const Call& call, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", describe_origin(call), error.what());
  }
}

}  // namespace

std::string describe_origin(const Call& call) {
  const Origin origin = origin_of(call);
  return text("node '{}' ({})", origin.name, origin.op_type);
}

void rearrange(const Call& call, std::vector<Register>& values) {
  if (values.size() < call.results.size()) values.resize(call.results.size());
  naming_errors(call, [&] { call.rearrange(values); });
}

std::vector<AnyValue> compute(const Call& call, std::span<AnyValue> arguments, RunState& state) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<AnyValue> results = naming_errors(call, [&] { return call.function(arguments); });
  if (!state.profile) return results;
  const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
  const Origin origin = origin_of(call);
  state.profile->push_back({name_of(DeviceKind::Cpu), origin.name, origin.op_type, kKernel,
                            state.clock_us, took.count(), infos_of(arguments), infos_of(results)});
  state.clock_us += took.count();
  return results;
}

std::string describe_result(const AnyValue& result) {
  const auto* tensor = std::get_if<Tensor>(&result);
  return tensor ? name_of(tensor->dtype()) + describe(tensor->shape()) : "sequence";
}

StepInfo describe_step(const Call& call, int stage, std::string result, bool is_fallback) {
  const Origin origin = origin_of(call);
  return {stage,
          name_of(DeviceKind::Cpu),
          origin.op_type,
          kKernel,
          {origin.name},
          std::move(result),
          is_fallback ? call.reason : ""};
}

}  // namespace sanderling
