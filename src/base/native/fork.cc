#include "base/fork.h"

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "base/native/platform.h"

namespace sanderling {
namespace {

using namespace std::chrono_literals;

constexpr auto kNap = 100us;

/// Lets no thread in while a fork waits for those that are inside.
struct Gate {
  const std::chrono::milliseconds patience;
  std::atomic<int> inside = 0, forks_waiting = 0;
};

/// By patience, and in the order in which they close: brief work may need a lock to finish.
constinit std::array<Gate, 2> gates = {{{200ms}, {30s}}};
constinit thread_local std::array<int, 2> depths = {};

constinit std::atomic<uint32_t> forks = 0;
/// A bit for each kind of device.
constinit std::atomic<uint32_t> claimed = 0, inherited = 0;

uint32_t bit_of(DeviceKind driver) { return 1U << static_cast<int>(driver); }

void before_fork() {
  for (size_t i = 0; i < gates.size(); ++i) {
    ++gates[i].forks_waiting;
    const auto deadline = std::chrono::steady_clock::now() + gates[i].patience;
    while (gates[i].inside > int{depths[i] > 0} && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kNap);
    }
  }
}

void in_parent() {
  for (Gate& gate : gates) --gate.forks_waiting;
}

void in_child() {
  for (size_t i = 0; i < gates.size(); ++i) {
    gates[i].inside = depths[i] > 0;
    gates[i].forks_waiting = 0;
  }
  inherited = claimed.load();
  ++forks;
}

[[maybe_unused]] const bool kWatching = (on_fork(before_fork, in_parent, in_child), true);

}  // namespace

uint32_t fork_count() { return forks; }

void ForkDelay::begin(Patience patience) {
  if (depths[patience]++ > 0) return;
  Gate& gate = gates[patience];
  for (++gate.inside; gate.forks_waiting > 0; ++gate.inside) {
    --gate.inside;
    while (gate.forks_waiting > 0) std::this_thread::sleep_for(kNap);
  }
}

void ForkDelay::end(Patience patience) {
  if (--depths[patience] == 0) --gates[patience].inside;
}

bool is_inherited(DeviceKind driver) { return inherited & bit_of(driver); }

void claim_driver(DeviceKind driver) {
  if (is_inherited(driver)) {
    fail(ErrorCode::ProviderUnavailable,
         "{} was started before this process was forked, and a GPU's driver does not survive that: "
         "start processes with 'spawn' or 'forkserver', or use the GPU only after the fork",
         name_of(driver));
  }
  claimed |= bit_of(driver);
}

}  // namespace sanderling
