#ifndef _WIN32

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cwctype>
#include <thread>

#include "base/fork.h"
#include "base/letter_case.h"
#include "base/memory.h"
#include "base/native/cgroup.h"
#include "base/native/platform.h"
#include "base/threads.h"

namespace sanderling {
namespace {

locale_t unicode_locale() {
#ifdef __APPLE__
  const char* name = "UTF-8";
#else
  const char* name = "C.UTF-8";
#endif
  static const locale_t kLocale = newlocale(LC_CTYPE_MASK, name, nullptr);
  if (!kLocale) fail(ErrorCode::Unsupported, "changing case needs the locale {}", name);
  return kLocale;
}

}  // namespace

void nap(std::chrono::microseconds time) { std::this_thread::sleep_for(time); }

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void guard_exit_of_children() {
#ifdef __GLIBC__
  // Handlers run in reverse, so this one comes before the driver's.
  const auto end_child = [](int status, void* forks_at_start) {
    if (fork_count() == reinterpret_cast<uintptr_t>(forks_at_start)) return;
    fflush(nullptr);
    _exit(status);
  };
  on_exit(end_child, reinterpret_cast<void*>(uintptr_t{fork_count()}));
#endif
}

char32_t to_lower(char32_t letter) { return towlower_l(letter, unicode_locale()); }
char32_t to_upper(char32_t letter) { return towupper_l(letter, unicode_locale()); }

std::function<void*(const char*)> load_library(const char* name) {
  const auto found = [](void* address) {
    if (!address) fail(ErrorCode::ProviderUnavailable, "{}", dlerror());
    return address;
  };
  void* library = found(dlopen(name, RTLD_LAZY));
  return [=](const char* symbol) { return found(dlsym(library, symbol)); };
}

uint64_t physical_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

#ifdef __linux__

int available_cores() {
  // More threads than a container's quota would all be stopped for part of each period.
  static std::atomic<uint64_t> quota = 0;  // with no lock that a fork could leave held
  if (quota == 0) quota = cgroup_core_limit();
  cpu_set_t allowed;
  const bool is_known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  const uint64_t cores = is_known ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<uint64_t>(cores, 1, quota));
}

int64_t huge_page_bytes() { return int64_t{2} << 20; }
void use_huge_pages(std::byte* start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

#else

int available_cores() { return std::max(1, static_cast<int>(std::thread::hardware_concurrency())); }
int64_t huge_page_bytes() { return 0; }
void use_huge_pages(std::byte*, size_t) {}

#endif

}  // namespace sanderling

#endif
