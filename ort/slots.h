// How a C++ function that may throw becomes a slot of one of ONNX Runtime's tables.
#pragma once

#include <fmt/base.h>
#include <onnxruntime_c_api.h>

#include <filesystem>
#include <span>
#include <string>
#include <utility>

struct OrtStatus {
  OrtErrorCode code;
  std::string message;
};

namespace sanderling::ort {

[[noreturn]] void vfail(OrtErrorCode code, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(OrtErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  vfail(code, format.str, fmt::make_format_args(args...));
}

template <class... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) vfail(ORT_INVALID_ARGUMENT, format.str, fmt::make_format_args(args...));
}

/// For the exception that is being handled.
OrtStatus* current_status() noexcept;
/// Releases a status that the caller's code gave us, and throws unless it is null.
void check(OrtStatus* status);

/// Null if it succeeds.
template <class Work>
OrtStatus* attempt(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return current_status();
  }
}

[[noreturn]] void refuse_null();

template <class T>
T* given(T* pointer) {
  if (!pointer) refuse_null();
  return pointer;
}

template <class T>
std::span<T> given(T* first, size_t count) {
  return {count > 0 ? given(first) : first, count};
}

/// For parameters, which take it from a C string.
using Text = const std::string&;
using Path = const std::filesystem::path&;

/// Assign it to a slot that returns a status. Where the slot has a pointer that must not be null,
/// the lambda may take a reference, a Text or a Path.
template <class Lambda>
class Guarded {
 public:
  explicit Guarded(Lambda) {}

  template <class... Args>
  using Slot = OrtStatus*(ORT_API_CALL*)(Args...) noexcept;

  template <class... Args>
  operator Slot<Args...>() const {  // NOLINT(google-explicit-constructor)
    return
        [](Args... args) noexcept { return attempt([&] { call(&Lambda::operator(), args...); }); };
  }

 private:
  template <class Parameter, class Argument>
  static decltype(auto) pass(Argument argument) {
    if constexpr (std::is_same_v<Parameter, Text> || std::is_same_v<Parameter, Path>) {
      return given(argument);
    } else if constexpr (std::is_reference_v<Parameter>) {
      return *given(argument);
    } else {
      return argument;
    }
  }

  template <class... Parameters, class... Args>
  static void call(void (Lambda::*)(Parameters...) const, Args... args) {
    Lambda()(pass<Parameters>(args)...);
  }
};

/// For a setting that tunes ONNX Runtime's interpreter, and means nothing to a compiled plan.
inline constexpr auto kNoEffect = [](auto...) noexcept -> OrtStatus* { return nullptr; };
inline constexpr auto kDelete = [](auto* object) noexcept { delete object; };

/// Null for no bytes. Throws if there is no room.
void* allocate(OrtAllocator& allocator, size_t bytes);
/// With a zero at its end.
char* copy_of(std::string_view text, OrtAllocator& allocator);
/// Null if there are none.
char** copy_of(std::span<const std::string> texts, OrtAllocator& allocator);

/// Sets `size` to what the elements take, and copies them unless `to` is null. Throws if `size`
/// was less.
void copy_out(const void* from, size_t count, size_t element_bytes, void* to, size_t& size);
inline void copy_out(Text text, char* to, size_t& size) {
  copy_out(text.c_str(), text.size() + 1, 1, to, size);
}

}  // namespace sanderling::ort
