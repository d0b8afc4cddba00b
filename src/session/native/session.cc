#include "sanderling/session.h"

#include "base/native/platform.h"
#include "session/native/blocking.h"
#include "session/native/contents.h"

namespace sanderling {

struct Session::State : Blocking {
  template <class Model>
  static std::unique_ptr<State> of(const Model& model, SessionOptions options,
                                   const std::string& path) {
    Contents contents(model, options);
    return std::make_unique<State>(options, std::move(contents), path);
  }

  State(const SessionOptions& options, Contents given, const std::string& path)
      : Blocking(std::make_unique<SessionCore>(options), options.memory_limit),
        contents(std::move(given)) {
    reload = [this, options] {
      auto core = std::make_unique<SessionCore>(options);
      contents.load_into(*core, options).get();
      return core;
    };
    open([&] { return contents.load_into(core(), options); }, options.providers, path);
  }

  Contents contents;
};

Session::Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : state_(State::of(model, options, shown(model))) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options,
                 std::shared_ptr<const void> owner)
    : state_(State::of(source_in_memory(model, std::move(owner)), options, "")) {}

Session::State& Session::state() const {
  if (!state_) fail(ErrorCode::InvalidArgument, "the session is default-constructed or moved from");
  return *state_;
}

const ModelInfo& Session::model() const { return state().core().model(); }
const DeviceInfo& Session::device() const { return state().device(); }
void Session::allow_fallback(bool allowed) { state().core().may_move = allowed; }

std::vector<AnyValue> Session::run_any(const std::map<std::string, AnyValue>& inputs,
                                       const RunOptions& options) {
  return state().run(inputs, options, model(), [&](const Feeds& feeds, const Checkpoint* pause) {
    return state_->core().run(feeds, options, pause, nullptr);
  });
}

std::vector<Tensor> Session::run(const std::map<std::string, Tensor>& inputs,
                                 const RunOptions& options) {
  return as_tensors(run_any({inputs.begin(), inputs.end()}, options));
}

std::vector<StepInfo> Session::steps() const { return state().steps(); }
Statistics Session::statistics() const { return state().statistics(); }

}  // namespace sanderling
