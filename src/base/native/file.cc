#include "base/native/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace sanderling {
namespace {

[[noreturn]] void fail_on_file(ErrorCode code, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  fail(code, "cannot read '{}': {}", path.string(), reason);
}

/// Maps each range by itself, so that unmapping it gives its pages back.
class FileSource : public Source {
 public:
  explicit FileSource(std::filesystem::path path)
      : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (file_ < 0) fail_on_file(ErrorCode::NoSuchFile, path_);
    if (fstat(file_, &opened_) != 0 || !S_ISREG(opened_.st_mode)) {
      close(file_);
      fail(ErrorCode::NoSuchFile, "cannot read '{}': it is not a regular file", path_.string());
    }
  }
  FileSource(const FileSource&) = delete;
  ~FileSource() override { close(file_); }

  uint64_t size() const override { return opened_.st_size; }

  Task<Bytes> read(uint64_t offset, size_t count) const override { co_return map(offset, count); }

 private:
  Bytes map(uint64_t offset, size_t count) const {
    if (count == 0) return {};
    // Touching a page past the end of a file that has shrunk would kill the process.
    struct stat now = {};
    if (fstat(file_, &now) != 0 || now.st_size != opened_.st_size ||
        now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
      fail(ErrorCode::InvalidModel,
           "'{}' has changed since the session was created, and its weights are needed again",
           path_.string());
    }
    const size_t lead = offset % sysconf(_SC_PAGESIZE);
    const size_t length = lead + count;
    void* start =
        mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file_, static_cast<off_t>(offset - lead));
    if (start == MAP_FAILED) fail_on_file(ErrorCode::OutOfMemory, path_);
    return {{static_cast<const std::byte*>(start) + lead, count},
            std::shared_ptr<void>(start, [length](void* pages) { munmap(pages, length); })};
  }

  std::filesystem::path path_;
  int file_;
  struct stat opened_ = {};
};

}  // namespace

std::shared_ptr<const Source> open_file(const std::filesystem::path& path) {
  return std::make_shared<FileSource>(path);
}

}  // namespace sanderling
