#include "providers/cuda/queue.h"

#include "providers/cuda/constants.h"

namespace sanderling::cuda {

GpuQueue::~GpuQueue() {
  gpu.stagings.put(std::move(staging_));
  gpu.tools.put(std::move(tools_));
}

Staging& GpuQueue::staging() {
  if (!staging_) staging_ = gpu.stagings.take();
  if (!staging_) staging_ = std::make_unique<Staging>(gpu.stream(), gpu.copier);
  return *staging_;
}

Tools& GpuQueue::tools() {
  if (!tools_) tools_ = gpu.tools.take();
  if (!tools_) tools_ = std::make_unique<Tools>();
  if (!tools_->side_stream) driver().create_stream(&tools_->side_stream, cu::kUnorderedStream);
  return *tools_;
}

Handle GpuQueue::cudnn_handle() {
  Handle& handle = tools().cudnn;
  if (!handle) cudnn().create(&handle);
  return handle;
}

Stream GpuQueue::side_stream() {
  wait({}).get();
  return tools().side_stream;
}

std::shared_ptr<Buffer> GpuQueue::allocate_lasting(size_t bytes) {
  ++counters.buffers;
  return gpu.allocate(bytes);
}

void GpuQueue::upload_at(std::span<const std::byte> from, const Buffer& to, size_t offset) {
  const Current current(gpu.context());
  staging().upload(from, gpu.address_of(to) + offset);
}

void GpuQueue::copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                         size_t pitch) {
  if (rows * row_bytes == 0) return;
  const Current current(gpu.context());
  if (rows == 1)
    return driver().copy(gpu.address_of(to), gpu.address_of(from), row_bytes, gpu.stream());
  const Driver::RowCopy copy{.from = {.address = gpu.address_of(from), .pitch = pitch},
                             .to = {.address = gpu.address_of(to), .pitch = row_bytes},
                             .row_bytes = row_bytes,
                             .rows = rows};
  driver().copy_rows(&copy, gpu.stream());
}

Task<> GpuQueue::wait(std::span<const Download> downloads) {
  const Current current(gpu.context());
  std::vector<Staging::Read> reads;
  for (const Download& each : downloads) reads.push_back({gpu.address_of(*each.from), each.to});
  staging().finish(reads);
  counters.readbacks += reads.empty() ? 0 : 1;
  send();
  co_return;
}

Owned GpuQueue::capture(const std::function<void(Stream)>& enqueue) {
  const Stream stream = tools().side_stream;
  std::shared_lock capturing(gpu.capturing);
  driver().begin_capture(stream, cu::kRelaxedCapture);
  Handle graph = nullptr;
  try {
    enqueue(stream);
  } catch (...) {
    if (driver().end_capture.unchecked(stream, &graph) == 0) driver().destroy_graph(graph);
    throw;
  }
  driver().end_capture(stream, &graph);
  capturing.unlock();
  const Owned captured(graph, driver().destroy_graph.unchecked);
  return create(driver().instantiate, driver().destroy_instance, graph, uint64_t{0});
}

std::vector<double> GpuQueue::time(size_t parts,
                                   const std::function<void(size_t, Stream)>& enqueue) {
  std::vector<Owned> marks(parts + 1);
  for (Owned& mark : marks) mark = create(driver().create_event, driver().destroy_event, 0U);
  const Owned graph = capture([&](Stream stream) {
    for (size_t i = 0; i <= parts; ++i) {
      driver().record_event(marks[i].get(), stream, cu::kEventInGraph);
      if (i < parts) enqueue(i, stream);
    }
  });
  const Stream side = side_stream();
  driver().launch_graph(graph.get(), side);
  driver().wait_for_stream(side);
  std::vector<double> times;
  for (size_t i = 0; i < parts; ++i) {
    float milliseconds = 0;
    driver().elapsed_ms(&milliseconds, marks[i].get(), marks[i + 1].get());
    times.push_back(1000.0 * milliseconds);
  }
  return times;
}

}  // namespace sanderling::cuda
