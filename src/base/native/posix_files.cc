#ifndef _WIN32

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#elif defined(__APPLE__)
#include <sys/clonefile.h>
#endif

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include "base/native/platform.h"

namespace sanderling {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(const char* verb, const fs::path& path, int reason) {
  fail(ErrorCode::NoSuchFile, "cannot {} '{}': {}", verb, shown(path),
       std::generic_category().message(reason));
}

struct stat status_of(int file) {
  struct stat status = {};
  fstat(file, &status);
  return status;
}

std::string random_name() { return text("sanderling-{:08x}.part", std::random_device()()); }

/// Negative where a file cannot be made without a name.
int open_unnamed([[maybe_unused]] const fs::path& folder, [[maybe_unused]] mode_t mode) {
#ifdef __linux__
  return open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
#else
  return -1;
#endif
}

int open_new(const fs::path& path, mode_t mode) {
  return open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

/// A write past the process's limit would end it with SIGXFSZ.
bool may_grow_to(uint64_t size) {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

/// We are not the ones to take the last of a disk.
bool has_room(int file, uint64_t bytes) {
  constexpr uint64_t kLeftFree = 32 << 20;
  struct statvfs disk = {};
  return fstatvfs(file, &disk) != 0 || uint64_t{disk.f_bavail} * disk.f_frsize >= bytes + kLeftFree;
}

bool write_all(int file, std::span<const std::byte> rest) {
  while (!rest.empty()) {
    const ssize_t count = write(file, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) rest = rest.subspan(count);
  }
  return true;
}

bool copy_range(int from, off_t begin, off_t end, int to, off_t position) {
  if (lseek(to, position, SEEK_SET) < 0) return false;
#ifdef __linux__
  // It is a fifth faster with its blocks at hand, where the file system can do that.
  if (end - begin >= 1 << 20) fallocate(to, 0, position, end - begin);
  while (begin < end && sendfile(to, from, &begin, end - begin) > 0) continue;
#endif
  std::vector<std::byte> piece(std::min<off_t>(end - begin, 256 << 10));
  while (begin < end) {
    const ssize_t count =
        pread(from, piece.data(), std::min<size_t>(piece.size(), end - begin), begin);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0 || !write_all(to, std::span(piece).first(count))) return false;
    begin += count;
  }
  return true;
}

/// Holes stay holes, so a sparse file costs only what it holds.
bool copy_data(int from, off_t size, int to, off_t offset) {
  for (off_t at = 0; at < size;) {
    const off_t data = lseek(from, at, SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    const off_t begin = std::clamp(data, at, size), hole = lseek(from, begin, SEEK_HOLE);
    at = hole > begin ? std::min(hole, size) : size;
    if (!copy_range(from, begin, at, to, offset + begin)) return false;
  }
  return ftruncate(to, offset + size) == 0;
}

/// Returns zero, or the reason why it failed.
int write_and_close(int file, std::span<const std::byte> contents, const fs::path* name_to_give) {
  bool written = write_all(file, contents) && fsync(file) == 0;
  if (written && name_to_give) {
    written = linkat(AT_FDCWD, text("/proc/self/fd/{}", file).c_str(), AT_FDCWD,
                     name_to_give->c_str(), AT_SYMLINK_FOLLOW) == 0;
  }
  const int reason = written ? 0 : errno;
  close(file);
  return reason;
}

/// Where it can, it names the file only once that is whole: even a kill then leaves nothing.
int write_new(const fs::path& path, std::span<const std::byte> contents, mode_t mode) {
  if (!may_grow_to(contents.size())) return EFBIG;
  const int unnamed = open_unnamed(path.has_parent_path() ? path.parent_path() : ".", mode);
  if (unnamed >= 0 && write_and_close(unnamed, contents, &path) == 0) return 0;
  const int file = open_new(path, mode);
  return file < 0 ? errno : write_and_close(file, contents, nullptr);
}

}  // namespace

OpenFile::OpenFile(const fs::path& path)
    : OpenFile(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (handle_ < 0) fail_to("read", path, errno);
  if (!S_ISREG(status_of(handle_).st_mode)) {
    fail(ErrorCode::NoSuchFile, "cannot read '{}': it is not a regular file", shown(path));
  }
}

OpenFile::~OpenFile() {
  if (handle_ >= 0) close(handle_);
}

std::unique_ptr<OpenFile> OpenFile::unnamed_in(const fs::path& folder) {
  int file = open_unnamed(folder, 0600);
  if (file < 0) {
    const fs::path path = folder / random_name();
    file = open_new(path, 0600);
    if (file < 0) return nullptr;
    unlink(path.c_str());
  }
  return std::unique_ptr<OpenFile>(new OpenFile(file));
}

std::unique_ptr<OpenFile> OpenFile::clone_in([[maybe_unused]] const fs::path& folder) const {
  if (!may_grow_to(version().size)) return nullptr;
#ifdef __linux__
  std::unique_ptr<OpenFile> clone(new OpenFile(open_unnamed(folder, 0600)));
  if (ioctl(clone->handle_, FICLONE, handle_) == 0) return clone;
#elif defined(__APPLE__)
  const fs::path path = folder / random_name();
  if (fclonefileat(handle_, AT_FDCWD, path.c_str(), 0) != 0) return nullptr;
  std::unique_ptr<OpenFile> clone(new OpenFile(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  unlink(path.c_str());
  if (clone->handle_ >= 0) return clone;
#endif
  return nullptr;
}

OpenFile::Version OpenFile::version() const {
  const struct stat status = status_of(handle_);
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec;
#else
  const timespec modified = status.st_mtim;
#endif
  return {static_cast<uint64_t>(status.st_dev), status.st_ino,
          static_cast<uint64_t>(status.st_size),
          static_cast<uint64_t>(modified.tv_sec) * 1'000'000'000 + modified.tv_nsec};
}

bool OpenFile::is_in_memory() const {
#ifdef __linux__
  struct statfs system = {};
  return fstatfs(handle_, &system) == 0 &&
         (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
#else
  return false;
#endif
}

bool OpenFile::read(uint64_t offset, std::span<std::byte> to) const {
  constexpr size_t kMostAtOnce = 1 << 30;
  while (!to.empty()) {
    const ssize_t count =
        pread(handle_, to.data(), std::min(to.size(), kMostAtOnce), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    to = to.subspan(count);
    offset += count;
  }
  return true;
}

bool OpenFile::append(const OpenFile& from, uint64_t count, uint64_t offset) {
  constexpr uint64_t kBlockBytes = 512;
  const uint64_t stored = std::min(count, kBlockBytes * status_of(from.handle_).st_blocks);
  if (!may_grow_to(offset + count) || !has_room(handle_, stored)) return false;
  const auto start = static_cast<off_t>(offset);
  if (copy_data(from.handle_, static_cast<off_t>(count), handle_, start)) return true;
  [[maybe_unused]] const int status = ftruncate(handle_, start);
  return false;
}

Bytes OpenFile::map(uint64_t offset, size_t count) const {
  const size_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t length = lead + count;
  void* start =
      mmap(nullptr, length, PROT_READ, MAP_PRIVATE, handle_, static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) {
    fail(ErrorCode::OutOfMemory, "cannot map {} bytes of the model: {}", count,
         std::generic_category().message(errno));
  }
  return {{static_cast<const std::byte*>(start) + lead, count},
          std::shared_ptr<void>(start, [length](void* pages) { munmap(pages, length); })};
}

fs::path path_in_variable(const char* name) {
  const char* value = getenv(name);
  return value ? value : "";
}

fs::path user_cache_folder() {
  const fs::path home = path_in_variable("HOME");
#ifdef __APPLE__
  return home.empty() ? home : home / "Library/Caches";
#else
  const fs::path chosen = path_in_variable("XDG_CACHE_HOME");
  return chosen.is_absolute() ? chosen : home.empty() ? home : home / ".cache";
#endif
}

std::vector<fs::path> temporary_folders() {
  std::vector<fs::path> folders = {"/var/tmp", "/tmp", "/dev/shm"};
  if (const fs::path chosen = path_in_variable("TMPDIR"); !chosen.empty()) {
    folders.insert(folders.begin(), chosen);
  }
  return folders;
}

void replace_file(const fs::path& path, std::span<const std::byte> contents) {
  // A link stays one, and a file keeps its permissions.
  std::error_code missing;
  const fs::path existing = fs::canonical(path, missing);
  const fs::path& target = missing ? path : existing;
  struct stat old = {};
  const mode_t mode = stat(target.c_str(), &old) == 0 ? old.st_mode & 0777 : 0666;

  const fs::path draft = target.parent_path() / random_name();
  int reason = write_new(draft, contents, mode);
  if (reason == 0 && rename(draft.c_str(), target.c_str()) == 0) return;
  if (reason == 0) reason = errno;
  unlink(draft.c_str());
  fail_to("write", path, reason);
}

}  // namespace sanderling

#endif
