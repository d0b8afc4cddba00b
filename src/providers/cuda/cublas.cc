// cuBLASLt keeps matrices by columns, so it is asked for y' = b' a'.
#include "providers/cuda/constants.h"
#include "providers/cuda/routines.h"

namespace sanderling::cuda {
namespace {

using namespace lt;

constexpr uint64_t kWorkspaceBytes = 32 << 20;

int type_code(DType type) { return type == DType::F32 ? kF32 : type == DType::F16 ? kF16 : kBf16; }

template <class Value>
void set(const CublasLt::Set& call, const Owned& object, int attribute, Value value) {
  call(object.get(), attribute, &value, sizeof(value));
}

bool is_by_rows(const Array& matrix) {
  return matrix.strides[2] == 1 && matrix.strides[1] >= matrix.shape[2];
}

Owned layout_of(const Array& matrix, DType type) {
  const int inner = is_by_rows(matrix) ? 2 : 1, outer = 3 - inner;
  Owned layout = create(cublas().create_layout, cublas().destroy_layout, type_code(type),
                        matrix.shape[inner], matrix.shape[outer], matrix.strides[outer]);
  set(cublas().set_layout, layout, kBatchCount, static_cast<int32_t>(matrix.shape[0]));
  set(cublas().set_layout, layout, kBatchStride, matrix.strides[0]);
  return layout;
}

struct Product : Routine {
  Product(Handle library, const Problem& problem, const Gemm& gemm)
      : library(library),
        product(create(cublas().create_product, cublas().destroy_product,
                       problem.tf32 ? kTf32 : kFloat, type_code(DType::F32))),
        left(layout_of(gemm.b, problem.type)),
        right(layout_of(gemm.a, problem.type)),
        added(layout_of(gemm.ending.residual.value_or(gemm.y),
                        gemm.widens ? DType::F32 : problem.type)),
        result(layout_of(gemm.y, gemm.widens ? DType::F32 : problem.type)),
        has_residual(gemm.ending.residual),
        has_bias(gemm.ending.bias) {
    const uint32_t epilogue = (has_bias ? kBias : 0U) | (gemm.ending.relu ? kRelu : 0U);
    set(cublas().set_product, product, kTransposeLeft, int32_t{!is_by_rows(gemm.b)});
    set(cublas().set_product, product, kTransposeRight, int32_t{!is_by_rows(gemm.a)});
    set(cublas().set_product, product, kEpilogue, epilogue == 0 ? kPlain : epilogue);
    // The choice of algorithms goes by how this address is aligned.
    if (has_bias) set(cublas().set_product, product, kBiasAddress, gemm.ending.bias->alignment);
  }

  void enqueue(std::span<const Address> at, Stream stream, GpuQueue&) const override {
    const std::lock_guard lock(*calling_);
    const float one = 1, residual_weight = has_residual ? 1 : 0;
    if (has_bias) set(cublas().set_product, product, kBiasAddress, at[has_residual ? 4 : 3]);
    cublas().multiply(library, product.get(), &one, at[1], left.get(), at[0], right.get(),
                      &residual_weight, at[has_residual ? 3 : 2], added.get(), at[2], result.get(),
                      &algorithm, at.back(), workspace_bytes, stream);
  }

  Handle library;
  Owned product, left, right, added, result;
  bool has_residual, has_bias;
  std::array<uint64_t, 8> algorithm = {};
};

}  // namespace

Routines cublas_routines(Handle library, const Problem& problem, size_t most) {
  const auto& gemm = std::get<Gemm>(problem.work);
  const Product common(library, problem, gemm);

  const Owned preference = create(cublas().create_preference, cublas().destroy_preference);
  set(cublas().set_preference, preference, kMostWorkspace, kWorkspaceBytes);
  // Not in place, where the parts of a sum would be added as they come.
  set(cublas().set_preference, preference, kReductions, kReduceInFloats);
  const auto align = [&](Preference attribute, const Array& matrix) {
    set(cublas().set_preference, preference, attribute, static_cast<uint32_t>(matrix.alignment));
  };
  align(kLeftAlignment, gemm.b);
  align(kRightAlignment, gemm.a);
  align(kAddedAlignment, gemm.ending.residual.value_or(gemm.y));
  align(kResultAlignment, gemm.y);

  std::vector<CublasLt::Choice> choices(most);
  int count = 0;
  cublas().suggest.unchecked(library, common.product.get(), common.left.get(), common.right.get(),
                             common.added.get(), common.result.get(), preference.get(),
                             static_cast<int>(most), choices.data(), &count);
  Routines routines;
  for (const CublasLt::Choice& choice : std::span(choices).first(count)) {
    if (choice.status != 0) continue;
    auto routine = std::make_shared<Product>(common);
    routine->algorithm = choice.algorithm;
    routine->workspace_bytes = choice.workspace_bytes;
    routines.push_back(std::move(routine));
  }
  return routines;
}

}  // namespace sanderling::cuda
