// Makes a Loop of a function of elements.
#pragma once

#include <cstring>
#include <type_traits>

#include "providers/cpu/simd/loops.h"

namespace sanderling::cpu {

/// The local array and the fixed count tell the compiler that it may vectorise.
template <auto kFunction, class Result, class... T>
void fill_chunk(Result* result, const T*... operands) {
  Result chunk[kChunk];
#ifndef __clang__
#pragma GCC ivdep
#pragma GCC unroll 4
#endif
  for (int i = 0; i < kChunk; ++i) chunk[i] = kFunction(operands[i]...);
  std::memcpy(result, chunk, sizeof(chunk));
}

template <class T, auto kFunction>
void by_chunks(Stream a, Stream b, const Stream& /*c*/, std::byte* result, int64_t count) {
  auto* results = reinterpret_cast<decltype(kFunction(T(), T()))*>(result);
  for (int64_t i = 0; i < count; i += kChunk) {
    fill_chunk<kFunction>(results + i, a.at<T>(i), b.at<T>(i));
  }
}

/// Less code, for a function that would not vectorise.
template <class T, auto kFunction>
void one_by_one(Stream a, Stream b, const Stream& /*c*/, std::byte* result, int64_t count) {
  auto* results = reinterpret_cast<decltype(kFunction(T(), T()))*>(result);
  for (int64_t i = 0; i < count; ++i) results[i] = kFunction(*a.at<T>(i), *b.at<T>(i));
}

/// Calls `find` with a zero of the unsigned type that has the size of `type`.
template <class Find>
Loop by_size(DType type, const Find& find) {
  switch (size_of(type)) {
    case 1: return find(uint8_t());
    case 2: return find(uint16_t());
    case 4: return find(uint32_t());
    default: return find(uint64_t());
  }
}

/// The same, with the sign of `type` too.
template <class Find>
Loop by_size_and_sign(DType type, const Find& find) {
  return by_size(type, [&]<class T>(T zero) {
    return is_signed(type) ? find(std::make_signed_t<T>()) : find(zero);
  });
}

}  // namespace sanderling::cpu
