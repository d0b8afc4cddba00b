// A Vulkan driver that passes every call on to the one that SANDERLING_REAL_DRIVER names, and fails
// or miscomputes when a test tells it to. It also counts the device memory in use.
#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace {

// Every argument of these calls fits a word.
using Word = uintptr_t;
using Call = int (*)(Word, Word, Word, Word);
using Lookup = void* (*)(void*, const char*);

constexpr int kOutOfDeviceMemory = -2;
constexpr int kDeviceLost = -4;
constexpr int64_t kNever = INT64_MAX;

std::atomic<int64_t> calls_until_loss = kNever, allocations_left = kNever, shaders_left = kNever;
std::atomic<int> shaders = 0, filled_caches = 0;
std::atomic<bool> is_lost_once = false;
std::mutex mutex;
std::map<Word, uint64_t> allocations;

void* real(const char* name) {
  static void* driver = dlopen(std::getenv("SANDERLING_REAL_DRIVER"), RTLD_NOW);
  return dlsym(driver, name);
}

enum Wrapped : uint8_t {
  kSubmit,
  kWait,
  kCounter,
  kAllocate,
  kFree,
  kCompile,
  kOpenCache,
  kProperties,
  kDeviceLookup,
  kCount
};
std::atomic<void*> originals[kCount];

int pass_on(Wrapped which, Word a, Word b, Word c, Word d) {
  return reinterpret_cast<Call>(originals[which].load())(a, b, c, d);
}

template <Wrapped which>
int unless_lost(Word a, Word b, Word c, Word d) {
  if (calls_until_loss-- > 0) return pass_on(which, a, b, c, d);
  if (is_lost_once) calls_until_loss = kNever;
  return kDeviceLost;
}

struct AllocateInfo {
  int type;
  void* next;
  uint64_t size;
};

int allocate(Word device, const AllocateInfo* info, Word allocator, Word* memory) {
  if (allocations_left-- <= 0) return kOutOfDeviceMemory;
  const int result = pass_on(kAllocate, device, reinterpret_cast<Word>(info), allocator,
                             reinterpret_cast<Word>(memory));
  const std::lock_guard lock(mutex);
  if (result == 0) allocations[*memory] = info->size;
  return result;
}

void free_memory(Word device, Word memory, Word allocator) {
  const std::lock_guard lock(mutex);
  allocations.erase(memory);
  pass_on(kFree, device, memory, allocator, 0);
}

struct ShaderInfo {
  int type;
  void* next;
  uint32_t flags;
  size_t bytes;
  const uint32_t* code;
};

/// SANDERLING_MISCOMPILE is "OPCODE POSITION OLD NEW". In each SPIR-V instruction with that opcode,
/// the word at that position changes if it has the old value. Position 0 is the opcode itself.
void miscompile(std::vector<uint32_t>& code) {
  constexpr size_t kHeaderWords = 5;
  const char* fault = std::getenv("SANDERLING_MISCOMPILE");
  uint32_t opcode = 0, position = 0, from = 0, to = 0;
  if (!fault || std::sscanf(fault, "%u %u %u %u", &opcode, &position, &from, &to) != 4) return;
  for (size_t at = kHeaderWords; at < code.size(); at += code[at] >> 16) {
    if ((code[at] & 0xffff) != opcode || position >= code[at] >> 16) continue;
    if (position == 0 || code[at + position] == from) code[at + position] += to - from;
  }
}

int compile(Word device, const ShaderInfo* info, Word allocator, Word shader) {
  ++shaders;
  if (shaders_left-- <= 0) return kOutOfDeviceMemory;
  std::vector code(info->code, info->code + info->bytes / sizeof(uint32_t));
  miscompile(code);
  ShaderInfo changed = *info;
  changed.code = code.data();
  return pass_on(kCompile, device, reinterpret_cast<Word>(&changed), allocator, shader);
}

/// Its description starts as a shader's does.
int open_cache(Word device, const ShaderInfo* info, Word allocator, Word cache) {
  filled_caches += info->bytes > 0;
  return pass_on(kOpenCache, device, reinterpret_cast<Word>(info), allocator, cache);
}

/// lavapipe has no real limit on a workgroup's memory. SANDERLING_WORKGROUP_BYTES is what it
/// claims.
void describe(Word device, uint32_t* properties) {
  constexpr size_t kSharedMemoryWord = 128;
  reinterpret_cast<decltype(&describe)>(originals[kProperties].load())(device, properties);
  if (const char* bytes = std::getenv("SANDERLING_WORKGROUP_BYTES")) {
    properties[kSharedMemoryWord] = std::stoi(bytes);
  }
}

void* wrapped(std::string_view name, void* original);

void* look_up_for_device(void* device, const char* name) {
  return wrapped(name, reinterpret_cast<Lookup>(originals[kDeviceLookup].load())(device, name));
}

void* wrapped(std::string_view name, void* original) {
  const auto wrap = [&](Wrapped which, auto* wrapper) {
    originals[which] = original;
    return reinterpret_cast<void*>(wrapper);
  };
  if (!original) return nullptr;
  if (name == "vkQueueSubmit") return wrap(kSubmit, unless_lost<kSubmit>);
  if (name == "vkWaitSemaphores") return wrap(kWait, unless_lost<kWait>);
  if (name == "vkGetSemaphoreCounterValue") return wrap(kCounter, unless_lost<kCounter>);
  if (name == "vkAllocateMemory") return wrap(kAllocate, allocate);
  if (name == "vkCreateShaderModule") return wrap(kCompile, compile);
  if (name == "vkCreatePipelineCache") return wrap(kOpenCache, open_cache);
  if (name == "vkGetPhysicalDeviceProperties") return wrap(kProperties, describe);
  if (name == "vkFreeMemory") return wrap(kFree, free_memory);
  return name == "vkGetDeviceProcAddr" ? wrap(kDeviceLookup, look_up_for_device) : original;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names.
extern "C" int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  return reinterpret_cast<int (*)(uint32_t*)>(real(__func__))(version);
}

extern "C" void* vk_icdGetInstanceProcAddr(void* instance, const char* name) {
  return wrapped(name, reinterpret_cast<Lookup>(real(__func__))(instance, name));
}
// NOLINTEND(readability-identifier-naming)

/// A negative count is never.
extern "C" void lose_device_after(int calls, bool once) {
  is_lost_once = once;
  calls_until_loss = calls < 0 ? kNever : calls;
}
extern "C" void refuse_shaders_after(int count) { shaders_left = count < 0 ? kNever : count; }
extern "C" int filled_cache_count() { return filled_caches; }
extern "C" int shader_count() { return shaders; }
extern "C" void run_out_after(int count) { allocations_left = count < 0 ? kNever : count; }

extern "C" uint64_t device_bytes() {
  const std::lock_guard lock(mutex);
  uint64_t total = 0;
  for (const auto& [memory, bytes] : allocations) total += bytes;
  return total;
}
