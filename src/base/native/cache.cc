#include "base/native/cache.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <random>
#include <sstream>

#include "base/native/platform.h"

namespace sanderling {
namespace {

namespace fs = std::filesystem;

/// A small file takes a block of the disk.
constexpr uintmax_t kBlockBytes = 4096;
/// A process trims the cache when it first writes, and again each time it has written this much.
constexpr uintmax_t kBytesBetweenTrims = kMostCachedBytes / 16;
constexpr const char* kExtension = ".sanderling-cache";

std::string digest_of(std::string_view bytes) {
  return text("{:016x}", std::hash<std::string_view>()(bytes));
}

/// Empty if there is to be no cache.
fs::path path_of(const std::string& name) {
  fs::path folder = path_in_variable("SANDERLING_CACHE");
  if (folder == "off") return {};
  if (folder.empty() && !user_cache_folder().empty()) folder = user_cache_folder() / "sanderling";
  return folder.empty() ? folder : folder / (digest_of(name) + kExtension);
}

/// What stands between an entry's digest and its contents. A model could choose a name that has
/// another's digest, so it is kept whole.
std::string heading_of(const std::string& name, const std::string& key) {
  return text("{} {} {}\n{}\n{}\n", SANDERLING_VERSION, name.size(), key.size(), name, key);
}

/// Removes the entries that were used longest ago. Other processes may be doing the same.
void trim(const fs::path& folder) {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  std::error_code gone;
  for (fs::directory_iterator each(folder, gone), end; each != end; each.increment(gone)) {
    if (each->path().extension() != kExtension) continue;
    const uintmax_t bytes = std::max(each->file_size(gone), kBlockBytes);
    if (!gone) entries.emplace_back(each->last_write_time(gone), bytes, each->path());
  }
  std::ranges::sort(entries, std::greater());
  uintmax_t kept = 0;
  for (const auto& [used, bytes, path] : entries) {
    kept += bytes;
    if (kept > kMostCachedBytes - kBytesBetweenTrims) fs::remove(path, gone);
  }
}

}  // namespace

std::optional<std::string> read_cached(const std::string& name, const std::string& key) {
  const fs::path path = path_of(name);
  std::ifstream file(path, std::ios::binary);
  std::string digest;
  std::ostringstream rest;
  if (!std::getline(file, digest) || !(rest << file.rdbuf())) return std::nullopt;
  const std::string entry = std::move(rest).str(), heading = heading_of(name, key);
  if (digest != digest_of(entry) || !entry.starts_with(heading)) return std::nullopt;
  std::error_code read_only;
  fs::last_write_time(path, fs::file_time_type::clock::now(), read_only);
  return entry.substr(heading.size());
}

void write_cached(const std::string& name, const std::string& key, const std::string& contents) {
  const fs::path path = path_of(name);
  if (path.empty()) return;
  const fs::path folder = path.parent_path();
  std::error_code unwritable;
  fs::create_directories(folder, unwritable);
  const std::string entry = heading_of(name, key) + contents;

  static std::atomic<uintmax_t> written = kBytesBetweenTrims;
  if ((written += std::max<uintmax_t>(entry.size(), kBlockBytes)) > kBytesBetweenTrims) {
    written = 0;
    trim(folder);
  }
  // Nothing waits for the disk: the digest tells an entry that did not reach it whole.
  const fs::path draft = folder / text("draft-{:08x}{}", std::random_device()(), kExtension);
  std::ofstream(draft, std::ios::binary) << digest_of(entry) << '\n' << entry;
  fs::rename(draft, path, unwritable);
  if (unwritable) fs::remove(draft, unwritable);
}

}  // namespace sanderling
