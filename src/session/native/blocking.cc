#include "session/native/blocking.h"

#include <charconv>
#include <new>

#include "base/counted.h"
#include "base/denormals.h"
#include "base/threads.h"
#include "sanderling/process.h"
#include "session/native/providers.h"
#include "session/native/targets.h"
#include "session/survival.h"

namespace sanderling {
namespace {

struct Roll {
  struct Entry {
    std::string name;
    const Blocking* session;
  };
  ForkSafe<std::mutex> mutex;
  std::map<uint64_t, Entry> sessions;
  uint64_t last_id = 0;
};

/// Never destroyed, as a session may outlive any static object.
Roll& roll() {
  static auto* roll = new Roll;
  return *roll;
}

/// Before any fork can find it half made.
[[maybe_unused]] const Roll& kRoll = roll();

/// A few more than the cores keep those busy while a seat changes hands; many more would only slow
/// each other. A GPU needs few, and each has a workspace in its memory.
int seat_count_for(const SessionCore& core) {
  constexpr const char* kKey = "session.max_concurrent_runs";
  constexpr int kMostOnGpu = 4;
  const auto entry = core.config().find(kKey);
  if (entry == core.config().end()) {
    const int cores = available_cores();
    return std::min(cores + (cores + 3) / 4, core.primary().memory() ? kMostOnGpu : kMostSeats);
  }
  const std::string& given = entry->second;
  int count = 0;
  const char* end = std::from_chars(given.data(), given.data() + given.size(), count).ptr;
  if (end != given.data() + given.size() || count < 1 || count > kMostSeats) {
    fail(ErrorCode::InvalidArgument, "{} must be from 1 to {}, not '{}'", kKey, kMostSeats, given);
  }
  return count;
}

}  // namespace

std::vector<LiveSession> live_sessions() {
  const std::lock_guard lock(roll().mutex);
  std::vector<LiveSession> sessions;
  for (const auto& [id, entry] : roll().sessions) {
    sessions.push_back({id, entry.name, entry.session->device(), entry.session->statistics()});
  }
  return sessions;
}

Blocking::Threads::Threads(Blocking& session, int seat_count)
    : seats(seat_count, [this, &session] {
        int seat = current_seat();
        session.latest_seat_.compare_exchange_strong(seat, 0);
        session.work_in_seat(*this, [&] { session.core().vacate(); });
      }) {}

Blocking::Blocking(std::unique_ptr<SessionCore> core, uint64_t memory_limit)
    : threads_(new Threads(*this, seat_count_)),
      core_(core.release()),
      budget_(new Budget{memory_limit}) {}

Blocking::~Blocking() {
  {
    const std::lock_guard lock(roll().mutex);
    roll().sessions.erase(id_);
  }
  const Threads* threads = threads_;
  const bool is_parents = threads->forks != fork_count();
  if (inheritance_ == Inheritance::HalfChanged || (is_parents && threads->working > 0)) return;
  if (!is_parents) delete threads;
  if (!(memory_ && is_inherited(memory_->device().kind))) delete &core();
}

void Blocking::open(const std::function<Task<>()>& load,
                    const std::vector<ProviderChoice>& providers, const std::string& path) {
  for (const ProviderChoice& choice : providers) {
    providers_.push_back(in_our_terms(choice, kSystemsProvider, core().context().log));
  }
  exclusively([&] { start(std::nullopt, load); });
  if (reload) seat_count_ = seat_count_for(core());
  delete threads_.exchange(new Threads(*this, seat_count_));
  exclusively([&] {
    const auto prepare = [&] { core().prepare().get(); };
    try {
      prepare();
    } catch (const Error& failure) {
      Feeds none;
      survive(failure, none, prepare);
    }
  });

  const std::lock_guard lock(roll().mutex);
  id_ = ++roll().last_id;
  roll().sessions[id_] = {path.empty() ? core().model().graph_name : path, this};
}

void Blocking::start(std::optional<size_t> moves_from, const std::function<Task<>()>& load) {
  start_provider(core(), providers_, moves_from, load);
  memory_ = core().primary().memory();
  moves_ += moves_from ? 1 : 0;
  const DeviceInfo& now = core().primary().device();
  const auto known = std::ranges::find_if(devices_, [&](const DeviceInfo& old) {
    return old.device == now.device && old.name == now.name;
  });
  device_ = known == devices_.end() ? &devices_.emplace_back(now) : &*known;
}

void Blocking::survive(const Error& failure, Feeds& inputs, const std::function<void()>& attempt) {
  if (!may_survive(core(), failure)) throw failure;
  const Move move = [&](size_t first_place) -> Task<> { co_return start(first_place); };
  std::function<Task<>()> repeat;
  if (attempt) repeat = [&]() -> Task<> { co_return attempt(); };
  sanderling::survive(core(), failure, move, inputs, repeat).get();
}

Blocking::Threads& Blocking::threads() {
  if (const DeviceKind kind = device().device.kind; kind != DeviceKind::Cpu) claim_driver(kind);
  if (threads_.load()->forks != fork_count()) {
    const std::lock_guard lock(roll().mutex);
    if (const Threads* parents = threads_; parents->forks != fork_count()) {
      const bool is_whole = parents->working == 0 && inheritance_ != Inheritance::HalfChanged;
      inheritance_ = is_whole ? Inheritance::Whole : Inheritance::HalfChanged;
      threads_ = new Threads(*this, seat_count_);
    }
  }
  Threads& own = *threads_;
  if (inheritance_ != Inheritance::Settled) take_over_from_parent(own);
  return own;
}

/// A core that is half changed is left as it lies, which also keeps references to its model valid.
void Blocking::take_over_from_parent(Threads& threads) {
  const Seats::Ticket all = threads.seats.take_all(nullptr);
  if (inheritance_ == Inheritance::Whole) {
    threads.seats.vacate_others();
  } else if (inheritance_ == Inheritance::HalfChanged) {
    if (!reload) {
      fail(ErrorCode::Unsupported,
           "this process was forked in the middle of a long step of this session: start processes "
           "with 'spawn' or 'forkserver'");
    }
    budget_.reset(new Budget{budget_->limit});
    work_in_seat(threads, [&] {
      std::unique_ptr<SessionCore> core = reload();
      core->start(nullptr);
      core_ = core.release();
    });
  }
  inheritance_ = Inheritance::Settled;
}

void Blocking::work_in_seat(Threads& threads, const std::function<void()>& work) {
  // No child can use a session that is on a GPU.
  std::optional<ForkDelay> delay;
  if (!memory_) delay.emplace(reload ? ForkDelay::Brief : ForkDelay::Long);
  try {
    const Counted working(threads.working);
    const Spending spending(budget_);
    std::optional<Denormals> denormals;
    if (core().flushes_denormals()) denormals.emplace(true);
    work();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::OutOfMemory, "the process is out of memory");
  } catch (const std::logic_error& error) {
    fail(ErrorCode::Internal, "internal error: {}", error.what());
  }
}

