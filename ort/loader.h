// Shared libraries, by the system's own loader.
#pragma once

#include <filesystem>
#include <string>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace sanderling::ort {

/// It stays loaded, whatever is done with its handle. Null if it cannot be.
inline void* open_library(const std::filesystem::path& path);
/// Without a library, in the program itself. Null if there is none.
inline void* find_symbol(void* library, const char* name);
/// Why the latest of those two failed, with the name that it was given.
inline std::string loader_error(const std::filesystem::path& name);
inline std::filesystem::path library_that_has(void* address);

#ifdef _WIN32

void* open_library(const std::filesystem::path& path) {
  // So that its own libraries are looked for beside it.
  const DWORD search = path.is_absolute() ? LOAD_WITH_ALTERED_SEARCH_PATH : 0;
  HMODULE library = LoadLibraryExW(path.lexically_normal().c_str(), nullptr, search);
  if (library) {
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       reinterpret_cast<LPCWSTR>(library), &library);
  }
  return library;
}

void* find_symbol(void* library, const char* name) {
  const HMODULE module = library ? static_cast<HMODULE>(library) : GetModuleHandleW(nullptr);
  return reinterpret_cast<void*>(GetProcAddress(module, name));
}

std::string loader_error(const std::filesystem::path& name) {
  const auto code = static_cast<int>(GetLastError());
  return name.string() + ": " + std::system_category().message(code);
}

std::filesystem::path library_that_has(void* address) {
  HMODULE library = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      static_cast<LPCWSTR>(address), &library);
  std::wstring name(UNICODE_STRING_MAX_CHARS, 0);
  name.resize(GetModuleFileNameW(library, name.data(), UNICODE_STRING_MAX_CHARS));
  return name;
}

#else

void* open_library(const std::filesystem::path& path) {
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

void* find_symbol(void* library, const char* name) {
  return dlsym(library ? library : RTLD_DEFAULT, name);
}

std::string loader_error(const std::filesystem::path&) { return dlerror(); }

std::filesystem::path library_that_has(void* address) {
  Dl_info found{};
  dladdr(address, &found);
  return found.dli_fname;
}

#endif

}  // namespace sanderling::ort
