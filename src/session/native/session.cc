#include "sanderling/session.h"

#include "base/native/platform.h"
#include "session/native/blocking.h"
#include "session/native/model_folder.h"

namespace sanderling {

namespace {

/// All that a model was loaded from, so that it can be loaded again without its files.
class Contents {
 public:
  explicit Contents(const std::filesystem::path& path)
      : open_(files_beside(path)), model_(open_file(path)) {}
  explicit Contents(std::shared_ptr<const Source> model)
      : open_(files_beside(std::nullopt)), model_(std::move(model)) {}

  Task<> load_into(SessionCore& core) {
    return core.load(model_, [this](const std::string& name) { return external(name); });
  }

 private:
  Task<std::shared_ptr<const Source>> external(const std::string& name) {
    std::shared_ptr<const Source>& source = external_[name];
    if (!source) source = open_(name).get();
    co_return source;
  }

  FileOpener open_;
  std::shared_ptr<const Source> model_;
  std::map<std::string, std::shared_ptr<const Source>> external_;
};

}  // namespace

struct Session::State : Blocking {
  State(const SessionOptions& options, Contents given, const std::string& path)
      : Blocking(std::make_unique<SessionCore>(options), options.memory_limit),
        contents(std::move(given)) {
    reload = [this, options] {
      auto core = std::make_unique<SessionCore>(options);
      contents.load_into(*core).get();
      return core;
    };
    open([&] { return contents.load_into(core()); }, options.providers, path);
  }

  Contents contents;
};

Session::Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : state_(std::make_unique<State>(options, Contents(model), shown(model))) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options,
                 std::shared_ptr<const void> owner)
    : state_(std::make_unique<State>(options, Contents(source_in_memory(model, std::move(owner))),
                                     "")) {}

Session::State& Session::state() const {
  if (!state_) fail(ErrorCode::InvalidArgument, "the session is default-constructed or moved from");
  return *state_;
}

const ModelInfo& Session::model() const { return state().core().model(); }
const DeviceInfo& Session::device() const { return state().core().primary().device(); }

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
