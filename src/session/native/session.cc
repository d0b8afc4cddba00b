#include "sanderling/session.h"

#include <new>

#include "base/native/file.h"
#include "session/native/model_folder.h"
#include "session/native/providers.h"

namespace sanderling {
namespace {

FileOpener files_beside(std::optional<std::filesystem::path> model) {
  return [model = std::move(model)](
             const std::string& location) -> Task<std::shared_ptr<const Source>> {
    if (model) co_return open_beside(*model, location);
    fail(ErrorCode::InvalidArgument,
         "its data is in the external file '{}', so the model must be loaded by its path",
         location);
  };
}

}  // namespace

struct Session::State {
  std::mutex turn;
  std::unique_ptr<SessionCore> core;
  std::shared_ptr<DeviceMemory> memory;

  State(const SessionOptions& options, std::shared_ptr<const Source> source,
        std::optional<std::filesystem::path> file)
      : core(std::make_unique<SessionCore>(options)) {
    exclusively([&] {
      core->load(std::move(source), files_beside(std::move(file))).get();
      core->start(start_accelerator(options.providers, *core));
    });
    memory = core->primary().memory();
  }
  State(const State&) = delete;
  ~State() {
    const auto device_turn = hold_device();
    core.reset();
  }

  /// Sessions on one GPU share its queue.
  std::unique_lock<std::recursive_mutex> hold_device() const {
    return memory ? std::unique_lock(memory->turn) : std::unique_lock<std::recursive_mutex>();
  }

  void exclusively(const std::function<void()>& work) {
    const std::lock_guard session_turn(turn);
    const auto device_turn = hold_device();
    try {
      work();
    } catch (const std::bad_alloc&) {
      fail(ErrorCode::OutOfMemory, "the process is out of memory");
    } catch (const std::logic_error& error) {
      fail(ErrorCode::Internal, "internal error: {}", error.what());
    }
  }
};

Session::Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : state_(std::make_unique<State>(options, open_file(model), model)) {
  state_->exclusively([&] { state_->core->prepare().get(); });
}

Session::Session(std::span<const std::byte> model, const SessionOptions& options,
                 std::shared_ptr<const void> owner) {
  if (!owner) {
    const auto copy = std::make_shared<std::vector<std::byte>>(model.begin(), model.end());
    model = *copy;
    owner = copy;
  }
  state_ = std::make_unique<State>(options, source_of({model, std::move(owner)}), std::nullopt);
  state_->exclusively([&] { state_->core->prepare().get(); });
}

Session::State& Session::state() const {
  if (!state_) fail(ErrorCode::InvalidArgument, "the session is default-constructed or moved from");
  return *state_;
}

const ModelInfo& Session::model() const { return state().core->model(); }
const DeviceInfo& Session::device() const { return state().core->primary().device(); }

std::vector<AnyValue> Session::run_any(const std::map<std::string, AnyValue>& inputs,
                                       const RunOptions& options) {
  std::vector<AnyValue> outputs;
  // Another device is read under its own lock, and before this one's is taken.
  const auto is_foreign = [&](const Tensor& tensor) {
    return tensor && TensorAccess::buffer(tensor)->memory &&
           TensorAccess::buffer(tensor)->memory != state().memory;
  };
  std::optional<std::map<std::string, AnyValue>> fetched;
  for (const auto& [name, input] : inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input); tensor && !is_foreign(*tensor)) continue;
    if (!fetched) fetched = inputs;
    for (Tensor& tensor : tensors_in(fetched->at(name))) {
      if (is_foreign(tensor)) tensor = tensor.to({});
    }
  }
  const Checkpoint checkpoint = [&]() -> Task<> {
    if (*options.cancel) fail(ErrorCode::Cancelled, "the run was cancelled");
    co_return;
  };
  state().exclusively([&] {
    outputs =
        state_->core
            ->run(fetched ? *fetched : inputs, options, options.cancel ? &checkpoint : nullptr)
            .get();
  });
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name =
        options.outputs.empty() ? model().outputs[i].name : options.outputs[i];
    const auto target = options.output_devices.find(name);
    if (target == options.output_devices.end()) continue;
    for (Tensor& tensor : tensors_in(outputs[i])) {
      if (tensor.device() != target->second) tensor = tensor.to(target->second);
    }
  }
  return outputs;
}

std::vector<Tensor> Session::run(const std::map<std::string, Tensor>& inputs,
                                 const RunOptions& options) {
  std::vector<Tensor> tensors;
  for (AnyValue& output : run_any({inputs.begin(), inputs.end()}, options)) {
    if (!std::holds_alternative<Tensor>(output)) {
      fail(ErrorCode::InvalidArgument, "output {} is a sequence or an empty optional: use run_any",
           tensors.size());
    }
    tensors.push_back(std::get<Tensor>(std::move(output)));
  }
  return tensors;
}

std::vector<StepInfo> Session::steps() const {
  const std::lock_guard turn(state().turn);
  return state_->core->steps();
}

Statistics Session::statistics() const {
  const std::lock_guard turn(state().turn);
  return state_->core->statistics();
}

}  // namespace sanderling
