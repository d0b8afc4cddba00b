#ifdef _WIN32

#define NOMINMAX 1
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <algorithm>
#include <random>
#include <system_error>

#include "base/letter_case.h"
#include "base/memory.h"
#include "base/native/platform.h"
#include "base/threads.h"

namespace sanderling {
namespace {

using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;

[[noreturn]] void fail_to(const char* verb, const std::filesystem::path& path, ErrorCode code) {
  const std::string reason = std::system_category().message(static_cast<int>(GetLastError()));
  fail(code, "cannot {} '{}': {}", verb, shown(path), reason);
}

/// Null if it cannot be opened. Nobody else can write to it meanwhile.
Handle open_handle(const std::filesystem::path& path, DWORD access, DWORD creation) {
  const HANDLE file = CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_DELETE,
                                  nullptr, creation, FILE_ATTRIBUTE_NORMAL, nullptr);
  return {file == INVALID_HANDLE_VALUE ? nullptr : file, CloseHandle};
}

class FileSource : public Source {
 public:
  explicit FileSource(std::filesystem::path path)
      : path_(std::move(path)), file_(open_handle(path_, GENERIC_READ, OPEN_EXISTING)) {
    if (!file_ || !GetFileSizeEx(file_.get(), &size_))
      fail_to("read", path_, ErrorCode::NoSuchFile);
    if (size() == 0) return;  // which cannot be mapped
    mapping_.reset(CreateFileMappingW(file_.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
    if (!mapping_) fail_to("read", path_, ErrorCode::NoSuchFile);
  }

  uint64_t size() const override { return size_.QuadPart; }

  Task<Bytes> read(uint64_t offset, size_t count) const override { co_return map(offset, count); }

 private:
  Bytes map(uint64_t offset, size_t count) const {
    if (count == 0) return {};
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    const size_t lead = offset % system.dwAllocationGranularity;
    const uint64_t first = offset - lead;
    void* start = MapViewOfFile(mapping_.get(), FILE_MAP_READ, static_cast<DWORD>(first >> 32),
                                static_cast<DWORD>(first), lead + count);
    if (!start) fail_to("read", path_, ErrorCode::OutOfMemory);
    return {{static_cast<const std::byte*>(start) + lead, count},
            std::shared_ptr<void>(start, UnmapViewOfFile)};
  }

  std::filesystem::path path_;
  Handle file_, mapping_{nullptr, CloseHandle};
  LARGE_INTEGER size_ = {};
};

bool write_through(HANDLE file, std::span<const std::byte> rest) {
  for (DWORD count = 0; !rest.empty(); rest = rest.subspan(count)) {
    const auto wanted = static_cast<DWORD>(std::min<size_t>(rest.size(), 1 << 30));
    if (!WriteFile(file, rest.data(), wanted, &count, nullptr)) return false;
  }
  return FlushFileBuffers(file);
}

/// Letters beyond 16 bits stay as they are.
char32_t map_letter(char32_t letter, DWORD how) {
  auto wide = static_cast<wchar_t>(letter);
  if (wide != letter) return letter;
  LCMapStringEx(LOCALE_NAME_INVARIANT, how, &wide, 1, &wide, 1, nullptr, nullptr, 0);
  return wide;
}

}  // namespace

char32_t to_lower(char32_t letter) { return map_letter(letter, LCMAP_LOWERCASE); }
char32_t to_upper(char32_t letter) { return map_letter(letter, LCMAP_UPPERCASE); }

std::shared_ptr<const Source> open_file(const std::filesystem::path& path) {
  return std::make_shared<FileSource>(path);
}

void replace_file(const std::filesystem::path& path, std::span<const std::byte> contents) {
  std::filesystem::path draft = path;
  draft += text(".{:08x}.part", std::random_device()());
  const Handle file = open_handle(draft, GENERIC_WRITE, CREATE_NEW);
  if (!file) fail_to("write", path, ErrorCode::NoSuchFile);
  if (write_through(file.get(), contents) &&
      MoveFileExW(draft.c_str(), path.c_str(),
                  MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) {
    return;
  }
  const DWORD reason = GetLastError();
  DeleteFileW(draft.c_str());
  SetLastError(reason);
  fail_to("write", path, ErrorCode::NoSuchFile);
}

std::function<void*(const char*)> load_library(const char* name) {
  const HMODULE library = LoadLibraryA(name);
  if (!library) fail_to("load", name, ErrorCode::ProviderUnavailable);
  return [library, file = std::string(name)](const char* symbol) {
    const FARPROC address = GetProcAddress(library, symbol);
    if (!address) fail(ErrorCode::ProviderUnavailable, "{} has no {}", file, symbol);
    return reinterpret_cast<void*>(address);
  };
}

uint64_t physical_memory() {
  MEMORYSTATUSEX status{.dwLength = sizeof(status)};
  GlobalMemoryStatusEx(&status);
  return status.ullTotalPhys;
}

bool ends_without_abort(const std::function<void()>& call) {
  call();
  return true;
}

int available_cores() { return static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)); }

// Large pages take a privilege that programs seldom have.
int64_t huge_page_bytes() { return 0; }
void use_huge_pages(std::byte*, size_t) {}

}  // namespace sanderling

#endif
