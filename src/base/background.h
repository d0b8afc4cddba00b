// Work that nobody waits for. native/ and web/ each have an implementation.
#pragma once

#include <functional>

#include "base/task.h"

namespace sanderling {

/// Jobs take turns: natively on a thread that ends with the last of them, and in a page between its
/// own tasks. A job's failure ends only itself, and one that finds a long line is dropped.
void in_background(std::function<Task<>()> job);
constexpr size_t kMostBackgroundJobs = 64;

/// For a job to await. Throws Cancelled if the process is ending.
Task<> rest(int milliseconds);

}  // namespace sanderling
