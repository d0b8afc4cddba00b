#include "base/native/cache.h"

#include <fstream>

#include "base/native/platform.h"

namespace sanderling {
namespace {

namespace fs = std::filesystem;

std::string digest_of(const std::string& contents) {
  return text("{:016x}", std::hash<std::string>()(contents));
}

/// Empty if there is to be no cache.
fs::path path_of(const std::string& name) {
  fs::path folder = path_in_variable("SANDERLING_CACHE");
  if (folder == "off") return {};
  if (folder.empty() && !user_cache_folder().empty()) folder = user_cache_folder() / "sanderling";
  return folder.empty() ? folder : folder / digest_of(name);
}

/// An entry's first line.
std::string seal_of(const std::string& key, const std::string& contents) {
  return digest_of(text("{}\n{}\n{}", SANDERLING_VERSION, key, contents));
}

}  // namespace

std::optional<std::string> read_cached(const std::string& name, const std::string& key) {
  std::ifstream file(path_of(name), std::ios::binary);
  std::string seal, contents;
  std::getline(file, seal);
  std::getline(file, contents, '\0');
  if (seal != seal_of(key, contents)) return std::nullopt;
  return contents;
}

void write_cached(const std::string& name, const std::string& key, const std::string& contents) {
  const fs::path path = path_of(name);
  if (path.empty()) return;
  std::error_code unwritable;
  fs::create_directories(path.parent_path(), unwritable);
  const std::string entry = seal_of(key, contents) + "\n" + contents;
  try {
    replace_file(path, std::as_bytes(std::span(entry)));
  } catch (const Error&) {
    // The next process will find it out again.
  }
}

}  // namespace sanderling
