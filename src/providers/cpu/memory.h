#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace sanderling::cpu {

/// Host memory that only grows, and is counted in a statistic for as long as it is held. Large
/// blocks ask for huge pages: kernels stream through them faster than a TLB can follow small ones.
class Memory {
 public:
  /// `counter` may be null.
  explicit Memory(std::atomic<uint64_t>* counter) : counter_(counter) {}
  Memory(const Memory&) = delete;
  ~Memory() { release(); }

  std::byte* data() const { return data_; }
  int64_t size() const { return bytes_; }
  /// Returns whether it had to grow, which loses its contents.
  bool reserve(int64_t bytes);

 private:
  void release();

  std::atomic<uint64_t>* counter_;
  std::shared_ptr<const void> owner_;
  std::byte* data_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace sanderling::cpu
