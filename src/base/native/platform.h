// All that a native build asks of the operating system. posix*.cc have it for Linux, macOS and iOS,
// and windows*.cc for Windows. They also define available_cores, letter case and huge pages.
#pragma once

#include <filesystem>
#include <vector>

#include "base/source.h"

namespace sanderling {

class OpenFile {
 public:
  /// Tells one file from another, and a file from what it was before a write.
  struct Version {
    uint64_t volume, number, size, modified;
    auto operator<=>(const Version&) const = default;
  };

  /// To read. Throws NoSuchFile unless it is a regular file.
  explicit OpenFile(const std::filesystem::path& path);
  OpenFile(const OpenFile&) = delete;
  ~OpenFile();

  /// An empty file that nobody else can open, and that is gone once it is closed. Null if the
  /// folder takes none.
  static std::unique_ptr<OpenFile> unnamed_in(const std::filesystem::path& folder);
  /// The same with this file's contents, if the file system can share their blocks.
  std::unique_ptr<OpenFile> clone_in(const std::filesystem::path& folder) const;

  Version version() const;
  /// Whether its file system is in memory, and not on a disk.
  bool is_in_memory() const;
  /// False if the file ends sooner, or cannot be read.
  bool read(uint64_t offset, std::span<std::byte> to) const;
  /// Puts another file's first bytes at an offset past the end. False, and nothing is added, if
  /// there is no room or they cannot be read.
  bool append(const OpenFile& from, uint64_t count, uint64_t offset);
  /// The pages leave the process when the result is released. The file must never shrink.
  Bytes map(uint64_t offset, size_t count) const;

 private:
#ifdef _WIN32
  using Handle = void*;
#else
  using Handle = int;
#endif
  explicit OpenFile(Handle handle) : handle_(handle) {}

  Handle handle_;
};

/// The best first. Some may not exist.
std::vector<std::filesystem::path> temporary_folders();

/// Both are empty if there is none.
std::filesystem::path path_in_variable(const char* name);
std::filesystem::path user_cache_folder();

/// The file as it is now, whatever becomes of it: see snapshot.h.
std::shared_ptr<const Source> open_file(const std::filesystem::path& path);

/// Whatever happens, the file has either its old contents or all of the new ones.
void replace_file(const std::filesystem::path& path, std::span<const std::byte> contents);

uint64_t physical_memory();

/// Has these called around every fork, where there are forks.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// To be called once a driver has started. Its exit handlers may join threads, as Mesa's do, which
/// hangs or crashes a forked child. So such a child runs no handler that was registered before now.
void guard_exit_of_children();

/// Loads a shared library from the system's search path, for good, and gives a function that finds
/// its symbols. Both throw ProviderUnavailable, with the system's reason.
std::function<void*(const char* symbol)> load_library(const char* name);

/// In UTF-8, whatever the system's code page is.
inline std::string shown(const std::filesystem::path& path) {
  const std::u8string name = path.u8string();
  return {name.begin(), name.end()};
}

}  // namespace sanderling
