#include "providers/cuda/api.h"

#include "base/fail.h"
#include "base/native/platform.h"
#include "providers/cuda/constants.h"

namespace sanderling::cuda {
namespace {

constexpr const char* kInstallDriver = "Install NVIDIA's driver, version 580 or later";
constexpr const char* kInstallExtra =
    "Run `pip install 'sanderling[cuda]'`, or put CUDA 13 and cuDNN 9 on the library path";
constexpr const char* kAfterFork =
    ". If this process was forked from one that uses CUDA, start processes with 'spawn'";

const char* for_platform([[maybe_unused]] const char* posix, [[maybe_unused]] const char* windows) {
#ifdef _WIN32
  return windows;
#else
  return posix;
#endif
}

const char* status_text(const Library& library, const char* function, int status) {
  return reinterpret_cast<const char* (*)(int)>(library.find(function))(status);
}

/// Never destroyed, since tensors may outlive any static object.
template <class Api>
const Api& loaded() {
  static const Api& api = *new Api;
  return api;
}

}  // namespace

Library::Library(const char* title, const char* file, const char* remedy, int out_of_memory)
    : title_(title), remedy_(remedy), out_of_memory_(out_of_memory) {
  try {
    find_ = load_library(file);
  } catch (const Error& error) {
    fail(error.code(), "{} is missing ({}). {}", title, error.what(), remedy);
  }
}

void* Library::find(const char* symbol) const {
  try {
    return find_(symbol);
  } catch (const Error&) {
    fail(ErrorCode::ProviderUnavailable, "{} is too old to have {}. {}", title_, symbol, remedy_);
  }
}

void Library::fail_in(const char* function, int status) const {
  if (status == out_of_memory_) fail(ErrorCode::OutOfMemory, "the GPU is out of memory");
  fail(ErrorCode::DeviceFailure, "{} failed in {}: {}", title_, function, describe(status));
}

Driver::Driver()
    : Library("NVIDIA's driver", for_platform("libcuda.so.1", "nvcuda.dll"), kInstallDriver,
              cu::kOutOfMemory) {
  constexpr int kCuda13 = 13000;
  int number = 0;
  version(&number);
  if (number < kCuda13) {
    fail(ErrorCode::ProviderUnavailable, "NVIDIA's driver is for CUDA {}.{}, not 13. {}",
         number / 1000, number % 1000 / 10, kInstallDriver);
  }
  if (const int status = init.unchecked(0)) {
    fail(ErrorCode::ProviderUnavailable, "NVIDIA's driver does not start: {}{}", describe(status),
         status == cu::kNotInitialized ? kAfterFork : "");
  }
}

const char* Driver::describe(int status) const {
  const char* message = nullptr;
  return error_text.unchecked(status, &message) == 0 ? message : "an unknown error";
}

Nvrtc::Nvrtc()
    : Library("NVRTC", for_platform("libnvrtc.so.13", "nvrtc64_130_0.dll"), kInstallExtra, 0) {
  // NVRTC opens this by name, and as pip installs it, does not look beside itself. We do.
  int major = 0, minor = 0;
  version(&major, &minor);
  try {
    load_library(text("libnvrtc-builtins.so.{}.{}", major, minor).c_str());
  } catch (const Error&) {
    // Other installations have their own way to it.
  }
}

const char* Nvrtc::describe(int status) const {
  return status_text(*this, "nvrtcGetErrorString", status);
}

CublasLt::CublasLt()
    : Library("cuBLASLt", for_platform("libcublasLt.so.13", "cublasLt64_13.dll"), kInstallExtra,
              lt::kOutOfMemory) {}

const char* CublasLt::describe(int status) const {
  return status_text(*this, "cublasLtGetStatusString", status);
}

Cudnn::Cudnn()
    : Library("cuDNN", for_platform("libcudnn.so.9", "cudnn64_9.dll"), kInstallExtra,
              dnn::kOutOfMemory) {}

const char* Cudnn::describe(int status) const {
  return status_text(*this, "cudnnGetErrorString", status);
}

const Driver& driver() { return loaded<Driver>(); }
const Nvrtc& nvrtc() { return loaded<Nvrtc>(); }
const CublasLt& cublas() { return loaded<CublasLt>(); }
const Cudnn& cudnn() { return loaded<Cudnn>(); }

}  // namespace sanderling::cuda
