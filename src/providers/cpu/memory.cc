#include "providers/cpu/memory.h"

#include "base/buffer.h"
#include "base/memory.h"

namespace sanderling::cpu {

bool Memory::reserve(int64_t bytes) {
  if (owner_ && bytes <= bytes_) return false;
  release();
  // The slack lets the block begin and end with a whole page. Nobody touches the rest of it.
  const int64_t page = huge_page_bytes();
  const int64_t slack = bytes >= page / 2 ? 2 * page : 0;
  if (bytes > PTRDIFF_MAX - slack)
    fail(ErrorCode::OutOfMemory, "could not allocate {} bytes", bytes);
  const std::shared_ptr<Buffer> buffer = allocate_host(bytes + slack);
  owner_ = buffer;
  data_ = buffer->host;
  if (slack > 0) {
    data_ += -reinterpret_cast<uintptr_t>(data_) % page;
    use_huge_pages(data_, (bytes + page - 1) / page * page);
  }
  bytes_ = bytes;
  if (counter_) *counter_ += bytes_;
  return true;
}

void Memory::release() {
  if (counter_) *counter_ -= bytes_;
  owner_.reset();
  data_ = nullptr;
  bytes_ = 0;
}

}  // namespace sanderling::cpu
