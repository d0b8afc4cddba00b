#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sanderling/session.h"
#include "sanderling/shared_value.h"

namespace sanderling {

/// The inputs and outputs of many runs, named once. Each run reads the inputs as they are then, and
/// checks all names against its model. Any thread may use it; a run keeps to the bindings that it
/// began with.
class IoBinding {
 public:
  /// It notes the session's device, and may outlive the session.
  explicit IoBinding(const Session& session);
  IoBinding(IoBinding&&) noexcept;
  IoBinding& operator=(IoBinding&&) noexcept;
  ~IoBinding();

  /// To bind a name again replaces its binding. An output keeps its place in the order.
  void bind_input(const std::string& name, const SharedValue& value);
  /// Each run leaves the output in new memory on this device.
  void bind_output(const std::string& name, Device device = {});
  /// Each run writes the output into this tensor, which must have its type and shape.
  void bind_output(const std::string& name, const SharedValue& target);
  void clear_inputs();
  /// Lets go of the results too.
  void clear_outputs();

  /// These wait for CUDA, where another library's stream may still be using what is bound.
  void synchronize_inputs() const;
  /// It also waits for the results of a run that did not, and throws what that failed with.
  void synchronize_outputs() const;

  /// The options may not speak of outputs, as the bindings do that.
  void run(Session& session, RunOptions options = {});

  /// In the order in which they were first bound.
  std::vector<std::string> output_names() const;
  /// The latest run's results, in that order. An output that has a target is that very value.
  /// Throws unless the latest run succeeded.
  std::vector<SharedValue> outputs() const;

 private:
  struct State;
  State& state() const;
  std::unique_ptr<State> state_;
};

}  // namespace sanderling
