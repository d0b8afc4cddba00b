#include "providers/webnn/web/memory.h"

#include "base/fail.h"

namespace sanderling::webnn {
namespace {

struct SlotBuffer : Buffer {
  ~SlotBuffer() override { static_cast<Memory&>(*memory).bridge.call("release", {slot}); }
  js::Value slot;
};

js::Value pack_download(const DeviceMemory::Download& download) {
  return js::Value::record(
      {{"from", slot_of(*download.from)}, {"to", js::Value::view(download.to)}});
}

}  // namespace

std::shared_ptr<Buffer> Memory::adopt(js::Value slot, size_t bytes) {
  auto buffer = std::make_shared<SlotBuffer>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->slot = std::move(slot);
  return buffer;
}

void Memory::upload(std::span<const std::byte> from, const Buffer& to) {
  bridge.call("write", {slot_of(to), js::Value::view(from)});
}

void Memory::copy_rows(const Buffer&, const Buffer&, size_t, size_t, size_t) {
  fail(ErrorCode::Internal, "tensors of fixed shapes have no gaps to close");
}

Task<> Memory::finish(std::span<const Download> downloads) {
  co_await bridge.call("read", {js::Value::array(downloads, pack_download)});
}

const js::Value& slot_of(const Buffer& buffer) {
  return static_cast<const SlotBuffer&>(buffer).slot;
}

}  // namespace sanderling::webnn
