// What the command asks of the operating system.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace sanderling::cli {

/// Has the terminal take UTF-8 and colours.
void prepare_terminal();
bool is_terminal(std::FILE* stream);

uint64_t peak_resident_bytes();

/// Among the temporary ones, and only this user's.
std::filesystem::path make_private_folder();

/// Looks for the first word on the search path. Returns the exit code, or -1 if a signal ended it.
/// What it prints goes to standard error. Throws std::system_error if it cannot start.
int run_program(std::vector<std::string> words);

}  // namespace sanderling::cli
