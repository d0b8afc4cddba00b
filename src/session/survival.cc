#include "session/survival.h"

namespace sanderling {
namespace {

/// Out of line, as reason_from in choice.cc explains.
[[gnu::noinline]] Task<std::optional<Error>> failure_of(Task<> work) {
  std::optional<Error> failure;
  try {
    co_await work;
  } catch (const Error& error) {
    failure = error;
  }
  co_return failure;
}

bool has_lost_device(const SessionCore& session) {
  const std::shared_ptr<DeviceMemory> memory = session.primary().memory();
  return memory && memory->is_lost();
}

}  // namespace

bool may_survive(const SessionCore& session, const Error& failure) {
  const ErrorCode code = failure.code();
  return (code == ErrorCode::DeviceFailure || code == ErrorCode::OutOfMemory) &&
         session.primary().memory() && !session.trains();
}

Task<> survive(SessionCore& session, Error failure, const Move& move, Feeds& inputs,
               const std::function<Task<>()>& attempt) {
  const size_t home = session.place;
  bool repeats = attempt != nullptr;
  if (repeats) repeats = !co_await failure_of(fetch_foreign(inputs, nullptr));
  // A device that the repeat loses again is not worth a third try.
  for (bool is_first = true; may_survive(session, failure); is_first = false) {
    const bool reopens = is_first && has_lost_device(session);
    if (!reopens && !(repeats && session.may_move)) break;
    const std::string failed = session.primary().device().name;
    const bool is_stuck =
        (co_await failure_of(move(session.place + (reopens ? 0 : 1)))).has_value();
    if (is_stuck) break;
    session.context().log.write(
        LogLevel::Warning, text("the session starts again on {2}, since {0} failed: {1}", failed,
                                failure.what(), session.primary().device().name));
    if (!repeats) throw failure;
    const std::optional<Error> again = co_await failure_of(attempt());
    if (!again) co_return;
    failure = *again;
  }
  if (session.place != home) co_await failure_of(move(home));
  throw failure;
}

Task<> fetch_foreign(Feeds& inputs, const DeviceMemory* own) {
  for (auto& [name, input] : inputs) {
    for (Tensor& tensor : tensors_in(input)) {
      const DeviceMemory* memory = TensorAccess::buffer(tensor)->memory.get();
      if (memory && memory != own) tensor = co_await to_host(tensor);
    }
  }
}

}  // namespace sanderling
