#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace sanderling::gpu {

/// What one device has compiled, by its text, for all sessions and threads.
template <class Compiled>
class CodeCache {
 public:
  /// Null if it is not there.
  Compiled find(const std::string& code) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(code);
    return found == entries_.end() ? nullptr : found->second;
  }

  /// Returns the entry, which is another thread's if that came first.
  Compiled add(const std::string& code, Compiled compiled) {
    const std::lock_guard lock(mutex_);
    return entries_.try_emplace(code, std::move(compiled)).first->second;
  }

  /// If there are many, takes out those that no session holds.
  std::vector<Compiled> take_unused() {
    constexpr size_t kMostEntries = 1024;
    std::vector<Compiled> unused;
    const std::lock_guard lock(mutex_);
    if (entries_.size() <= kMostEntries) return unused;
    std::erase_if(entries_, [&](const auto& entry) {
      if (entry.second.use_count() > 1) return false;
      unused.push_back(entry.second);
      return true;
    });
    return unused;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Compiled> entries_;
};

}  // namespace sanderling::gpu