void Blocking::exclusively(const std::function<void()>& work) {
  Threads& own = threads();
  const Seats::Ticket all = own.seats.take_all(nullptr);
  work_in_seat(own, work);
}

std::optional<Feeds> Blocking::within_reach(const Feeds& inputs) const {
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
      // After a move, the caller cannot have known where to put it.
      if (memory_ && moves_ == 0 && tensor.device().kind != memory_->device().kind) {
        fail(ErrorCode::InvalidArgument,
             "input '{0}' is on {1}, and this session runs on {2}: copy it there first, with "
             "OrtValue.to(\"{2}\", {3}) or Tensor::to",
             name, name_of(tensor.device().kind), name_of(memory_->device().kind),
             memory_->device().index);
      }
      tensor = tensor.to({});
    }
  }
  return fetched;
}

/// A run that its device fails is tried again alone: as it is if others were in its way or have
/// moved the session since, and then as survival.h says.
void Blocking::run_in_seat(const std::function<void(const Feeds&)>& run, const Feeds& inputs,
                           const RunOptions& options) {
  Threads& own = threads();
  const size_t profiled = options.profile ? options.profile->size() : 0;
  const auto attempt = [&](const Feeds& given) {
    if (latest_seat_ != current_seat()) latest_seat_ = current_seat();
    if (options.profile) options.profile->resize(profiled);
    const std::optional<Feeds> fetched = within_reach(given);
    work_in_seat(own, [&] { run(fetched ? *fetched : given); });
  };
  std::optional<Error> failure;
  int crowd = 1, moves = 0;
  {
    const Seats::Ticket seat = own.seats.take_one(options.cancel);
    try {
      return attempt(inputs);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::OutOfMemory) crowd = own.seats.warm_count();
      if (crowd <= 1 && !may_survive(core(), error)) throw;
      failure = error;
      moves = moves_;
    }
  }
  const Seats::Ticket all = own.seats.take_all(options.cancel);
  const bool may_repeat = !overwrites_an_input(inputs, options);
  if (may_repeat && (crowd > 1 || moves != moves_)) {
    own.seats.vacate_others();
    try {
      attempt(inputs);
      if (crowd > 1) own.seats.limit_for_now(crowd - 1);
      return;
    } catch (const Error& error) {
      failure = error;
    }
  }
  Feeds on_host = inputs;
  std::function<void()> repeat;
  if (may_repeat) repeat = [&] { attempt(on_host); };
  survive(*failure, on_host, repeat);
}

std::vector<AnyValue> Blocking::run(const Feeds& inputs, const RunOptions& options,
                                    const ModelInfo& model, const Run& run) {
  const Checkpoint checkpoint = [&]() -> Task<> {
    if (*options.cancel) fail(ErrorCode::Cancelled, "the run was cancelled");
    co_return;
  };
  std::vector<AnyValue> outputs;
  const Checkpoint* pause = options.cancel ? &checkpoint : nullptr;
  run_in_seat([&](const Feeds& feeds) { outputs = run(feeds, pause).get(); }, inputs, options);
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
  exclusively([&] {
    const InSeat latest(latest_seat_);
    steps = core().steps();
  });
  return steps;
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
