#include "base/threads.h"

#include <thread>

namespace sanderling {

std::shared_ptr<void> start_thread(std::function<void()> work) {
  return std::shared_ptr<std::thread>(new std::thread(std::move(work)), [](std::thread* thread) {
    thread->join();
    delete thread;
  });
}

void sleep_while(std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }
void wake_all(std::atomic<uint32_t>& word) { word.notify_all(); }

}  // namespace sanderling
