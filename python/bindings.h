// What the parts of the extension share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "sanderling/sanderling.h"

namespace sanderling {

namespace nb = nanobind;

/// Every call that takes a session's lock gives up the GIL first, because a running session may
/// need the GIL to let go of a borrowed array.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// So does its destructor, which waits for its turn on the GPU.
template <class AnySession>
struct Held : AnySession {
  explicit Held(AnySession session) : AnySession(std::move(session)) {}
  Held(Held&&) = default;
  ~Held() {
    if (!*this) return;
    const nb::gil_scoped_release unlocked;
    AnySession::operator=(AnySession());
  }
};

/// From the bytes that `os.fsencode` gives.
inline std::filesystem::path path_of(const nb::bytes& path) {
  return std::string(path.c_str(), path.size());
}

void bind_addresses(nb::module_& m);
void bind_io_binding(nb::module_& m);
void bind_training(nb::module_& m);

}  // namespace sanderling
