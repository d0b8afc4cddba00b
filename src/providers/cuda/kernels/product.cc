#include "providers/cuda/kernels/product.h"

#include <numeric>

#include "codegen/cuda.h"

namespace sanderling::cuda {
namespace {

constexpr int kTile = 64, kThreads = 256;
/// What moves an unsigned byte into the signed range.
constexpr int kByteMiddle = 128;

/// The view as a Gemm takes it, if strides can express that.
std::optional<View> as_matrices(View view, const Shape& shape, bool may_transpose) {
  const std::optional<Layout> layout = reshaped(view.layout, shape);
  if (!layout) return std::nullopt;
  view.layout = *layout;
  Shape& strides = view.layout.strides;
  if (shape[0] == 1) strides[0] = 0;
  for (const int inner : {2, 1}) {
    const int outer = 3 - inner;
    if (inner == 1 && !may_transpose) break;
    if (shape[inner] != 1 && strides[inner] != 1) continue;
    if (shape[outer] != 1 && decide_less(strides[outer], shape[inner])) continue;
    if (decide_less(strides[0], 0)) break;
    strides[inner] = 1;
    if (shape[outer] == 1) strides[outer] = shape[inner];
    return view;
  }
  return std::nullopt;
}

/// Every matrix of the batch starts as aligned as this says.
Array matrices_of(const View& matrices) {
  Array array = array_of(matrices);
  const auto element_bytes = static_cast<int64_t>(size_of(matrices.dtype));
  array.alignment = std::gcd(array.alignment, array.strides[0] * element_bytes);
  return array;
}

void set_sizes(Code& code, const ProductShape& product) {
  code.set_size("rows", product.rows);
  code.set_size("depth", product.depth);
  code.set_size("columns", product.columns);
}

}  // namespace

bool call_gemm(Kernel& kernel, const ProductShape& product, const View& a, const View& b,
               const View& y, const Terms& terms) {
  const auto [batches, rows, depth, columns] = product;
  const auto left = as_matrices(a, {batches, rows, depth}, true);
  const auto right = as_matrices(b, {batches, depth, columns}, true);
  const auto result = as_matrices(y, {batches, rows, columns}, false);
  Terms fitted = terms;
  if (terms.residual)
    fitted.residual = as_matrices(*terms.residual, {batches, rows, columns}, false);
  if (terms.bias) fitted.bias->layout = {{columns}, {1}, terms.bias->layout.offset};
  if (!left || !right || !result || (terms.residual && !fitted.residual)) return false;

  return add_call(kernel, fitted.after({*left, *right, *result}), [=] {
    Gemm gemm{matrices_of(*left), matrices_of(*right), matrices_of(*result), {.relu = fitted.relu}};
    gemm.widens = result->dtype != left->dtype;
    if (fitted.residual) gemm.ending.residual = matrices_of(*fitted.residual);
    if (fitted.bias) gemm.ending.bias = array_of(*fitted.bias);
    return gemm;
  });
}

bool plan_gemm(Kernel& kernel, const std::string& name, const ProductShape& product, View a,
               View b) {
  const auto [batches, rows, depth, columns] = product;
  if (!is_float(a.dtype) || !decide_less(0, depth)) return false;
  if (!as_matrices(a, {batches, rows, depth}, true)) a = dense_copy(kernel, a);
  if (!as_matrices(b, {batches, depth, columns}, true)) b = dense_copy(kernel, b);
  return call_product(kernel, "cuBLASLt " + name, a.dtype, [&](const View& y, const Terms& terms) {
    return call_gemm(kernel, product, a, b, y, terms);
  });
}

void dispatch_product(Code& code, const ProductShape& product, DType type) {
  code.set("sum", codegen::cuda_element(type));
  set_sizes(code, product);
  const Dim tiles = ceil_div(product.rows, kTile) * ceil_div(product.columns, kTile);
  code.dispatch("product", product.batches * tiles, kThreads);
}

void dispatch_by_matrices(Code& code, std::string_view file, const ProductShape& product,
                          int tile_rows) {
  constexpr int64_t kWarpColumns = 32, kStepDepth = 64, kUsualWarps = 4, kMostWarps = 8,
                    kWarpsPerCore = 8;
  const int64_t columns_of_warps = parts(typical(product.columns), kWarpColumns);
  const int64_t warps =
      typical(product.batches) * parts(typical(product.rows), tile_rows) * columns_of_warps;
  // Teams share the depth until the GPU is full, or their sums would not fit a workgroup's memory.
  int64_t teams = 1;
  while (teams * warps < kWarpsPerCore * code.gpu().cores &&
         teams * kStepDepth < typical(product.depth) && teams < kMostWarps &&
         2 * teams * tile_rows * kWarpColumns * 4 <= code.gpu().workgroup_bytes) {
    teams *= 2;
  }
  const int64_t across =
      std::clamp<int64_t>(kUsualWarps / teams, 1, std::max<int64_t>(columns_of_warps, 1));
  set_sizes(code, product);
  code.set("tile_rows", tile_rows);
  code.set("across", across);
  code.set("teams", teams);
  code.set("has_teams", teams > 1);
  const Dim tiles =
      ceil_div(product.rows, tile_rows) * ceil_div(product.columns, across * kWarpColumns);
  code.dispatch(file, product.batches * tiles, static_cast<int>(across * teams * kWarp));
}

void dispatch_bytes(Code& code, const ProductShape& product, DType a, DType b) {
  code.set("bytes", true);
  code.set("a_middle", is_signed(a) ? 0 : kByteMiddle);
  code.set("b_middle", is_signed(b) ? 0 : kByteMiddle);
  constexpr int64_t kResultsPerCore = 2048;
  const int64_t results =
      typical(product.batches) * typical(product.rows) * typical(product.columns);
  dispatch_by_matrices(code, "product_bytes", product,
                       results < kResultsPerCore * code.gpu().cores ? 16 : 32);
}

bool read_bytes(Code& code, const std::string& name, const View& view,
                const Coordinates& coordinates) {
  constexpr int kPiece = 16;
  const codegen::Indexing at(view.layout, coordinates);
  const bool in_pieces = at.has_aligned_quads(kPiece) && known_multiple(at.last_length(), kPiece);
  code.set(name + "_in_pieces", in_pieces);
  if (!in_pieces) {
    code.read(name, view, coordinates);
    return false;
  }
  const std::string type = code.type_of(DType::U32, 4),
                    buffer = code.bind(view.resource, type, Use::Read);
  const std::string index =
      code.plus_offset(at.quad(code.word_of(), kPiece), floor_div(view.layout.offset, kPiece));
  code.set(name + "_type", type);
  code.declare_reader(name, at, type,
                      text("  return element_at<{}>({}, {});\n", type, buffer, index));
  return true;
}

View with_columns_first(Kernel& kernel, View view) {
  if (!view.is_whole_weight()) return view;
  std::vector<int> forth = axes_between(0, view.rank() - 1), back = axes_between(1, view.rank());
  forth.insert(forth.begin(), view.rank() - 1);
  back.push_back(0);
  const TensorType turned = {view.dtype,
                             to_shape(values_of(viewed(view.layout, op::Permute{forth})->shape))};
  view.resource.constant = kernel.node.graph->constants.derive(
      op::Permute{forth}, {view.resource.constant}, {&turned, 1})[0];
  view.layout = *viewed(Layout::dense(turned.shape), op::Permute{back});
  return view;
}

}  // namespace sanderling::cuda
