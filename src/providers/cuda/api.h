// The parts of CUDA 13 and cuDNN 9 that the provider calls. They are declared here and loaded at
// run time, so the library builds and loads on a machine that has none of them. An enum is an int,
// and a handle a void*.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace sanderling::cuda {

using Handle = void*;
using Stream = void*;
/// In the GPU's memory.
using Address = std::byte*;

class Library {
 public:
  /// Throws ProviderUnavailable with the file's name and `remedy`.
  Library(const char* title, const char* file, const char* remedy, int out_of_memory);
  Library(const Library&) = delete;

  void* find(const char* symbol) const;
  [[noreturn]] void fail_in(const char* function, int status) const;

 protected:
  ~Library() = default;
  virtual const char* describe(int status) const = 0;

 private:
  std::function<void*(const char*)> find_;
  const char* title_;
  const char* remedy_;
  int out_of_memory_;
};

/// A function that returns a status. A call throws unless that is zero.
template <class... Args>
class Call {
 public:
  Call(const Library* library, const char* name)
      : unchecked(reinterpret_cast<int (*)(Args...)>(library->find(name))),
        library_(library),
        name_(name) {}

  void operator()(Args... args) const {
    if (const int status = unchecked(args...)) library_->fail_in(name_, status);
  }

  int (*const unchecked)(Args...);

 private:
  const Library* library_;
  const char* name_;
};

/// A handle that is destroyed with its last copy.
using Owned = std::shared_ptr<void>;

template <class... Parameters, class... Args>
Owned create(const Call<Handle*, Parameters...>& make, const Call<Handle>& destroy, Args... args) {
  Handle handle = nullptr;
  make(&handle, args...);
  return {handle, destroy.unchecked};
}

struct Driver final : Library {
  enum Attribute { kCores = 16, kMajor = 75, kMinor = 76 };

  struct PoolProperties {
    int pinned = 1, handle_types = 0, on_device = 1, device = 0;
    std::array<uint64_t, 9> unused = {};
  };
  struct RowCopy {
    struct Side {
      size_t x = 0, y = 0;
      int memory_type = 2;  // device
      void* host = nullptr;
      Address address;
      Handle array = nullptr;
      size_t pitch;
    } from, to;
    size_t row_bytes, rows;
  };
  struct LaunchAttribute {
    uint64_t id;
    std::array<uint64_t, 8> value;
  };
  struct LaunchConfig {
    std::array<unsigned, 3> groups, threads;
    unsigned shared_bytes;
    Stream stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;
  };

  Driver();
  const char* describe(int status) const override;

  Call<unsigned> init{this, "cuInit"};
  Call<int*> version{this, "cuDriverGetVersion"};
  Call<int, const char**> error_text{this, "cuGetErrorString"};
  Call<int*> device_count{this, "cuDeviceGetCount"};
  Call<int*, int> device_at{this, "cuDeviceGet"};
  Call<char*, int, int> device_name{this, "cuDeviceGetName"};
  Call<int*, Attribute, int> device_attribute{this, "cuDeviceGetAttribute"};
  Call<size_t*, int> device_bytes{this, "cuDeviceTotalMem_v2"};
  Call<Handle*, int> primary_context{this, "cuDevicePrimaryCtxRetain"};
  Call<Handle> push_context{this, "cuCtxPushCurrent_v2"};
  Call<Handle*> pop_context{this, "cuCtxPopCurrent_v2"};

  Call<Handle*, const PoolProperties*> create_pool{this, "cuMemPoolCreate"};
  Call<Handle, int, void*> set_pool_attribute{this, "cuMemPoolSetAttribute"};
  Call<Handle, size_t> trim_pool{this, "cuMemPoolTrimTo"};
  Call<Address*, size_t, Handle, Stream> allocate{this, "cuMemAllocFromPoolAsync"};
  Call<Address, Stream> release{this, "cuMemFreeAsync"};
  Call<Handle*, size_t, unsigned> allocate_pinned{this, "cuMemHostAlloc"};
  Call<Handle> release_pinned{this, "cuMemFreeHost"};
  Call<void*, int, Address> pointer_attribute{this, "cuPointerGetAttribute"};
  Call<Address, const void*, size_t, Stream> upload{this, "cuMemcpyHtoDAsync_v2"};
  Call<void*, Address, size_t, Stream> download{this, "cuMemcpyDtoHAsync_v2"};
  Call<Address, Address, size_t, Stream> copy{this, "cuMemcpyDtoDAsync_v2"};
  Call<const RowCopy*, Stream> copy_rows{this, "cuMemcpy2DAsync_v2"};
  Call<Address, unsigned char, size_t, Stream> fill{this, "cuMemsetD8Async"};
  Call<Address, unsigned short, size_t, Stream> fill_halves{this, "cuMemsetD16Async"};

