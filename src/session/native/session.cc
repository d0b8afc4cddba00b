#include "sanderling/session.h"

#include "base/native/platform.h"
#include "session/native/blocking.h"
#include "session/native/model_folder.h"

namespace sanderling {

struct Session::State : Blocking {
  State(const SessionOptions& options, const std::shared_ptr<const Source>& source,
        const std::optional<std::filesystem::path>& file)
      : Blocking(std::make_unique<SessionCore>(options), options.memory_limit) {
    open([&] { return core().load(source, files_beside(file)); }, options.providers,
         file ? shown(*file) : "");
  }
};

Session::Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : state_(std::make_unique<State>(options, open_file(model), model)) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options,
                 std::shared_ptr<const void> owner)
    : state_(std::make_unique<State>(options, source_in_memory(model, std::move(owner)),
                                     std::nullopt)) {}

Session::State& Session::state() const {
  if (!state_) fail(ErrorCode::InvalidArgument, "the session is default-constructed or moved from");
  return *state_;
}

const ModelInfo& Session::model() const { return state().core().model(); }
const DeviceInfo& Session::device() const { return state().core().primary().device(); }

std::vector<AnyValue> Session::run_any(const std::map<std::string, AnyValue>& inputs,
                                       const RunOptions& options) {
  return state().run(inputs, options, model(), [&](const Feeds& feeds, const Checkpoint* pause) {
    return state_->core().run(feeds, options, pause);
  });
}

std::vector<Tensor> Session::run(const std::map<std::string, Tensor>& inputs,
                                 const RunOptions& options) {
  return as_tensors(run_any({inputs.begin(), inputs.end()}, options));
}

std::vector<StepInfo> Session::steps() const { return state().steps(); }
Statistics Session::statistics() const { return state().statistics(); }

}  // namespace sanderling
