// A session's constants as kernels read them. Every plan shares one copy of each arrangement.
#pragma once

#include <list>
#include <map>

#include "providers/cpu/workspace.h"
#include "runtime/provider.h"

namespace sanderling::cpu {

class Weights {
 public:
  Weights(const ProviderContext& context, ThreadPool& pool) : context_(context), pool_(pool) {}
  Weights(const Weights&) = delete;
  ~Weights();

  /// The constant's first element.
  Task<std::byte*> plain(const Constant* constant);
  /// The elements from `offset` on, packed. Their plain form is not kept.
  Task<std::byte*> packed(const Constant* constant, int64_t offset, const Packing& packing);

 private:
  std::byte* allocate(int64_t bytes);
  void count(int64_t bytes);

  const ProviderContext& context_;
  ThreadPool& pool_;
  std::map<const Constant*, Tensor> plain_;
  std::map<std::pair<const Constant*, Lengths>, std::byte*> packed_;
  std::list<Memory> slabs_;
  int64_t slab_used_ = 0;  // of the last one
  int64_t bytes_ = 0;
};

}  // namespace sanderling::cpu
