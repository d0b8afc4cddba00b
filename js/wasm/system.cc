// What Emscripten's C library expects of its JavaScript runtime, which the package does not carry.
#include <emscripten/heap.h>
#include <malloc.h>

#include <algorithm>
#include <cstring>

#include "exports.h"

/// Growing is slow, so it takes a quarter more than is needed where it can.
extern "C" int emscripten_resize_heap(size_t bytes) {
  constexpr size_t kPage = 64 << 10;
  const size_t pages = __builtin_wasm_memory_size(0);
  const size_t missing = std::max((bytes - 1) / kPage + 1, pages) - pages;
  return __builtin_wasm_memory_grow(0, missing + pages / 4) != SIZE_MAX ||
         __builtin_wasm_memory_grow(0, missing) != SIZE_MAX;
}

/// Nothing catches a trap. An error from JavaScript would be caught, and abort again.
extern "C" void _abort_js() { __builtin_trap(); }

[[clang::import_module("env"), clang::import_name("read_number")]] double read_number(
    const char* start, size_t size, size_t* length);

double strtod_by_host(const char* start, char** stop) asm("__wrap_strtod");
double strtod_by_host(const char* start, char** stop) {
  size_t length = 0;
  const double number = read_number(start, std::strlen(start), &length);
  if (stop) *stop = const_cast<char*>(start + length);
  return number;
}

/// For locks and clocks, which cannot fail here. The library's own would bring printf with it.
[[noreturn]] void throw_system_error(int, const char*) asm("__wrap_" SANDERLING_THROW_SYSTEM_ERROR);
void throw_system_error(int, const char*) { __builtin_trap(); }

namespace sanderling::js {

SANDERLING_EXPORT(heapBytes, const Value&) { co_return mallinfo().uordblks; }

}  // namespace sanderling::js
