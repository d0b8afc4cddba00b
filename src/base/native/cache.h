// Small things that are worth knowing in the next process, kept in the user's cache folder. One
// that is missing, stale, damaged or cannot be written only costs the time to find it out again.
#pragma once

#include <optional>
#include <string>

namespace sanderling {

/// An entry that was written under another `key`, or by another version of ours, is not found.
std::optional<std::string> read_cached(const std::string& name, const std::string& key);
/// Replaces the entry of that name, which may be any text.
void write_cached(const std::string& name, const std::string& key, const std::string& contents);

}  // namespace sanderling
