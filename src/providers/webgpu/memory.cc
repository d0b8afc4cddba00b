#include "providers/webgpu/memory.h"

#include <algorithm>
#include <array>

#include "base/fork.h"

namespace sanderling::webgpu {
namespace {

/// Past this many, pipelines that no session holds are dropped.
constexpr size_t kMostPipelines = 1024;
constexpr size_t kMostQueued = 4096;

struct PooledBuffer : Buffer {
  ~PooledBuffer() override {
    if (is_inherited(DeviceKind::WebGpu)) {
      abandon(std::pair(std::move(on_gpu), std::move(memory)));
    } else if (!borrowed) {
      static_cast<GpuMemory&>(*memory).pool().give_back(std::move(on_gpu));
    }
  }
  std::shared_ptr<GpuBuffer> on_gpu;
};

}  // namespace

GpuMemory::GpuMemory(std::unique_ptr<Gpu> gpu, int adapter)
    : gpu_(std::move(gpu)), adapter_(adapter), pool_(*gpu_) {}

std::shared_ptr<Buffer> GpuMemory::allocate(size_t bytes) {
  std::shared_ptr<Buffer> buffer = borrow(pool_.take(bytes), bytes);
  buffer->borrowed = false;
  return buffer;
}

std::shared_ptr<Buffer> GpuMemory::borrow(std::shared_ptr<GpuBuffer> on_gpu, size_t bytes) {
  auto buffer = std::make_shared<PooledBuffer>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->borrowed = true;
  buffer->on_gpu = std::move(on_gpu);
  return buffer;
}

const std::shared_ptr<GpuBuffer>& GpuMemory::buffer_of(const Buffer& buffer) const {
  if (buffer.memory.get() != this) {
    fail(ErrorCode::InvalidArgument, "a tensor belongs to another WebGPU device");
  }
  if (buffer.prefix) fail(ErrorCode::Internal, "a cache was not made dense");
  return static_cast<const PooledBuffer&>(buffer).on_gpu;
}

void GpuMemory::upload(std::span<const std::byte> from, const Buffer& to) {
  write(from, buffer_of(to));
}

void GpuMemory::copy_rows(const Buffer& from, const Buffer& to, size_t rows, size_t row_bytes,
                          size_t pitch) {
  if (!queued_.empty()) flush();
  gpu_->copy_rows(*buffer_of(from), *buffer_of(to), rows, row_bytes, pitch);
}

void GpuMemory::write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to) {
  // The write would overtake commands that are still queued here.
  if (!queued_.empty()) flush();
  gpu_->write(from, std::move(to));
}

void GpuMemory::flush() {
  const auto kept = std::exchange(kept_, {});
  gpu_->submit(std::exchange(queued_, {}));
}

void GpuMemory::flush_if_long() {
  if (queued_.size() > kMostQueued) flush();
}

Task<> GpuMemory::finish(std::span<const Download> downloads) {
  const auto commands = std::exchange(queued_, {});
  const auto kept = std::exchange(kept_, {});
  const auto watched = std::exchange(watched_, {});

  std::vector<Readback> reads;
  for (const auto& [from, to] : downloads) reads.push_back({buffer_of(*from).get(), to});
  std::array<uint32_t, 2> report = {};
  if (!watched.empty()) {
    reads.push_back({fault_buffer().get(), std::as_writable_bytes(std::span(report))});
  }
  co_await gpu_->finish(commands, reads);
  pool_.on_finished();
  charge(charged_);
  charged_ = nullptr;

  if (report[0] == 0) co_return;
  const std::array<uint32_t, 2> cleared = {};
  write(std::as_bytes(std::span(cleared)), fault_buffer());
  watched.check(report[0], static_cast<int32_t>(report[1]));
}

Task<std::vector<std::shared_ptr<const Pipeline>>> GpuMemory::pipelines(
    std::span<const Shader* const> shaders, const Meanwhile& meanwhile,
    const OnCompile& on_compile) {
  if (pipelines_.size() > kMostPipelines) {
    std::erase_if(pipelines_, [](const auto& entry) { return entry.second.use_count() == 1; });
  }
  std::vector<const Shader*> missing;
  for (size_t i = 0; i < shaders.size(); ++i) {
    const Shader* shader = shaders[i];
    const auto same = [&](const Shader* other) { return other->code == shader->code; };
    if (!pipelines_.contains(shader->code) && std::ranges::none_of(missing, same)) {
      missing.push_back(shader);
      if (on_compile) on_compile(i);
    }
  }
  const auto created = co_await gpu_->create_pipelines(missing, meanwhile);
  for (size_t i = 0; i < missing.size(); ++i) pipelines_[missing[i]->code] = created[i];

  std::vector<std::shared_ptr<const Pipeline>> found;
  for (const Shader* shader : shaders) found.push_back(pipelines_.at(shader->code));
  co_return found;
}

const std::shared_ptr<GpuBuffer>& GpuMemory::fault_buffer() {
  if (!fault_buffer_) fault_buffer_ = pool_.create(2 * sizeof(uint32_t));
  return fault_buffer_;
}

void GpuMemory::charge(Statistics* statistics) {
  const Statistics counts = std::exchange(gpu_->counts, {});
  charged_ = statistics;
  if (!statistics) return;
  for (const auto count :
       {&Statistics::buffers, &Statistics::bind_groups, &Statistics::pipelines, &Statistics::passes,
        &Statistics::dispatches, &Statistics::submits, &Statistics::readbacks}) {
    statistics->*count += counts.*count;
  }
}

void GpuMemory::leave(const Statistics* statistics) noexcept {
  const std::scoped_lock lock(turn);
  try {
    flush();
  } catch (const Error&) {
    // The commands are dropped, which serves as well.
  }
  if (charged_ == statistics) charge(nullptr);
  pool_.clear();
}

}  // namespace sanderling::webgpu
