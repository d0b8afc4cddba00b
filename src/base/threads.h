// What the thread pool needs from the platform. native/ and web/ each have an implementation.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

namespace sanderling {

/// A page's own thread may never wait for another, so there threads last as long as the module.
#ifdef __wasm__
constexpr bool kThreadsCanEnd = false;
#else
constexpr bool kThreadsCanEnd = true;
#endif

/// The processors that this process may run on.
int available_cores();

/// Releasing the result waits for the thread to end. In a browser it may start late, or never.
std::shared_ptr<void> start_thread(std::function<void()> work);

/// Sleeps for little more than this. Only natively.
void nap(std::chrono::microseconds time);

/// Returns when woken, or at once if the word does not have this value.
void sleep_while(std::atomic<uint32_t>& word, uint32_t value);
void wake_all(std::atomic<uint32_t>& word);

}  // namespace sanderling
