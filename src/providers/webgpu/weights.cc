#include "providers/webgpu/weights.h"

namespace sanderling::webgpu {

/// A browser keeps a copy of all that is written until the GPU has taken it.
constexpr size_t kMostBytesInFlight = 256 << 20;

Task<std::shared_ptr<GpuBuffer>> Weights::load(const Resource& weight) {
  // An embedding table and the output layer may be one constant under two shapes.
  const Constant* same_bytes = weight.constant;
  while (!weight.packing.pack && same_bytes->recipe &&
         std::holds_alternative<op::Reshape>(*same_bytes->recipe)) {
    same_bytes = same_bytes->operands[0];
  }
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
