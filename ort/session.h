#pragma once

#include "ort/options.h"
#include "ort/trace.h"
#include "ort/value.h"
#include "sanderling/session.h"

/// Its copies are one session, so that a binding or a run on another thread can hold it.
struct OrtSession {
  struct State {
    State() = default;
    State(const State&) = delete;
    ~State();

    sanderling::Session native;
    std::map<std::string, const sanderling::ValueInfo*, std::less<>> outputs;
    std::optional<sanderling::ort::Trace> trace;
  };

  State* operator->() const { return state.get(); }

  std::shared_ptr<State> state = std::make_shared<State>();
};

namespace sanderling::ort {

using Inputs = std::map<std::string, AnyValue>;

struct Output {
  std::string name;
  /// The caller's value to write into, or else the device for a new one.
  std::optional<OrtValue> target;
  Device device;
};

OrtSession* open_session(std::span<const std::byte> model, const OrtEnv& env,
                         const OrtSessionOptions* options);

/// Gives a value for each output, which is its target if it has one. Only a `bound` run may be told
/// not to wait.
std::vector<OrtValue> run(const OrtSession& session, const OrtRunOptions* options,
                          const Inputs& inputs, std::span<const Output> outputs, bool bound);

}  // namespace sanderling::ort
