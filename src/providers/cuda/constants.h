// The numbers that NVIDIA's headers define and the provider uses. Each is followed by NVIDIA's name
// for it, by which tests/cuda checks its value.
#pragma once

#include <cstdint>

namespace sanderling::cuda::cu {

constexpr int kOutOfMemory = 2;           // CUDA_ERROR_OUT_OF_MEMORY
constexpr int kNotInitialized = 3;        // CUDA_ERROR_NOT_INITIALIZED
constexpr int kReleaseThreshold = 4;      // CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
constexpr int kPointerDevice = 9;         // CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
constexpr int kRelaxedCapture = 2;        // CU_STREAM_CAPTURE_MODE_RELAXED
constexpr int kStartsEarly = 6;           // CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
constexpr unsigned kUnorderedStream = 1;  // CU_STREAM_NON_BLOCKING
constexpr unsigned kMappedMemory = 2;     // CU_MEMHOSTALLOC_DEVICEMAP
constexpr unsigned kEventInGraph = 1;     // CU_EVENT_RECORD_EXTERNAL
constexpr unsigned kUntimedEvent = 2;     // CU_EVENT_DISABLE_TIMING

}  // namespace sanderling::cuda::cu

namespace sanderling::cuda::lt {

enum DataType {
  kF32 = 0,    // CUDA_R_32F
  kF16 = 2,    // CUDA_R_16F
  kBf16 = 14,  // CUDA_R_16BF
};
enum LayoutAttribute {
  kBatchCount = 5,   // CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT
  kBatchStride = 6,  // CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET
};
enum ProductAttribute {
  kTransposeLeft = 3,   // CUBLASLT_MATMUL_DESC_TRANSA
  kTransposeRight = 4,  // CUBLASLT_MATMUL_DESC_TRANSB
  kEpilogue = 7,        // CUBLASLT_MATMUL_DESC_EPILOGUE
  kBiasAddress = 8,     // CUBLASLT_MATMUL_DESC_BIAS_POINTER
};
enum Preference {
  kMostWorkspace = 1,    // CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
  kReductions = 3,       // CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK
  kLeftAlignment = 5,    // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES
  kRightAlignment = 6,   // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES
  kAddedAlignment = 7,   // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES
  kResultAlignment = 8,  // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES
};
enum Epilogue : uint32_t {
  kPlain = 1,  // CUBLASLT_EPILOGUE_DEFAULT
  kRelu = 2,   // CUBLASLT_EPILOGUE_RELU
  kBias = 4,   // CUBLASLT_EPILOGUE_BIAS
};
enum Arithmetic {
  kFloat = 68,  // CUBLAS_COMPUTE_32F
  kTf32 = 77,   // CUBLAS_COMPUTE_32F_FAST_TF32
};
constexpr uint32_t kReduceInFloats = 2;  // CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
constexpr int kOutOfMemory = 3;          // CUBLAS_STATUS_ALLOC_FAILED

}  // namespace sanderling::cuda::lt

