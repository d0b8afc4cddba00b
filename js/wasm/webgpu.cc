// The calls that only the build with WebGPU has.
#include "base/prefix.h"
#include "exports.h"
#include "providers/webgpu/provider.h"
#include "providers/webgpu/queue.h"
#include "providers/webgpu/self_check.h"
#include "providers/webgpu/web/web_gpu.h"
#include "session/core.h"
#include "tensors.h"

namespace sanderling::js {
namespace {

using webgpu::GpuMemory;
using Memory = std::shared_ptr<GpuMemory>;

webgpu::GpuQueue& queue_of(const Value& session) {
  return static_cast<webgpu::GpuQueue&>(*object_at<SessionCore>(session).primary().queue());
}

}  // namespace

SANDERLING_EXPORT(checkGpu, const Value& bridge) {
  const std::unique_ptr<webgpu::Gpu> gpu = webgpu::make_web_gpu(bridge);
  const webgpu::Findings findings = co_await webgpu::check_device(*gpu);
  co_return Value::array(findings, [](const auto& finding) {
    return Value::record({{"key", finding.first}, {"value", finding.second}});
  });
}

SANDERLING_EXPORT(openGpu, const Value& request) {
  std::unique_ptr<webgpu::Gpu> gpu = webgpu::make_web_gpu(request["bridge"]);
  const Log& log = object_at<SessionCore>(request["session"]).context().log;
  webgpu::Findings findings = settings_of(request["findings"]);
  webgpu::heed(findings, gpu->capabilities, log);
  const auto memory = std::make_shared<GpuMemory>(std::move(gpu), 0);
  memory->tunings.read(findings["tunings"]);
  co_return address_of(std::make_unique<Memory>(memory));
}

SANDERLING_EXPORT(trimGpu, const Value& gpu) {
  object_at<Memory>(gpu)->pool().clear();
  co_return Value();
}

SANDERLING_EXPORT(deleteGpu, const Value& gpu) {
  delete &object_at<Memory>(gpu);
  co_return Value();
}

SANDERLING_EXPORT(startOnGpu, const Value& request) {
  auto& session = object_at<SessionCore>(request["session"]);
  const Memory& memory = object_at<Memory>(request["gpu"]);
  const DeviceInfo info{memory->device(), request["name"].string()};
  const webgpu::Options options(settings_of(request["options"]));
  session.start(webgpu::make_provider(session.context(), info, memory, options));
  co_return Value();
}

SANDERLING_EXPORT(borrowBuffer, const Value& request) {
  GpuMemory& memory = *object_at<Memory>(request["gpu"]);
  const DType type = dtype_named(request["type"]);
  const std::vector<int64_t> shape = shape_of(request["dims"]);
  const size_t bytes = byte_count(type, shape);
  const auto buffer = webgpu::callers_buffer(memory.gpu(), request["buffer"], bytes);
  Tensor tensor = TensorAccess::make(type, shape, memory.wrap(buffer, bytes));
  TensorAccess::buffer(tensor)->is_view = true;
  // Kernels read four elements as one, at the end too.
  const size_t group = 4 * size_of(type);
  if (buffer->size / group * group < bytes) tensor = copy_on_device(tensor, *memory.open_queue());
  co_return address_of(std::make_unique<Tensor>(std::move(tensor)));
}

SANDERLING_EXPORT(bufferOfTensor, const Value& address) {
  auto& tensor = object_at<Tensor>(address);
  auto& memory = static_cast<GpuMemory&>(*TensorAccess::buffer(tensor)->memory);
  if (TensorAccess::buffer(tensor)->prefix) {
    const std::shared_ptr<const Verdict> verdict = TensorAccess::buffer(tensor)->verdict;
    tensor = dense(tensor, memory.open_queue().get());
    TensorAccess::buffer(tensor)->verdict = verdict;
  }
  co_return webgpu::handle_of(*memory.buffer_of(*TensorAccess::buffer(tensor)));
}

SANDERLING_EXPORT(checkTensor, const Value& address) {
  const Buffer& buffer = *TensorAccess::buffer(object_at<Tensor>(address));
  if (!buffer.verdict) co_return Value();
  const std::unique_ptr<Queue> queue = buffer.memory->open_queue();
  queue->heed(buffer);
  co_await queue->finish({});
  co_return Value();
}

SANDERLING_EXPORT(channelOfSession, const Value& session) {
  co_return webgpu::handle_of(queue_of(session).channel());
}

/// Gives a tensor that JavaScript is to fill at once, unless the input is better left on the CPU.
SANDERLING_EXPORT(placeForInput, const Value& request) {
  const auto& session = object_at<SessionCore>(request["session"]);
  if (!session.read_only_on_device(request["name"].word())) co_return Value();
  const DType type = dtype_named(request["type"]);
  std::vector<int64_t> shape = shape_of(request["dims"]);
  const size_t bytes = byte_count(type, shape);
  if (std::cmp_greater(bytes, session.primary().max_tensor_bytes())) co_return Value();
  webgpu::GpuQueue& queue = queue_of(request["session"]);
  queue.send_if_queued();
  co_return address_of(
      std::make_unique<Tensor>(TensorAccess::make(type, std::move(shape), queue.allocate(bytes))));
}

/// As deleteTensor, for one whose buffer the caller may still be using.
SANDERLING_EXPORT(deleteUnpooled, const Value& address) {
  GpuMemory::set_pooled(*TensorAccess::buffer(object_at<Tensor>(address)), false);
  delete &object_at<Tensor>(address);
  co_return Value();
}

}  // namespace sanderling::js
