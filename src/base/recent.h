// Lists that keep the entry which was used last in front.
#pragma once

#include <algorithm>
#include <list>

namespace sanderling {

/// Moves the first entry that fits to the front of a list, and returns whether there was one.
template <class Entry, class Fits>
bool bring_forward(std::list<Entry>& entries, const Fits& fits) {
  const auto found = std::ranges::find_if(entries, fits);
  if (found == entries.end()) return false;
  entries.splice(entries.begin(), entries, found);
  return true;
}

}  // namespace sanderling
