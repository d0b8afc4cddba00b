// All that a native build asks of the operating system. posix.cc has it for Linux, macOS and iOS,
// and windows.cc for Windows. They also define available_cores, letter case and huge pages.
#pragma once

#include <filesystem>

#include "base/source.h"

namespace sanderling {

/// Maps the file. A range's pages leave the process when its Bytes are released.
std::shared_ptr<const Source> open_file(const std::filesystem::path& path);

/// Whatever happens, the file has either its old contents or all of the new ones.
void replace_file(const std::filesystem::path& path, std::span<const std::byte> contents);

uint64_t physical_memory();

/// Loads a shared library from the system's search path, for good, and gives a function that finds
/// its symbols. Both throw ProviderUnavailable, with the system's reason.
std::function<void*(const char* symbol)> load_library(const char* name);

/// For a library that reports a failure by calling abort, with no lock held. Returns false then.
/// The first call installs a handler of SIGABRT, which passes all other aborts on. Windows cannot
/// do this.
bool ends_without_abort(const std::function<void()>& call);

/// In UTF-8, whatever the system's code page is.
inline std::string shown(const std::filesystem::path& path) {
  const std::u8string name = path.u8string();
  return {name.begin(), name.end()};
}

[[noreturn]] inline void fail_as_changed(const std::filesystem::path& path) {
  fail(ErrorCode::InvalidModel,
       "'{}' has changed since the session was created, and its weights are needed again",
       shown(path));
}

}  // namespace sanderling