namespace sanderling::cuda::dnn {

enum DataType {
  kF32 = 0,   // CUDNN_DATA_FLOAT
  kF16 = 2,   // CUDNN_DATA_HALF
  kBf16 = 9,  // CUDNN_DATA_BFLOAT16
};
/// Of descriptors.
enum Kind {
  kPointwise = 0,            // CUDNN_BACKEND_POINTWISE_DESCRIPTOR
  kConvolution = 1,          // CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR
  kEngine = 2,               // CUDNN_BACKEND_ENGINE_DESCRIPTOR
  kConfiguration = 3,        // CUDNN_BACKEND_ENGINECFG_DESCRIPTOR
  kHeuristics = 4,           // CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR
  kPlan = 5,                 // CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR
  kForwardOperation = 10,    // CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
  kBackwardOperation = 12,   // CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR
  kPointwiseOperation = 13,  // CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR
  kGraph = 15,               // CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR
  kPack = 16,                // CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR
  kTensor = 17,              // CUDNN_BACKEND_TENSOR_DESCRIPTOR
  kMatMul = 18,              // CUDNN_BACKEND_MATMUL_DESCRIPTOR
  kMatMulOperation = 19,     // CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR
  kReduction = 21,           // CUDNN_BACKEND_REDUCTION_DESCRIPTOR
  kReductionOperation = 22,  // CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR
};
/// Of attributes.
enum Type {
  kHandle = 0,           // CUDNN_TYPE_HANDLE
  kDataType = 1,         // CUDNN_TYPE_DATA_TYPE
  kBoolean = 2,          // CUDNN_TYPE_BOOLEAN
  kInteger = 3,          // CUDNN_TYPE_INT64
  kFloat = 4,            // CUDNN_TYPE_FLOAT
  kPointer = 6,          // CUDNN_TYPE_VOID_PTR
  kConvolutionMode = 7,  // CUDNN_TYPE_CONVOLUTION_MODE
  kHeuristicsMode = 8,   // CUDNN_TYPE_HEUR_MODE
  kNumericalNote = 11,   // CUDNN_TYPE_NUMERICAL_NOTE
  kPointwiseMode = 14,   // CUDNN_TYPE_POINTWISE_MODE
  kDescriptor = 15,      // CUDNN_TYPE_BACKEND_DESCRIPTOR
  kReductionMode = 18,   // CUDNN_TYPE_REDUCTION_OPERATOR_TYPE
  kBehaviourNote = 19,   // CUDNN_TYPE_BEHAVIOR_NOTE
};
enum Attribute {
  kPointwiseFunction = 0,      // CUDNN_ATTR_POINTWISE_MODE
  kPointwiseArithmetic = 1,    // CUDNN_ATTR_POINTWISE_MATH_PREC
  kConvArithmetic = 100,       // CUDNN_ATTR_CONVOLUTION_COMP_TYPE
  kConvMode,                   // CUDNN_ATTR_CONVOLUTION_CONV_MODE
  kConvDilation,               // CUDNN_ATTR_CONVOLUTION_DILATIONS
  kConvStride,                 // CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES
  kConvPadAfter,               // CUDNN_ATTR_CONVOLUTION_POST_PADDINGS
  kConvPadBefore,              // CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS
  kConvAxes,                   // CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS
  kSearchMode = 200,           // CUDNN_ATTR_ENGINEHEUR_MODE
  kSearchGraph,                // CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH
  kSearchResults,              // CUDNN_ATTR_ENGINEHEUR_RESULTS
  kConfigurationEngine = 300,  // CUDNN_ATTR_ENGINECFG_ENGINE
  kPlanHandle = 400,           // CUDNN_ATTR_EXECUTION_PLAN_HANDLE
  kPlanConfiguration,          // CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG
  kPlanWorkspace,              // CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE
  kForwardAlpha = 700,         // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA
  kForwardBeta,                // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA
  kForwardWindow,              // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC
  kForwardW,                   // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W
  kForwardX,                   // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X
  kForwardY,                   // CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y
  kBackwardAlpha,              // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA
  kBackwardBeta,               // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA
  kBackwardWindow,             // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC
  kBackwardW,                  // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W
  kBackwardDx,                 // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX
  kBackwardDy,                 // CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY
  kApplyFunction = 750,        // CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR
  kApplyX,                     // CUDNN_ATTR_OPERATION_POINTWISE_XDESC
  kApplyB,                     // CUDNN_ATTR_OPERATION_POINTWISE_BDESC
  kApplyY,                     // CUDNN_ATTR_OPERATION_POINTWISE_YDESC
  kGraphHandle = 800,          // CUDNN_ATTR_OPERATIONGRAPH_HANDLE
  kGraphOperations,            // CUDNN_ATTR_OPERATIONGRAPH_OPS
  kTensorAlignment = 900,      // CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT
  kTensorType,                 // CUDNN_ATTR_TENSOR_DATA_TYPE
  kTensorShape,                // CUDNN_ATTR_TENSOR_DIMENSIONS
  kTensorStrides,              // CUDNN_ATTR_TENSOR_STRIDES
  kTensorId = 906,             // CUDNN_ATTR_TENSOR_UNIQUE_ID
  kTensorIsVirtual,            // CUDNN_ATTR_TENSOR_IS_VIRTUAL
  kTensorIsByValue,            // CUDNN_ATTR_TENSOR_IS_BY_VALUE
  kPackIds = 1000,             // CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS
  kPackAddresses,              // CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS
  kPackWorkspace = 1003,       // CUDNN_ATTR_VARIANT_PACK_WORKSPACE
  kEngineNumerics = 1303,      // CUDNN_ATTR_ENGINE_NUMERICAL_NOTE
  kEngineBehaviour = 1305,     // CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE
  kMatMulArithmetic = 1500,    // CUDNN_ATTR_MATMUL_COMP_TYPE
  kMultiplyA = 1520,           // CUDNN_ATTR_OPERATION_MATMUL_ADESC
  kMultiplyB,                  // CUDNN_ATTR_OPERATION_MATMUL_BDESC
  kMultiplyY,                  // CUDNN_ATTR_OPERATION_MATMUL_CDESC
  kMultiplyHow,                // CUDNN_ATTR_OPERATION_MATMUL_DESC
  kReductionFunction = 1600,   // CUDNN_ATTR_REDUCTION_OPERATOR
  kReductionArithmetic,        // CUDNN_ATTR_REDUCTION_COMP_TYPE
  kFoldX = 1610,               // CUDNN_ATTR_OPERATION_REDUCTION_XDESC
  kFoldY,                      // CUDNN_ATTR_OPERATION_REDUCTION_YDESC
  kFoldHow,                    // CUDNN_ATTR_OPERATION_REDUCTION_DESC
};
enum Numerics {
  kTensorCores,       // CUDNN_NUMERICAL_NOTE_TENSOR_CORE
  kNarrowsInputs,     // CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS
  kNarrowsSums,       // CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION
  kFft,               // CUDNN_NUMERICAL_NOTE_FFT
  kNondeterministic,  // CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC
  kWinograd,          // CUDNN_NUMERICAL_NOTE_WINOGRAD
  kWinograd4,         // CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4
  kWinograd6,         // CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6
  kWinograd13,        // CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13
};
constexpr int kCrossCorrelation = 1;   // CUDNN_CROSS_CORRELATION
constexpr int kCompilesAtRunTime = 0;  // CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION
constexpr int kFallbackSearch = 2;     // CUDNN_HEUR_MODE_FALLBACK
constexpr int kQuickSearch = 3;        // CUDNN_HEUR_MODE_A
constexpr int kOutOfMemory = 4004;     // CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED

}  // namespace sanderling::cuda::dnn
