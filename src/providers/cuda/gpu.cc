#include "providers/cuda/gpu.h"

#include <cstring>

#include "base/fork.h"
#include "base/native/budget.h"
#include "providers/cuda/constants.h"

namespace sanderling::cuda {
namespace {

/// The pool keeps this much when it is idle.
constexpr uint64_t kPooledBytes = 512 << 20;

/// As checked_index.cu stores it.
struct Report {
  int32_t index;
  uint32_t fault;
};

struct GpuBuffer : Buffer {
  ~GpuBuffer() override {
    if (borrowed || !address || is_inherited(DeviceKind::Cuda)) return;
    const auto& gpu = static_cast<const Gpu&>(*memory);
    Handle popped = nullptr;
    if (driver().push_context.unchecked(gpu.context()) != 0) return;
    driver().release.unchecked(address, gpu.stream());
    driver().pop_context.unchecked(&popped);
  }
  Address address = nullptr;
  std::shared_ptr<void> charge;  // against a memory limit
};

int device_at(int index) {
  int device = 0;
  driver().device_at(&device, index);
  return device;
}

}  // namespace

int attribute_of(int index, Driver::Attribute attribute) {
  int value = 0;
  driver().device_attribute(&value, attribute, device_at(index));
  return value;
}

int architecture_of(int index) {
  return 10 * attribute_of(index, Driver::kMajor) + attribute_of(index, Driver::kMinor);
}

Gpu::Gpu(int index)
    : index_(index),
      cores_(attribute_of(index, Driver::kCores)),
      compiler_(architecture_of(index)) {
  driver().primary_context(&context_, device_at(index));
  const Current current(context_);
  driver().create_stream(&stream_, 0);
  driver().create_stream(&capturing_, cu::kUnorderedStream);
  const Driver::PoolProperties properties{.device = index};
  driver().create_pool(&pool_, &properties);
  uint64_t threshold = kPooledBytes;
  driver().set_pool_attribute(pool_, cu::kReleaseThreshold, &threshold);
  staging_.emplace(stream_);
  faults_ =
      create(driver().allocate_pinned, driver().release_pinned, sizeof(Report), cu::kMappedMemory);
  *static_cast<Report*>(faults_.get()) = {};
}

std::shared_ptr<Buffer> Gpu::allocate(size_t bytes) {
  const Current current(context_);
  auto buffer = std::make_shared<GpuBuffer>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->charge = charge_device_memory(bytes);
  driver().allocate(&buffer->address, std::max<size_t>(bytes, 1), pool_, stream_);
  return buffer;
}

std::shared_ptr<Buffer> Gpu::buffer_at(void* address, size_t bytes) {
  auto buffer = std::make_shared<GpuBuffer>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->borrowed = true;
  buffer->address = static_cast<Address>(address);
  if (bytes == 0) return buffer;
  const Current current(context_);
  int owner = -1;
  driver().pointer_attribute.unchecked(&owner, cu::kPointerDevice, buffer->address);
  if (owner != index_) {
    fail(ErrorCode::InvalidArgument, "{} is not an address on CUDA device {}", address, index_);
  }
  return buffer;
}

std::byte* Gpu::address_of(const Buffer& buffer) const {
  if (buffer.memory.get() != this) fail(ErrorCode::Internal, "a tensor is on another device");
  if (buffer.prefix) fail(ErrorCode::Internal, "a cache was not made dense");
  return static_cast<const GpuBuffer&>(buffer).address;
}

void Gpu::upload(std::span<const std::byte> from, const Buffer& to) {
  const Current current(context_);
  staging_->upload(from, address_of(to));
}

void Gpu::copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                    size_t pitch) {
  if (rows * row_bytes == 0) return;
  const Current current(context_);
  if (rows == 1) return driver().copy(address_of(to), address_of(from), row_bytes, stream_);
  const Driver::RowCopy copy{.from = {.address = address_of(from), .pitch = pitch},
                             .to = {.address = address_of(to), .pitch = row_bytes},
                             .row_bytes = row_bytes,
                             .rows = rows};
  driver().copy_rows(&copy, stream_);
}

Task<> Gpu::finish(std::span<const Download> downloads) {
  const Current current(context_);
  const auto watched = std::exchange(watched_, {});
  std::vector<Staging::Read> reads;
  for (const auto& [from, to] : downloads) reads.push_back({address_of(*from), to});
  staging_->finish(reads);
  compiler_.trim();

  const Report report = std::exchange(*static_cast<Report*>(faults_.get()), {});
  watched.check(report.fault, report.index);
  co_return;
}

Owned Gpu::capture(const std::function<void(Stream)>& enqueue) {
  driver().begin_capture(capturing_, cu::kRelaxedCapture);
  Handle graph = nullptr;
  try {
    enqueue(capturing_);
  } catch (...) {
    if (driver().end_capture.unchecked(capturing_, &graph) == 0) driver().destroy_graph(graph);
    throw;
  }
  driver().end_capture(capturing_, &graph);
  const Owned captured(graph, driver().destroy_graph.unchecked);
  return create(driver().instantiate, driver().destroy_instance, graph, uint64_t{0});
}

std::vector<double> Gpu::time(size_t parts, const std::function<void(size_t, Stream)>& enqueue) {
  std::vector<Owned> marks(parts + 1);
  for (Owned& mark : marks) mark = create(driver().create_event, driver().destroy_event, 0U);
  const Owned graph = capture([&](Stream stream) {
    for (size_t i = 0; i <= parts; ++i) {
      driver().record_event(marks[i].get(), stream, cu::kEventInGraph);
      if (i < parts) enqueue(i, stream);
    }
  });
  driver().launch_graph(graph.get(), stream_);
  driver().wait_for_stream(stream_);
  std::vector<double> times;
  for (size_t i = 0; i < parts; ++i) {
    float milliseconds = 0;
    driver().elapsed_ms(&milliseconds, marks[i].get(), marks[i + 1].get());
    times.push_back(1000.0 * milliseconds);
  }
  return times;
}

void Gpu::leave() noexcept {
  const std::scoped_lock lock(turn);
  if (driver().wait_for_stream.unchecked(stream_) == 0) driver().trim_pool.unchecked(pool_, 0);
}

}  // namespace sanderling::cuda
