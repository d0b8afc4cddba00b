#pragma once

#include "providers/webgpu/queue.h"
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {

/// The uniforms of a region's dispatches, in one buffer. Those with the same Dims share a place,
/// which never moves, so a change of kernel in one step leaves the others' bind groups good.
class Uniforms {
 public:
  explicit Uniforms(GpuQueue& queue) : queue_(queue) {}

  /// The number of the place for a dispatch that has uniforms.
  int place_of(const Dispatch& dispatch);
  /// Makes room for the places so far, and queues a write of their present values.
  void write();
  /// Queues another, with this for a place's first word.
  void write_first_word(int place, uint32_t word);

  BufferRange range(int place) const;
  const std::shared_ptr<GpuBuffer>& buffer() const { return buffer_; }
  /// Whether so many places have come that most must be those of kernels which are gone.
  bool is_crowded(size_t kernels) const { return places_.size() > 2 * kernels + 64; }
  void clear();

 private:
  struct Place {
    std::vector<Dim> dims;
    bool draws;
    size_t offset, words;
  };

  GpuQueue& queue_;
  std::vector<Place> places_;
  std::vector<uint32_t> words_;
  std::shared_ptr<GpuBuffer> buffer_;
};

}  // namespace sanderling::webgpu
