#include "providers/webnn/web/memory.h"

#include "base/fail.h"

namespace sanderling::webnn {
namespace {

struct SlotBuffer : Buffer {
  ~SlotBuffer() override { static_cast<Memory&>(*memory).bridge.call("release", {slot}); }
  js::Value slot;
};

js::Value pack_download(const Download& download) {
  return js::Value::record(
      {{"from", slot_of(*download.from)}, {"to", js::Value::view(download.to)}});
}

class SlotQueue : public Queue {
 public:
  explicit SlotQueue(Memory& device) : Queue(device), device_(device) {}

  std::shared_ptr<Buffer> allocate(size_t bytes) override {
    return device_.adopt(device_.bridge.call("slot"), bytes);
  }
  void upload(std::span<const std::byte> from, const Buffer& to) override {
    device_.bridge.call("write", {slot_of(to), js::Value::view(from)});
  }
  void copy_rows(const Buffer&, const Buffer&, size_t, size_t, size_t) override {
    fail(ErrorCode::Internal, "tensors of fixed shapes have no gaps to close");
  }
  Task<> finish(std::span<const Download> downloads) override {
    co_await device_.bridge.call("read", {js::Value::array(downloads, pack_download)});
  }

 private:
  Memory& device_;
};

}  // namespace

std::shared_ptr<Buffer> Memory::adopt(js::Value slot, size_t bytes) {
  auto buffer = std::make_shared<SlotBuffer>();
  buffer->size = bytes;
  buffer->memory = shared_from_this();
  buffer->slot = std::move(slot);
  return buffer;
}

std::unique_ptr<Queue> Memory::open_queue(Counters&) { return std::make_unique<SlotQueue>(*this); }

const js::Value& slot_of(const Buffer& buffer) {
  return static_cast<const SlotBuffer&>(buffer).slot;
}

}  // namespace sanderling::webnn
