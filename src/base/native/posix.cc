#ifndef _WIN32

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include <cerrno>
#include <clocale>
#include <csetjmp>
#include <csignal>
#include <cwctype>
#include <random>
#include <system_error>
#include <thread>

#include "base/letter_case.h"
#include "base/memory.h"
#include "base/native/platform.h"
#include "base/threads.h"

namespace sanderling {
namespace {

[[noreturn]] void fail_to(const char* verb, const std::filesystem::path& path, ErrorCode code) {
  const std::string reason = std::generic_category().message(errno);
  fail(code, "cannot {} '{}': {}", verb, shown(path), reason);
}

struct Descriptor {
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
  const int number;
};

std::tuple<off_t, time_t, long> version_of(const struct stat& file) {
#ifdef __APPLE__
  const timespec modified = file.st_mtimespec;
#else
  const timespec modified = file.st_mtim;
#endif
  return {file.st_size, modified.tv_sec, modified.tv_nsec};
}

/// Maps each range by itself, so that unmapping it gives its pages back.
class FileSource : public Source {
 public:
  explicit FileSource(std::filesystem::path path)
      : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (file_.number < 0) fail_to("read", path_, ErrorCode::NoSuchFile);
    if (fstat(file_.number, &opened_) != 0 || !S_ISREG(opened_.st_mode)) {
      fail(ErrorCode::NoSuchFile, "cannot read '{}': it is not a regular file", shown(path_));
    }
  }

  uint64_t size() const override { return opened_.st_size; }

  Task<Bytes> read(uint64_t offset, size_t count) const override { co_return map(offset, count); }

 private:
  Bytes map(uint64_t offset, size_t count) const {
    if (count == 0) return {};
    // Touching a page past the end of a file that has shrunk would kill the process.
    struct stat now = {};
    if (fstat(file_.number, &now) != 0 || version_of(now) != version_of(opened_)) {
      fail_as_changed(path_);
    }
    const size_t lead = offset % sysconf(_SC_PAGESIZE);
    const size_t length = lead + count;
    void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file_.number,
                       static_cast<off_t>(offset - lead));
    if (start == MAP_FAILED) fail_to("read", path_, ErrorCode::OutOfMemory);
    return {{static_cast<const std::byte*>(start) + lead, count},
            std::shared_ptr<void>(start, [length](void* pages) { munmap(pages, length); })};
  }

  std::filesystem::path path_;
  Descriptor file_;
  struct stat opened_ = {};
};

bool write_through(int file, std::span<const std::byte> rest) {
  while (!rest.empty()) {
    const ssize_t count = write(file, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) rest = rest.subspan(count);
  }
  return fsync(file) == 0;
}

locale_t unicode_locale() {
#ifdef __APPLE__
  const char* name = "UTF-8";
#else
  const char* name = "C.UTF-8";
#endif
  static const locale_t kLocale = newlocale(LC_CTYPE_MASK, name, nullptr);
  if (!kLocale) fail(ErrorCode::Unsupported, "changing case needs the locale {}", name);
  return kLocale;
}

thread_local sigjmp_buf* way_out = nullptr;
struct sigaction earlier_handler = {};

void on_abort(int signal, siginfo_t* info, void* context) {
  if (way_out) siglongjmp(*way_out, 1);
  if (earlier_handler.sa_flags & SA_SIGINFO)
    return earlier_handler.sa_sigaction(signal, info, context);
  sigaction(signal, &earlier_handler, nullptr);
  raise(signal);
}

}  // namespace

bool ends_without_abort(const std::function<void()>& call) {
  [[maybe_unused]] static const int installed = [] {
    struct sigaction handler = {};
    handler.sa_sigaction = on_abort;
    handler.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    return sigaction(SIGABRT, &handler, &earlier_handler);
  }();
  sigjmp_buf here;
  way_out = &here;
  if (sigsetjmp(here, 0) != 0) {
    way_out = nullptr;
    return false;
  }
  call();
  way_out = nullptr;
  return true;
}

std::shared_ptr<const Source> open_file(const std::filesystem::path& path) {
  return std::make_shared<FileSource>(path);
}

void replace_file(const std::filesystem::path& path, std::span<const std::byte> contents) {
  // A link stays one, and a file keeps its permissions.
  std::error_code missing;
  const std::filesystem::path existing = std::filesystem::canonical(path, missing);
  const std::filesystem::path& target = missing ? path : existing;
  struct stat old = {};
  const mode_t mode = stat(target.c_str(), &old) == 0 ? old.st_mode & 0777 : 0666;

  const std::string draft = text("{}.{:08x}.part", target.native(), std::random_device()());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file.number < 0) fail_to("write", path, ErrorCode::NoSuchFile);
  if (write_through(file.number, contents) && rename(draft.c_str(), target.c_str()) == 0) return;
  const int reason = errno;
  unlink(draft.c_str());
  errno = reason;
  fail_to("write", path, ErrorCode::NoSuchFile);
}

char32_t to_lower(char32_t letter) { return towlower_l(letter, unicode_locale()); }
char32_t to_upper(char32_t letter) { return towupper_l(letter, unicode_locale()); }

std::function<void*(const char*)> load_library(const char* name) {
  const auto found = [](void* address) {
    if (!address) fail(ErrorCode::ProviderUnavailable, "{}", dlerror());
    return address;
  };
  void* library = found(dlopen(name, RTLD_LAZY));
  return [=](const char* symbol) { return found(dlsym(library, symbol)); };
}

uint64_t physical_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

#ifdef __linux__

int available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

int64_t huge_page_bytes() { return int64_t{2} << 20; }
void use_huge_pages(std::byte* start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

#else

int available_cores() { return std::max(1, static_cast<int>(std::thread::hardware_concurrency())); }
int64_t huge_page_bytes() { return 0; }
void use_huge_pages(std::byte*, size_t) {}

#endif

}  // namespace sanderling

#endif
