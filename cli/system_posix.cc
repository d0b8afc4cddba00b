#ifndef _WIN32

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/fail.h"
#include "system.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it

namespace sanderling::cli {

void prepare_terminal() {}
bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)); }

uint64_t peak_resident_bytes() {
#ifdef __APPLE__
  constexpr uint64_t kUnit = 1;
#else
  constexpr uint64_t kUnit = 1024;
#endif
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss) * kUnit;
}

std::filesystem::path make_private_folder() {
  std::string name = std::filesystem::temp_directory_path() / "sanderling-XXXXXX";
  if (mkdtemp(name.data())) return name;
  fail(ErrorCode::Internal, "cannot create {}: {}", name, std::strerror(errno));
}

int run_program(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) throw std::system_error(error, std::generic_category());
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace sanderling::cli

#endif
