#include "providers/cpu/memory.h"

#include "base/buffer.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace sanderling::cpu {

#ifdef __linux__
constexpr int64_t kHugePage = int64_t{2} << 20;
#else
constexpr int64_t kHugePage = 0;
#endif

bool Memory::reserve(int64_t bytes) {
  if (owner_ && bytes <= bytes_) return false;
  release();
  // The slack lets the block begin and end with a whole page. Nobody touches the rest of it.
  const int64_t slack = bytes >= kHugePage / 2 ? 2 * kHugePage : 0;
  if (bytes > PTRDIFF_MAX - slack)
    fail(ErrorCode::OutOfMemory, "could not allocate {} bytes", bytes);
  const std::shared_ptr<Buffer> buffer = allocate_host(bytes + slack);
  owner_ = buffer;
  data_ = buffer->host;
#ifdef __linux__
  if (slack > 0) {
    data_ += -reinterpret_cast<uintptr_t>(data_) % kHugePage;
    madvise(data_, (bytes + kHugePage - 1) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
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
