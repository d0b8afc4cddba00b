#include "base/background.h"

#include "base/web/value.h"

namespace sanderling {

namespace host {
SANDERLING_IMPORT("rest") js::Handle rest(int milliseconds);
/// Gives a promise of a function, which the job must call when it is done.
SANDERLING_IMPORT("takeTurn") js::Handle take_turn();
}  // namespace host

namespace {

size_t jobs = 0;

js::Detached work(std::function<Task<>()> job) {
  ++jobs;
  const js::Value end_turn = co_await js::Value::take(host::take_turn());
  try {
    co_await job();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody waits to hear of it
  }
  --jobs;
  end_turn.call("call");
}

}  // namespace

void in_background(std::function<Task<>()> job) {
  if (jobs < kMostBackgroundJobs) work(std::move(job));
}

Task<> rest(int milliseconds) { co_await js::Value::take(host::rest(milliseconds)); }

}  // namespace sanderling
