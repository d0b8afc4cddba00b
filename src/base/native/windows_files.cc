#ifdef _WIN32

#define NOMINMAX 1
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <algorithm>
#include <random>
#include <system_error>

#include "base/native/platform.h"

namespace sanderling {
namespace {

namespace fs = std::filesystem;
using OwnedHandle = std::unique_ptr<void, decltype(&CloseHandle)>;

constexpr size_t kMostAtOnce = 1 << 30;

std::string last_error() {
  return std::system_category().message(static_cast<int>(GetLastError()));
}

[[noreturn]] void fail_to(const char* verb, const fs::path& path) {
  const std::string reason = last_error();
  fail(ErrorCode::NoSuchFile, "cannot {} '{}': {}", verb, shown(path), reason);
}

std::string random_name() { return text("sanderling-{:08x}.part", std::random_device()()); }

/// Null if it cannot be opened. Nobody else can write to it meanwhile.
HANDLE open_handle(const fs::path& path, DWORD access, DWORD creation,
                   DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  const HANDLE file = CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_DELETE,
                                  nullptr, creation, flags, nullptr);
  return file == INVALID_HANDLE_VALUE ? nullptr : file;
}

bool move_to(HANDLE file, uint64_t offset) {
  LARGE_INTEGER position;
  position.QuadPart = static_cast<LONGLONG>(offset);
  return SetFilePointerEx(file, position, nullptr, FILE_BEGIN);
}

bool write_all(HANDLE file, std::span<const std::byte> rest) {
  for (DWORD count = 0; !rest.empty(); rest = rest.subspan(count)) {
    const auto wanted = static_cast<DWORD>(std::min(rest.size(), kMostAtOnce));
    if (!WriteFile(file, rest.data(), wanted, &count, nullptr)) return false;
  }
  return true;
}

}  // namespace

OpenFile::OpenFile(const fs::path& path) : handle_(open_handle(path, GENERIC_READ, OPEN_EXISTING)) {
  if (!handle_) fail_to("read", path);
}

OpenFile::~OpenFile() { CloseHandle(handle_); }

std::unique_ptr<OpenFile> OpenFile::unnamed_in(const fs::path& folder) {
  const HANDLE file = open_handle(folder / random_name(), GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                                  FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
  return std::unique_ptr<OpenFile>(file ? new OpenFile(file) : nullptr);
}

// NTFS shares no blocks.
std::unique_ptr<OpenFile> OpenFile::clone_in(const fs::path&) const { return nullptr; }

OpenFile::Version OpenFile::version() const {
  BY_HANDLE_FILE_INFORMATION file = {};
  GetFileInformationByHandle(handle_, &file);
  const auto joined = [](uint64_t high, uint64_t low) { return high << 32 | low; };
  return {file.dwVolumeSerialNumber, joined(file.nFileIndexHigh, file.nFileIndexLow),
          joined(file.nFileSizeHigh, file.nFileSizeLow),
          joined(file.ftLastWriteTime.dwHighDateTime, file.ftLastWriteTime.dwLowDateTime)};
}

bool OpenFile::is_in_memory() const { return false; }

bool OpenFile::read(uint64_t offset, std::span<std::byte> to) const {
  if (!move_to(handle_, offset)) return false;
  for (DWORD count = 0; !to.empty(); to = to.subspan(count)) {
    const auto wanted = static_cast<DWORD>(std::min(to.size(), kMostAtOnce));
    if (!ReadFile(handle_, to.data(), wanted, &count, nullptr) || count == 0) return false;
  }
  return true;
}

bool OpenFile::append(const OpenFile& from, uint64_t count, uint64_t offset) {
  std::vector<std::byte> buffer(std::min<uint64_t>(count, 256 << 10));
  bool copied = move_to(handle_, offset);
  for (uint64_t done = 0; copied && done < count; done += buffer.size()) {
    const std::span piece(buffer.data(), std::min<uint64_t>(buffer.size(), count - done));
    copied = from.read(done, piece) && write_all(handle_, piece);
  }
  if (!copied && move_to(handle_, offset)) SetEndOfFile(handle_);
  return copied;
}

Bytes OpenFile::map(uint64_t offset, size_t count) const {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  const size_t lead = offset % system.dwAllocationGranularity;
  const uint64_t first = offset - lead;
  // A view keeps its mapping alive.
  const OwnedHandle mapping(CreateFileMappingW(handle_, nullptr, PAGE_READONLY, 0, 0, nullptr),
                            CloseHandle);
  void* start = MapViewOfFile(mapping.get(), FILE_MAP_READ, static_cast<DWORD>(first >> 32),
                              static_cast<DWORD>(first), lead + count);
  if (!start) {
    fail(ErrorCode::OutOfMemory, "cannot map {} bytes of the model: {}", count, last_error());
  }
  return {{static_cast<const std::byte*>(start) + lead, count},
          std::shared_ptr<void>(start, UnmapViewOfFile)};
}

fs::path path_in_variable(const char* name) {
  const wchar_t* value = _wgetenv(fs::path(name).c_str());
  return value ? value : L"";
}

fs::path user_cache_folder() { return path_in_variable("LOCALAPPDATA"); }

std::vector<fs::path> temporary_folders() {
  std::error_code missing;
  const fs::path folder = fs::temp_directory_path(missing);
  return missing ? std::vector<fs::path>() : std::vector{folder};
}

void replace_file(const fs::path& path, std::span<const std::byte> contents) {
  const fs::path draft = path.parent_path() / random_name();
  const OwnedHandle file(open_handle(draft, GENERIC_WRITE, CREATE_NEW), CloseHandle);
  if (!file) fail_to("write", path);
  if (write_all(file.get(), contents) && FlushFileBuffers(file.get()) &&
      MoveFileExW(draft.c_str(), path.c_str(),
                  MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)) {
    return;
  }
  const DWORD reason = GetLastError();
  DeleteFileW(draft.c_str());
  SetLastError(reason);
  fail_to("write", path);
}

}  // namespace sanderling

#endif
