// Private copies of a model's files, which nothing that happens to those can reach.
#pragma once

#include <map>

#include "base/native/platform.h"

namespace sanderling {

/// A large file is cloned if the file system can do that. Others are copied into one unnamed file,
/// on a disk if any has room, and only failing that into memory. So a copy takes none of the
/// process's memory until a range is read, and a few descriptors serve any number of files.
class Snapshot {
 public:
  /// The result outlives this. Throws InvalidModel if the file changes while it is copied.
  std::shared_ptr<const Source> add(const std::filesystem::path& path);

 private:
  using Folders = std::vector<std::filesystem::path>;

  std::shared_ptr<const Source> clone(const OpenFile& file, uint64_t size, const Folders& folders);
  std::shared_ptr<const Source> append(const OpenFile& file, uint64_t size);

  std::map<OpenFile::Version, std::shared_ptr<const Source>> copies_;
  std::shared_ptr<OpenFile> store_;
  int clones_ = 0;
  uint64_t small_bytes_ = 0;
};

[[noreturn]] void fail_as_changed(const std::filesystem::path& path);

}  // namespace sanderling
