// What is worth knowing in the next process, kept in the user's cache folder. An entry
// that is missing, stale, damaged or cannot be written only costs the time to find it out again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace sanderling {

/// Beyond this, the entries that were used longest ago go.
constexpr uintmax_t kMostCachedBytes = 256 << 20;

/// An entry that was written under another `key`, or by another version of ours, is not found.
std::optional<std::string> read_cached(const std::string& name, const std::string& key);
/// Replaces the entry of that name, which may be any text.
void write_cached(const std::string& name, const std::string& key, const std::string& contents);

}  // namespace sanderling
