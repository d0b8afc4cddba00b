#ifdef _WIN32

#define NOMINMAX 1
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <system_error>

#include "base/letter_case.h"
#include "base/memory.h"
#include "base/native/platform.h"
#include "base/threads.h"

namespace sanderling {
namespace {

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

void on_fork(void (*)(), void (*)(), void (*)()) {}
void guard_exit_of_children() {}

std::function<void*(const char*)> load_library(const char* name) {
  const HMODULE library = LoadLibraryA(name);
  if (!library) {
    const std::string reason = std::system_category().message(static_cast<int>(GetLastError()));
    fail(ErrorCode::ProviderUnavailable, "cannot load '{}': {}", name, reason);
  }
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

int available_cores() { return static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)); }

// Sleep() lasts until the system's next tick, which may be 15 ms away.
void nap(std::chrono::microseconds time) {
  constexpr DWORD kHighResolution = 2;
  const HANDLE timer = CreateWaitableTimerExW(nullptr, nullptr, kHighResolution, TIMER_ALL_ACCESS);
  if (!timer) return Sleep(1);
  // Negative for a time from now, in units of 100 ns.
  const LARGE_INTEGER due{.QuadPart = -10 * time.count()};
  if (SetWaitableTimer(timer, &due, 0, nullptr, nullptr, FALSE))
    WaitForSingleObject(timer, INFINITE);
  CloseHandle(timer);
}

// Large pages take a privilege that programs seldom have.
int64_t huge_page_bytes() { return 0; }
void use_huge_pages(std::byte*, size_t) {}

}  // namespace sanderling

#endif
