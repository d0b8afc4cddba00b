#include "base/native/snapshot.h"

#include <cstdlib>

#include "base/native/budget.h"

namespace sanderling {
namespace {

namespace fs = std::filesystem;

/// Files up to this many bytes in all are not worth a descriptor.
constexpr uint64_t kSmallBytes = 256 << 10;
/// Each clone takes a descriptor.
constexpr int kMostClones = 4;
constexpr uint64_t kBytesWorthCloning = 4 << 20;
constexpr uint64_t kBlockBytes = 4096;

/// Maps each range by itself, so that unmapping it gives its pages back.
class Stored : public Source {
 public:
  Stored(std::shared_ptr<const OpenFile> file, uint64_t start, uint64_t size)
      : file_(std::move(file)), start_(start), size_(size) {}

  uint64_t size() const override { return size_; }
  Task<Bytes> read(uint64_t offset, size_t count) const override {
    if (count == 0) co_return {};
    co_return file_->map(start_ + offset, count);
  }

 private:
  std::shared_ptr<const OpenFile> file_;
  uint64_t start_, size_;
};

/// Null if the file cannot be read.
std::shared_ptr<const Source> in_memory(const OpenFile& file, uint64_t size, const fs::path& path) {
  const bool may_fit = size <= kSmallBytes || size < usable_memory();
  const std::shared_ptr<void> copy(may_fit ? std::malloc(size + 1) : nullptr,
                                   [](void* block) { std::free(block); });
  if (!copy) {
    fail(ErrorCode::OutOfMemory,
         "a session keeps its own copy of '{}', and neither memory nor a temporary folder has room "
         "for its {} bytes: set TMPDIR to a folder that has",
         shown(path), size);
  }
  const std::span bytes(static_cast<std::byte*>(copy.get()), size);
  return file.read(0, bytes) ? source_of({bytes, copy}) : nullptr;
}

}  // namespace

void fail_as_changed(const fs::path& path) {
  fail(ErrorCode::InvalidModel, "'{}' has changed while the session was being created",
       shown(path));
}

std::shared_ptr<const Source> Snapshot::add(const fs::path& path) {
  const OpenFile file(path);
  const OpenFile::Version version = file.version();
  // A model may have many names for one file. Some file systems number none.
  const auto known = copies_.find(version);
  if (known != copies_.end() && version.number != 0) return known->second;

  const auto check_unchanged = [&] {
    if (file.version() != version) fail_as_changed(path);
  };
  const uint64_t size = version.size;
  std::shared_ptr<const Source> copy;
  if (size > kSmallBytes - small_bytes_) {
    Folders folders = temporary_folders();
    folders.push_back(path.has_parent_path() ? path.parent_path() : ".");
    copy = clone(file, size, folders);
    if (!copy && store_) copy = append(file, size);
    for (const bool wants_disk : {true, false}) {
      for (auto folder = folders.begin(); !copy && folder != folders.end(); ++folder) {
        check_unchanged();
        store_ = OpenFile::unnamed_in(*folder);
        if (store_ && store_->is_in_memory() != wants_disk) copy = append(file, size);
      }
    }
    if (!copy) store_.reset();
  } else {
    small_bytes_ += size;
  }
  if (!copy) copy = in_memory(file, size, path);
  check_unchanged();
  if (!copy) fail(ErrorCode::NoSuchFile, "cannot read all of '{}'", shown(path));
  return copies_[version] = copy;
}

std::shared_ptr<const Source> Snapshot::clone(const OpenFile& file, uint64_t size,
                                              const Folders& folders) {
  if (size < kBytesWorthCloning || clones_ == kMostClones) return nullptr;
  for (const fs::path& folder : folders) {
    std::shared_ptr<const OpenFile> clone = file.clone_in(folder);
    if (!clone || clone->version().size != size) continue;
    ++clones_;
    return std::make_shared<Stored>(std::move(clone), 0, size);
  }
  return nullptr;
}

std::shared_ptr<const Source> Snapshot::append(const OpenFile& file, uint64_t size) {
  // Tensors stay as aligned as their file had them.
  const uint64_t start = (store_->version().size + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  if (!store_->append(file, size, start)) return nullptr;
  return std::make_shared<Stored>(store_, start, size);
}

std::shared_ptr<const Source> open_file(const fs::path& path) { return Snapshot().add(path); }

}  // namespace sanderling
