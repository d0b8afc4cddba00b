// Attention whose scores never reach memory: a running softmax rescales its sums as each block of
// keys comes. A provider chooses how its threads share that work.
#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

class AttentionPlanner {
 public:
  static constexpr int kRowThreads = 256;
  /// The kernel for single queries has a thread for each quad of a value.
  static constexpr int64_t kLargestHead = 4 * kRowThreads;

 protected:
  /// Gives `code_` what the template `attention` needs.
  explicit AttentionPlanner(Kernel& kernel);

  /// Whether there are enough to gain by taking them in blocks.
  bool has_many_queries() const;
  Dim all_heads() const { return shape_[0] * shape_[2]; }
  Dim all_queries() const { return all_heads() * shape_[1]; }
  /// As many splits as would fill the GPU, given the keys for them.
  int64_t wanted_splits() const;

  /// A workgroup takes so many queries of a head.
  void dispatch_blocks(int64_t queries, int64_t keys, int threads,
                       std::string_view file = "attention_blocks");
  /// The template `attention_rows`: a workgroup takes one query of a head, for one split of the
  /// keys. If there are several, `attention_join` follows.
  void dispatch_rows(int64_t splits, int join_threads);

  Kernel& kernel_;
  Code code_;
  Shape shape_;  // of the queries: batch, position, head, element
  int key_quads_, value_quads_;

 private:
  void set_ending(Code& code) const;
};

}  // namespace sanderling::gpu
