// sanderling.manifest makes UTF-8 the encoding of arguments and of all narrow calls.
#ifdef _WIN32

#define NOMINMAX 1
#define WIN32_LEAN_AND_MEAN
#include <io.h>
#include <windows.h>
// It needs the above.
#include <psapi.h>

#include <random>

#include "base/fail.h"
#include "system.h"

namespace sanderling::cli {
namespace {

/// As the C runtime of the other program will take it apart.
std::string in_quotes(const std::string& word) {
  std::string result = "\"";
  size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') result.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    result += letter;
  }
  return result.append(backslashes, '\\') + '"';
}

}  // namespace

void prepare_terminal() {
  SetConsoleOutputCP(CP_UTF8);
  for (const DWORD stream : {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE}) {
    if (DWORD mode = 0; GetConsoleMode(GetStdHandle(stream), &mode)) {
      SetConsoleMode(GetStdHandle(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
  }
}

bool is_terminal(std::FILE* stream) { return _isatty(_fileno(stream)); }

uint64_t peak_resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof(counters));
  return counters.PeakWorkingSetSize;
}

// Each user has a temporary folder of their own.
std::filesystem::path make_private_folder() {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / text("sanderling-{:08x}", std::random_device()());
  if (std::filesystem::create_directory(folder)) return folder;
  fail(ErrorCode::Internal, "cannot create {}: it exists", folder.string());
}

int run_program(std::vector<std::string> words) {
  std::string line;
  for (const std::string& word : words) line += in_quotes(word) + " ";
  STARTUPINFOA start{.cb = sizeof(start), .dwFlags = STARTF_USESTDHANDLES};
  start.hStdOutput = start.hStdError = GetStdHandle(STD_ERROR_HANDLE);
  PROCESS_INFORMATION child{};
  if (!CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &start,
                      &child)) {
    throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
  }
  DWORD status = 0;
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &status);
  CloseHandle(child.hThread);
  CloseHandle(child.hProcess);
  return static_cast<int>(status);
}

}  // namespace sanderling::cli

#endif
