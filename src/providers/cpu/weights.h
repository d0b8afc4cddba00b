// A session's constants as kernels read them. Every plan and every seat shares one copy of each
// arrangement.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "providers/cpu/workspace.h"
#include "runtime/provider.h"

namespace sanderling::cpu {

class Weights {
 public:
  explicit Weights(const ProviderContext& context) : context_(context) {}
  Weights(const Weights&) = delete;
  ~Weights();

  /// The constant's first element.
  Task<std::byte*> plain(const Constant* constant);
  /// The elements from `offset` on, packed. Their plain form is not kept.
  Task<std::byte*> packed(const Constant* constant, int64_t offset, const Packing& packing,
                          ThreadPool& pool);

 private:
  std::byte* allocate(int64_t bytes);
  void count(int64_t bytes);

  const ProviderContext& context_;
  std::mutex tables_;  // for these two
  std::map<const Constant*, Tensor> plain_;
  std::map<std::pair<const Constant*, Lengths>, std::byte*> packed_;
  /// Held by the seat that is loading a weight, so that no other loads it too. It guards the rest.
  std::mutex loading_;
  std::list<Memory> slabs_;
  int64_t slab_used_ = 0;  // of the last one
  int64_t bytes_ = 0;
};

}  // namespace sanderling::cpu
