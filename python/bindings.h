// What the parts of the extension share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <thread>

#include "sanderling/sanderling.h"

namespace sanderling {

namespace nb = nanobind;

/// Before version 3.14, Python ends a daemon thread that asks for the GIL at exit by unwinding its
/// stack, which aborts the process at the first destructor. Such a thread sleeps here instead.
template <class TakeGil>
auto unless_exiting(const TakeGil& take_gil) {
  try {
    return take_gil();
  } catch (...) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

/// Gives up the GIL for as long as it lives.
class Unlocked {
 public:
  Unlocked() = default;
  Unlocked(const Unlocked&) = delete;
  ~Unlocked() {
    unless_exiting([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Every call that may wait for a session gives up the GIL first, because a running session may
/// need the GIL to let go of a borrowed array.
using WithoutGil = nb::call_guard<Unlocked>;

/// So does its destructor, which may wait for the GPU.
template <class AnySession>
struct Held : AnySession {
  explicit Held(AnySession session) : AnySession(std::move(session)) {}
  Held(Held&&) = default;
  ~Held() {
    if (!*this) return;
    const Unlocked unlocked;
    AnySession::operator=(AnySession());
  }
};

/// From the bytes that `os.fsencode` gives.
inline std::filesystem::path path_of(const nb::bytes& path) {
  return std::string(path.c_str(), path.size());
}

void bind_model(nb::module_& m);
void bind_reports(nb::module_& m);
void bind_adapters(nb::module_& m);
void bind_addresses(nb::module_& m);
void bind_io_binding(nb::module_& m);
void bind_training(nb::module_& m);

}  // namespace sanderling
