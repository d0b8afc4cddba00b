#include "session/native/blocking.h"

#include <new>

#include "base/denormals.h"
#include "sanderling/process.h"
#include "session/native/providers.h"
#include "session/native/targets.h"

namespace sanderling {
namespace {

/// It holds copies, so that listing the sessions touches none of them.
struct Roll {
  ForkSafe<std::mutex> mutex;
  std::map<uint64_t, LiveSession> sessions;
  uint64_t last_id = 0;
};

/// Never destroyed, as a session may outlive any static object.
Roll& roll() {
  static auto* roll = new Roll;
  return *roll;
}

/// Before any fork can find it half made.
[[maybe_unused]] const Roll& kRoll = roll();

struct Raised {
  explicit Raised(std::atomic<bool>& flag) : flag(flag) { flag = true; }
  Raised(const Raised&) = delete;
  ~Raised() { flag = false; }
  std::atomic<bool>& flag;
};

}  // namespace

std::vector<LiveSession> live_sessions() {
  const std::lock_guard lock(roll().mutex);
  std::vector<LiveSession> sessions;
  for (const auto& [id, session] : roll().sessions) sessions.push_back(session);
  return sessions;
}

Blocking::Blocking(std::unique_ptr<SessionCore> core, uint64_t memory_limit)
    : core_(core.release()), budget_(new Budget{memory_limit}) {}

Blocking::~Blocking() {
  if (!in_use_ && !(memory_ && is_inherited(memory_->device().kind))) {
    const auto device_turn = hold_device();
    delete &core();
  }
  const std::lock_guard lock(roll().mutex);
  roll().sessions.erase(id_);
}

void Blocking::open(const std::function<Task<>()>& load,
                    const std::vector<ProviderChoice>& providers, const std::string& path) {
  exclusively([&] {
    load().get();
    core().start(start_accelerator(providers, core()));
  });
  memory_ = core().primary().memory();
  exclusively([&] { core().prepare().get(); });

  const std::lock_guard lock(roll().mutex);
  id_ = ++roll().last_id;
  roll().sessions[id_] = {id_, path.empty() ? core().model().graph_name : path,
                          core().primary().device(), core().statistics()};
}

/// Sessions on one GPU share its queue.
std::unique_lock<std::recursive_mutex> Blocking::hold_device() const {
  return memory_ ? std::unique_lock(memory_->turn) : std::unique_lock<std::recursive_mutex>();
}

/// The thread that held it at a fork is not there to give it back.
void Blocking::renew_turn() {
  const std::lock_guard lock(roll().mutex);
  if (turn_forks_ == fork_count()) return;
  std::construct_at(&turn_);
  turn_forks_ = fork_count();
}

/// The old core is left as it lies, which also keeps references to its model valid.
void Blocking::replace_core() {
  if (!reload) {
    fail(ErrorCode::Unsupported,
         "this process was forked in the middle of a long step of this session: start processes "
         "with 'spawn' or 'forkserver'");
  }
  budget_.reset(new Budget{budget_->limit});
  const Spending spending(budget_);
  std::unique_ptr<SessionCore> core = reload();
  core->start(nullptr);
  core_ = core.release();
}

void Blocking::exclusively(const std::function<void()>& work) {
  if (memory_) claim_driver(memory_->device().kind);
  if (turn_forks_ != fork_count()) renew_turn();
  const std::lock_guard session_turn(turn_);
  const auto device_turn = hold_device();
  // No child can use a session that is on a GPU.
  std::optional<ForkDelay> delay;
  if (!memory_) delay.emplace(reload ? ForkDelay::Brief : ForkDelay::Long);
  try {
    if (in_use_) replace_core();
    const Raised in_use(in_use_);
    const Spending spending(budget_);
    std::optional<Denormals> denormals;
    if (core().flushes_denormals()) denormals.emplace(true);
    work();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::OutOfMemory, "the process is out of memory");
  } catch (const std::logic_error& error) {
    fail(ErrorCode::Internal, "internal error: {}", error.what());
  }
  const std::lock_guard lock(roll().mutex);
  if (id_ != 0) roll().sessions.at(id_).statistics = core().statistics();
}

std::vector<AnyValue> Blocking::run(const Feeds& inputs, const RunOptions& options,
                                    const ModelInfo& model, const Run& run) {
  // Another device is read under its own lock, and before this one's is taken.
  const auto is_foreign = [&](const Tensor& tensor) {
    return tensor && TensorAccess::buffer(tensor)->memory &&
           TensorAccess::buffer(tensor)->memory != memory_;
  };
  std::optional<Feeds> fetched;
  for (const auto& [name, input] : inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input); tensor && !is_foreign(*tensor)) continue;
    if (!fetched) fetched = inputs;
    for (Tensor& tensor : tensors_in(fetched->at(name))) {
      if (!is_foreign(tensor)) continue;
      if (memory_ && tensor.device().kind != memory_->device().kind) {
        fail(ErrorCode::InvalidArgument,
             "input '{0}' is on {1}, and this session runs on {2}: copy it there first, with "
             "OrtValue.to(\"{2}\", {3}) or Tensor::to",
             name, name_of(tensor.device().kind), name_of(memory_->device().kind),
             memory_->device().index);
      }
      tensor = tensor.to({});
    }
  }
  const Checkpoint checkpoint = [&]() -> Task<> {
    if (*options.cancel) fail(ErrorCode::Cancelled, "the run was cancelled");
    co_return;
  };
  std::vector<AnyValue> outputs;
  exclusively([&] {
    outputs = run(fetched ? *fetched : inputs, options.cancel ? &checkpoint : nullptr).get();
  });
  store_in_targets(outputs, options, model);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = options.outputs.empty() ? model.outputs[i].name : options.outputs[i];
    const auto target = options.output_devices.find(name);
    if (target == options.output_devices.end() || options.output_tensors.contains(name)) continue;
    for (Tensor& tensor : tensors_in(outputs[i])) {
      if (tensor.device() != target->second) tensor = tensor.to(target->second);
    }
  }
  return outputs;
}

std::vector<StepInfo> Blocking::steps() {
  std::vector<StepInfo> steps;
  exclusively([&] { steps = core().steps(); });
  return steps;
}

Statistics Blocking::statistics() {
  Statistics statistics;
  exclusively([&] { statistics = core().statistics(); });
  return statistics;
}

std::shared_ptr<const Source> source_in_memory(std::span<const std::byte> bytes,
                                               std::shared_ptr<const void> owner) {
  if (owner) return source_of({bytes, std::move(owner)});
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return source_of({*copy, copy});
}

std::vector<Tensor> as_tensors(std::vector<AnyValue> outputs) {
  std::vector<Tensor> tensors;
  for (AnyValue& output : outputs) {
    if (!std::holds_alternative<Tensor>(output)) {
      fail(ErrorCode::InvalidArgument, "output {} is a sequence or an empty optional: use run_any",
           tensors.size());
    }
    tensors.push_back(std::get<Tensor>(std::move(output)));
  }
  return tensors;
}

}  // namespace sanderling
