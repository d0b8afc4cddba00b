// A cache is an output that is an input with more appended: present = Concat(past, new). Where the
// caller keeps it with us, or a loop carries it, it lies in a storage with room to grow
// (base/prefix.h), and the next run or round writes only what is new.
#pragma once

#include "base/prefix.h"
#include "runtime/host_pool.h"
#include "runtime/provider.h"

namespace sanderling {

/// A short cache still gets room for this many more positions, unless they are large.
constexpr int64_t kLeastCacheRoom = 256;

/// Caches of one length. They share their symbols, and so their uniforms, and move together.
struct CacheGroup {
  struct Cache {
    int input;          // the register of the past
    int past, present;  // storages
    Provider* writer;
    Dim rows, position_bytes;  // before the growing axis, and after it
  };

  /// Adds its symbols.
  CacheGroup(Symbols& symbols, Dim past_length, Dim length);

  Dim past_length, length;
  /// The positions that the storages of the pasts and the presents have room for, and 1 if the
  /// pasts have to be copied.
  Dim past_capacity, capacity, copies;
  std::vector<Cache> caches;
};

/// Where a cache is in one run.
struct CachePlace {
  std::shared_ptr<Buffer> past;
  /// Both are null if the present is dense, as any other output is.
  std::shared_ptr<Buffer> present, prefix;
};

/// Finds a place for each cache and sets the group's symbols. Presents get room to grow only if
/// they are `kept`: given to the caller where they are, or to the next round of a loop.
std::vector<CachePlace> place_caches(const CacheGroup& group, std::span<const Tensor> pasts,
                                     bool kept, Symbols& symbols, HostPool& pool, Queue* queue);

}  // namespace sanderling
