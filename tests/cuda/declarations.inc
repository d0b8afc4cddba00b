// Holds the provider's declarations against NVIDIA's. It is only compiled, by test_declarations.py,
// which appends a line for each constant and each function.
#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include "providers/cuda/constants.h"
#include "providers/cuda/cudnn_graph.h"

using namespace sanderling::cuda;

/// Whether a caller passes the two types alike.
template <class Ours, class Theirs>
constexpr bool kAlike = sizeof(Ours) == sizeof(Theirs) &&
                        std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
                        std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
/// The driver keeps a device's addresses in integers.
template <>
constexpr bool kAlike<Address, CUdeviceptr> = sizeof(Address) == sizeof(CUdeviceptr);

/// Whether what two pointers point to is as large, unless either does not say.
template <class Ours, class Theirs>
constexpr bool points_alike() {
  if constexpr (requires(Ours ours, Theirs theirs) { sizeof(*ours) + sizeof(*theirs); }) {
    return sizeof(*Ours()) == sizeof(*Theirs());
  }
  return true;
}

template <class... Ours, class Status, class... Theirs>
constexpr bool calls(const Call<Ours...>*, Status (*)(Theirs...)) {
  return kAlike<int, Status> && ((kAlike<Ours, Theirs> && points_alike<Ours, Theirs>()) && ...);
}

#define CALL(ours, theirs) static_assert(calls(static_cast<decltype(ours)*>(nullptr), theirs))
#define VALUE(ours, theirs) static_assert(static_cast<int64_t>(ours) == static_cast<int64_t>(theirs))
#define STRUCT(Ours, Theirs) \
  static_assert(sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs))
#define MEMBER(Ours, ours, Theirs, theirs) static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs))

VALUE(Driver::kCores, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
VALUE(Driver::kMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
VALUE(Driver::kMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);

using Pool = Driver::PoolProperties;
STRUCT(Pool, CUmemPoolProps);
MEMBER(Pool, pinned, CUmemPoolProps, allocType);
MEMBER(Pool, handle_types, CUmemPoolProps, handleTypes);
MEMBER(Pool, on_device, CUmemPoolProps, location.type);
MEMBER(Pool, device, CUmemPoolProps, location.id);
VALUE(Pool().pinned, CU_MEM_ALLOCATION_TYPE_PINNED);
VALUE(Pool().handle_types, CU_MEM_HANDLE_TYPE_NONE);
VALUE(Pool().on_device, CU_MEM_LOCATION_TYPE_DEVICE);

using Copy = Driver::RowCopy;
STRUCT(Copy, CUDA_MEMCPY2D);
MEMBER(Copy, from.memory_type, CUDA_MEMCPY2D, srcMemoryType);
MEMBER(Copy, from.address, CUDA_MEMCPY2D, srcDevice);
MEMBER(Copy, from.pitch, CUDA_MEMCPY2D, srcPitch);
MEMBER(Copy, to.memory_type, CUDA_MEMCPY2D, dstMemoryType);
MEMBER(Copy, to.address, CUDA_MEMCPY2D, dstDevice);
MEMBER(Copy, to.pitch, CUDA_MEMCPY2D, dstPitch);
MEMBER(Copy, row_bytes, CUDA_MEMCPY2D, WidthInBytes);
MEMBER(Copy, rows, CUDA_MEMCPY2D, Height);
VALUE(Copy().from.memory_type, CU_MEMORYTYPE_DEVICE);

STRUCT(Driver::LaunchAttribute, CUlaunchAttribute);
MEMBER(Driver::LaunchAttribute, id, CUlaunchAttribute, id);
MEMBER(Driver::LaunchAttribute, value, CUlaunchAttribute, value);

using Launch = Driver::LaunchConfig;
STRUCT(Launch, CUlaunchConfig);
MEMBER(Launch, groups, CUlaunchConfig, gridDimX);
MEMBER(Launch, threads, CUlaunchConfig, blockDimX);
MEMBER(Launch, shared_bytes, CUlaunchConfig, sharedMemBytes);
MEMBER(Launch, stream, CUlaunchConfig, hStream);
MEMBER(Launch, attributes, CUlaunchConfig, attrs);
MEMBER(Launch, attribute_count, CUlaunchConfig, numAttrs);

using Suggestion = cublasLtMatmulHeuristicResult_t;
STRUCT(CublasLt::Choice, Suggestion);
STRUCT(decltype(CublasLt::Choice::algorithm), cublasLtMatmulAlgo_t);
MEMBER(CublasLt::Choice, algorithm, Suggestion, algo);
MEMBER(CublasLt::Choice, workspace_bytes, Suggestion, workspaceSize);
MEMBER(CublasLt::Choice, status, Suggestion, state);
VALUE(lt::kRelu | lt::kBias, CUBLASLT_EPILOGUE_RELU_BIAS);
VALUE(false, CUBLAS_OP_N);
VALUE(true, CUBLAS_OP_T);

VALUE(CudnnGraph::Pointwise::Add, CUDNN_POINTWISE_ADD);
VALUE(CudnnGraph::Pointwise::Mul, CUDNN_POINTWISE_MUL);
VALUE(CudnnGraph::Pointwise::Div, CUDNN_POINTWISE_DIV);
VALUE(CudnnGraph::Pointwise::Sub, CUDNN_POINTWISE_SUB);
VALUE(CudnnGraph::Pointwise::Exp, CUDNN_POINTWISE_EXP);
VALUE(CudnnGraph::Pointwise::Log, CUDNN_POINTWISE_LOG);
VALUE(CudnnGraph::Pointwise::Relu, CUDNN_POINTWISE_RELU_FWD);
VALUE(CudnnGraph::Fold::Sum, CUDNN_REDUCE_TENSOR_ADD);
VALUE(CudnnGraph::Fold::Max, CUDNN_REDUCE_TENSOR_MAX);
