// A session's constants as kernels read them. Every plan shares one copy of each arrangement.
#pragma once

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
  using Key = std::pair<const Constant*, Lengths>;
  std::byte* find(const Key& key) const;
  std::byte* keep(Key key, std::shared_ptr<Buffer> buffer);

  const ProviderContext& context_;
  ThreadPool& pool_;
  std::map<Key, std::shared_ptr<Buffer>> buffers_;
};

}  // namespace sanderling::cpu
