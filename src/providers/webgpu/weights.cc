#include "providers/webgpu/weights.h"

namespace sanderling::webgpu {

/// A browser keeps a copy of all that is written until the GPU has taken it.
constexpr size_t kMostBytesInFlight = 256 << 20;

Task<std::shared_ptr<GpuBuffer>> Weights::load(const Resource& weight) {
  const Constant* same_bytes =
      weight.packing.pack ? weight.constant : with_same_bytes(weight.constant);
  std::shared_ptr<GpuBuffer>& cached = buffers_[{same_bytes, weight.packing.name}];
  if (cached) co_return cached;

  Tensor elements = co_await context_.constants->load(weight.constant);
  if (weight.packing.pack) elements = weight.packing.pack(elements);
  std::shared_ptr<GpuBuffer> buffer = memory_.pool().create(elements.bytes().size());
  memory_.write(elements.bytes(), buffer);
  context_.statistics->weight_bytes += buffer->size;
  cached = buffer;
  bytes_in_flight_ += buffer->size;
  if (bytes_in_flight_ > kMostBytesInFlight) {
    bytes_in_flight_ = 0;
    co_await memory_.finish({});
  }
  co_return buffer;
}

}  // namespace sanderling::webgpu
