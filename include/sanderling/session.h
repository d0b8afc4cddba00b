#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sanderling/adapter.h"
#include "sanderling/error.h"
#include "sanderling/info.h"
#include "sanderling/options.h"
#include "sanderling/tensor.h"

namespace sanderling {

/// A model that is ready to run. Calls from several threads run side by side.
class Session {
 public:
  Session();
  /// The session keeps its own copy of the file, and of any external data beside it.
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});
  /// Copies the bytes. With an owner it holds that and reads them in place: they must not change.
  explicit Session(std::span<const std::byte> model, const SessionOptions& options = {},
                   std::shared_ptr<const void> owner = nullptr);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// False for a default-constructed or moved-from session, whose other members throw.
  explicit operator bool() const { return state_ != nullptr; }
  const ModelInfo& model() const;
  /// Where its provider computes: the first that started, unless that has failed since.
  const DeviceInfo& device() const;
  /// Whether a run that its GPU fails may move the session to the next provider. At first it may.
  void allow_fallback(bool allowed);

  /// Inputs may be on any device. Returns once the outputs are computed, unless
  /// RunOptions::wait is off.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs,
                          const RunOptions& options = {});
  /// The same, for models that take or give sequences and optionals.
  std::vector<AnyValue> run_any(const std::map<std::string, AnyValue>& inputs,
                                const RunOptions& options = {});

  /// The steps of the latest run, or before any run those compiled when the session was created.
  std::vector<StepInfo> steps() const;
  Statistics statistics() const;

 private:
  struct State;
  State& state() const;
  std::unique_ptr<State> state_;
};

}  // namespace sanderling
