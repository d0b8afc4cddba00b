#include "providers/webgpu/weights.h"

namespace sanderling::webgpu {

Task<std::shared_ptr<GpuBuffer>> Weights::load(const Resource& weight) {
  std::shared_ptr<GpuBuffer>& cached = buffers_[{weight.constant, weight.packing.name}];
  if (cached) co_return cached;

  Tensor elements = co_await context_.constants->load(weight.constant);
  if (weight.packing.pack) elements = weight.packing.pack(elements);
  std::shared_ptr<GpuBuffer> buffer = memory_.pool().create(elements.bytes().size());
  memory_.write(elements.bytes(), buffer);
  context_.statistics->weight_bytes += buffer->size;
  cached = buffer;
  co_return buffer;
}

}  // namespace sanderling::webgpu