  Call<Handle*, unsigned> create_stream{this, "cuStreamCreate"};
  Call<Stream> wait_for_stream{this, "cuStreamSynchronize"};
  Call<> wait_for_device{this, "cuCtxSynchronize"};
  Call<Handle*, unsigned> create_event{this, "cuEventCreate"};
  Call<Handle, Stream, unsigned> record_event{this, "cuEventRecordWithFlags"};
  Call<Handle> wait_for_event{this, "cuEventSynchronize"};
  Call<float*, Handle, Handle> elapsed_ms{this, "cuEventElapsedTime_v2"};
  Call<Handle> destroy_event{this, "cuEventDestroy_v2"};

  Call<Handle*, const void*> load_module{this, "cuModuleLoadData"};
  Call<Handle*, Handle, const char*> find_function{this, "cuModuleGetFunction"};
  Call<Handle> unload_module{this, "cuModuleUnload"};
  Call<const LaunchConfig*, Handle, const void* const*, void**> launch{this, "cuLaunchKernelEx"};

  Call<Stream, int> begin_capture{this, "cuStreamBeginCapture_v2"};
  Call<Stream, Handle*> end_capture{this, "cuStreamEndCapture"};
  Call<Handle> destroy_graph{this, "cuGraphDestroy"};
  Call<Handle*, Handle, uint64_t> instantiate{this, "cuGraphInstantiateWithFlags"};
  Call<Handle, Stream> launch_graph{this, "cuGraphLaunch"};
  Call<Handle> destroy_instance{this, "cuGraphExecDestroy"};
};

struct Nvrtc final : Library {
  Nvrtc();
  const char* describe(int status) const override;

  Call<int*, int*> version{this, "nvrtcVersion"};
  Call<Handle*, const char*, const char*, int, void*, void*> create{this, "nvrtcCreateProgram"};
  Call<Handle, int, const char* const*> compile{this, "nvrtcCompileProgram"};
  Call<Handle, size_t*> log_size{this, "nvrtcGetProgramLogSize"};
  Call<Handle, char*> log{this, "nvrtcGetProgramLog"};
  Call<Handle, size_t*> binary_size{this, "nvrtcGetCUBINSize"};
  Call<Handle, char*> binary{this, "nvrtcGetCUBIN"};
  Call<Handle*> destroy{this, "nvrtcDestroyProgram"};
};

struct CublasLt final : Library {
  struct Choice {
    std::array<uint64_t, 8> algorithm;
    size_t workspace_bytes;
    int status;
    std::array<int, 5> unused;
  };
  using Set = Call<Handle, int, const void*, size_t>;

  CublasLt();
  const char* describe(int status) const override;

  Call<Handle*> create{this, "cublasLtCreate"};
  Call<Handle> destroy{this, "cublasLtDestroy"};
  Call<Handle*, int, uint64_t, uint64_t, int64_t> create_layout{this, "cublasLtMatrixLayoutCreate"};
  Set set_layout{this, "cublasLtMatrixLayoutSetAttribute"};
  Call<Handle> destroy_layout{this, "cublasLtMatrixLayoutDestroy"};
  Call<Handle*, int, int> create_product{this, "cublasLtMatmulDescCreate"};
  Set set_product{this, "cublasLtMatmulDescSetAttribute"};
  Call<Handle> destroy_product{this, "cublasLtMatmulDescDestroy"};
  Call<Handle*> create_preference{this, "cublasLtMatmulPreferenceCreate"};
  Set set_preference{this, "cublasLtMatmulPreferenceSetAttribute"};
  Call<Handle> destroy_preference{this, "cublasLtMatmulPreferenceDestroy"};
  Call<Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, Choice*, int*> suggest{
      this, "cublasLtMatmulAlgoGetHeuristic"};
  Call<Handle, Handle, const float*, Address, Handle, Address, Handle, const float*, Address,
       Handle, Address, Handle, const void*, Address, size_t, Stream>
      multiply{this, "cublasLtMatmul"};
};

struct Cudnn final : Library {
  Cudnn();
  const char* describe(int status) const override;

  Call<Handle*> create{this, "cudnnCreate"};
  Call<Handle, Stream> set_stream{this, "cudnnSetStream"};
  Call<int, Handle*> create_descriptor{this, "cudnnBackendCreateDescriptor"};
  Call<Handle, int, int, int64_t, const void*> set{this, "cudnnBackendSetAttribute"};
  Call<Handle, int, int, int64_t, int64_t*, void*> get{this, "cudnnBackendGetAttribute"};
  Call<Handle> finalize{this, "cudnnBackendFinalize"};
  Call<Handle> destroy_descriptor{this, "cudnnBackendDestroyDescriptor"};
  Call<Handle, Handle, Handle> execute{this, "cudnnBackendExecute"};
};

/// Each loads its library at the first call that succeeds.
const Driver& driver();
const Nvrtc& nvrtc();
const CublasLt& cublas();
const Cudnn& cudnn();

}  // namespace sanderling::cuda
