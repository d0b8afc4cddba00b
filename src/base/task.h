// Work that can wait without blocking. A browser reads files, builds pipelines and reads the GPU
// back only asynchronously, so everything that leads to one of those is a coroutine.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "base/fail.h"

namespace sanderling {

namespace detail {

template <class T>
struct Result {
  std::optional<T> result;
  void return_value(T value) { result = std::move(value); }
  T take() { return std::move(*result); }
};

template <>
struct Result<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

/// Starts when it is called, and runs until something it awaits is not ready. Await or finish it
/// before its reference arguments go out of scope.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::Result<T> {
    std::coroutine_handle<> waiter = std::noop_coroutine();
    std::exception_ptr error;

    // With suspend_never the compiler emits each body twice: to start it, and to resume it.
    struct StartAtOnce : std::suspend_always {
      [[gnu::noinline]] void await_suspend(std::coroutine_handle<> task) noexcept { task.resume(); }
    };
    struct WakeWaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> done) noexcept {
        return done.promise().waiter;
      }
    };
    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    StartAtOnce initial_suspend() { return {}; }
    WakeWaiter final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool done() const { return handle_.done(); }
  /// The result of a task that is done. Native sources and devices never suspend, so their tasks
  /// are done when the call returns.
  T get() {
    if (!done()) fail(ErrorCode::Internal, "a blocking call met work that is still waiting");
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

  bool await_ready() const { return done(); }
  void await_suspend(std::coroutine_handle<> waiter) { handle_.promise().waiter = waiter; }
  T await_resume() { return get(); }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}
  std::coroutine_handle<promise_type> handle_;
};

}  // namespace sanderling
