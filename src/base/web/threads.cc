// A thread is a worker with an instance of its own on the same memory: js/src/threads.ts.
#include "base/threads.h"

#include "base/buffer.h"
#include "base/web/value.h"

namespace sanderling {
namespace {

constexpr size_t kStackBytes = 512 << 10;

struct Thread {
  std::function<void()> work;
  std::shared_ptr<Buffer> stack = allocate_host(kStackBytes);
};

}  // namespace

namespace host {
SANDERLING_IMPORT("startThread") void start_thread(void* thread, std::byte* stack, size_t size);
}

// The front always says how many threads to use.
int available_cores() { return 1; }

std::shared_ptr<void> start_thread(std::function<void()> work) {
  auto thread = std::make_shared<Thread>(std::move(work));
  host::start_thread(thread.get(), thread->stack->host, kStackBytes);
  return thread;
}

[[clang::export_name("runThread")]] void run_thread(void* thread) {
  static_cast<Thread*>(thread)->work();
}

void sleep_while(std::atomic<uint32_t>& word, uint32_t value) {
  constexpr int64_t kForever = -1;
  __builtin_wasm_memory_atomic_wait32(reinterpret_cast<int*>(&word), static_cast<int>(value),
                                      kForever);
}

void wake_all(std::atomic<uint32_t>& word) {
  __builtin_wasm_memory_atomic_notify(reinterpret_cast<int*>(&word), INT32_MAX);
}

}  // namespace sanderling
