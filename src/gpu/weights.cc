#include "gpu/weights.h"

namespace sanderling::gpu {

/// A browser keeps a copy of all that is written until the GPU has taken it.
constexpr size_t kMostBytesInFlight = 256 << 20;

Weights::Key Weights::key_of(const Resource& weight) {
  return {weight.packing.pack ? weight.constant : with_same_bytes(weight.constant),
          weight.packing.name};
}

const Buffer* Weights::find(const Resource& weight) const {
  const auto found = buffers_.find(key_of(weight));
  return found == buffers_.end() ? nullptr : found->second.get();
}

Task<const Buffer*> Weights::load(const Resource& weight, KernelQueue& queue) {
  std::shared_ptr<Buffer>& cached = buffers_[key_of(weight)];
  if (cached) co_return cached.get();

  Tensor packed;
  if (weight.packing.pack) {
    const Tensor plain = co_await constants_->load(weight.constant);
    packed = co_await weight.packing.pack(plain);
  }
  std::shared_ptr<Buffer> buffer =
      queue.allocate_lasting(packed ? packed.bytes().size() : weight.constant->bytes());
  const TakePiece upload = [&](std::span<const std::byte> piece, size_t offset) {
    queue.upload_at(piece, *buffer, offset);
  };
  Task<> uploading =
      packed ? give_in_pieces(packed.bytes(), upload) : constants_->stream(weight.constant, upload);
  co_await uploading;
  cached = std::move(buffer);
  queue.counters.weight_bytes += cached->size;
  bytes_in_flight_ += cached->size;
  if (bytes_in_flight_ > kMostBytesInFlight) {
    bytes_in_flight_ = 0;
    co_await queue.finish({});
  }
  co_return cached.get();
}

}  // namespace sanderling::gpu
