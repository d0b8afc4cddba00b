#include "providers/webgpu/kernels/product.h"

#include <algorithm>
#include <cstring>

namespace sanderling::webgpu {
namespace {

constexpr int kSumThreads = 128;

bool multiplies_bytes(const Product& product) { return size_of(product.a_type) == 1; }

DType sum_type(const Product& product) {
  if (multiplies_bytes(product)) return DType::I32;
  return is_float(product.a_type) ? DType::F32 : product.a_type;
}

/// Four bytes along the depth are multiplied as one word.
Dim depth_in_words(const Product& product) {
  return multiplies_bytes(product) ? ceil_div(product.depth, 4) : product.depth;
}

Tensor pad_rows(const Tensor& weight) {
  std::vector<int64_t> shape = weight.shape();
  const size_t row = shape.back() * size_of(weight.dtype());
  shape.back() = (shape.back() + 3) / 4 * 4;
  const size_t padded_row = shape.back() * size_of(weight.dtype());
  Tensor padded(weight.dtype(), shape);
  for (size_t i = 0; i * row < weight.bytes().size(); ++i) {
    std::memcpy(&padded.bytes()[i * padded_row], &weight.bytes()[i * row], row);
  }
  return padded;
}

void set_sizes(Shader& shader, const Product& product) {
  shader.set("sum_quad", codegen::wgsl_type(sum_type(product), 4));
  shader.set_size("rows", product.rows);
  shader.set_size("columns", product.columns);
  shader.set_size("batches", product.batches);
}

void set_tiling(Shader& shader, const Tiling& tiling) {
  shader.set("thread_rows", tiling.thread_rows);
  shader.set("thread_quads", tiling.thread_quads);
  shader.set("down", tiling.down);
  shader.set("across", tiling.across);
  shader.set("slices", tiling.slices);
  shader.set("sliced", tiling.slices > 1);
  shader.set("slice_quads", tiling.slice_depth / 4);
  shader.set("splits", tiling.splits);
}

void set_matrices(Shader& shader, const Tiling& tiling, const Capabilities::Matrices& matrices) {
  const auto per_thread = [&](int halves) {
    return ceil_div(halves / 8, tiling.threads()).value();
  };
  shader.use_matrices();
  shader.set("a_loads", per_thread(tiling.rows() * tiling.step_depth()));
  shader.set("b_loads", per_thread(tiling.step_depth() * tiling.columns()));
  shader.set("matrix_rows", matrices.rows);
  shader.set("matrix_columns", matrices.columns);
  shader.set("matrix_depth", matrices.depth);
  shader.set("matrices_down", tiling.thread_rows / matrices.rows);
  shader.set("matrices_across", 4 * tiling.thread_quads / matrices.columns);
  shader.set("matrices_deep", tiling.step_depth() / matrices.depth);
}

void set_staging(Shader& shader, const Tiling& tiling) {
  const auto per_thread = [&](int quads) { return ceil_div(quads, tiling.threads()).value(); };
  shader.set("a_loads", per_thread(tiling.rows() * tiling.step_depth() / 4));
  shader.set("b_loads", per_thread(tiling.step_depth() * tiling.columns() / 4));
  shader.set("a_padding", tiling.a_padding());
  shader.set("b_rows", tiling.b_rows());
  shader.set("stores", per_thread(tiling.rows() * tiling.columns() / 4));
}

}  // namespace

Shape partials_shape(const Product& product, int splits) {
  return {product.batches * splits, product.rows, ceil_div(product.columns, 4) * 4};
}

void add_sum_of_splits(Kernel& kernel, const Product& product, const View& partials, int splits) {
  Shader shader(kernel);
  set_sizes(shader, product);
  shader.set("splits", splits);
  shader.read("partial", partials, {{0}, {1}, {2}}, 4);
  product.define_store(shader);
  const Dim quads = product.batches * product.rows * ceil_div(product.columns, 4);
  shader.dispatch("product_sum", ceil_div(quads, kSumThreads), kSumThreads);
}

void plan_product(Kernel& kernel, const Product& product) {
  const ProductSize size{typical(product.batches), typical(product.rows),
                         typical(depth_in_words(product)), typical(product.columns),
                         product.halves};
  Tiling tiling = choose_tiling(size, kernel.gpu);
  if (kernel.gpu.software && tiling.lanes == 1) tiling.slice_depth = 4;
  const Dim partial_bytes = 4 * sanderling::product(partials_shape(product, tiling.splits));
  if (tiling.splits > 1 && decide_less(kernel.gpu.buffer_bytes, partial_bytes)) tiling.splits = 1;
  plan_product(kernel, product, tiling);
}

void plan_product(Kernel& kernel, const Product& product, const Tiling& tiling) {
  kernel.name = text("{} {}", product.name, tiling.name());
  const Dim words = depth_in_words(product);
  const int64_t stride = int64_t{tiling.step_depth()} * tiling.splits;

  Shader shader(kernel);
  set_sizes(shader, product);
  set_tiling(shader, tiling);
  if (tiling.lanes > 1) {
    set_matrices(shader, tiling, kernel.gpu.matrices);
  } else if (tiling.staged) {
    set_staging(shader, tiling);
  }
  shader.set("halves", product.halves);
  shader.set_size("depth", product.depth);
  shader.set_size("steps", ceil_div(words, stride));
  shader.set("bytes", multiplies_bytes(product));
  shader.set("ragged_depth", words != product.depth || !known_multiple(words, stride));
  shader.set("a_offset", product.a_type == DType::U8 ? 128 : 0);
  shader.set("b_offset", product.b_type == DType::U8 ? 128 : 0);
  product.define_operands(shader);

  std::optional<View> partials;
  if (tiling.splits == 1) {
    product.define_store(shader);
  } else {
    partials = kernel.scratch(sum_type(product), partials_shape(product, tiling.splits));
    shader.write("store", *partials, {{0}, {1}, {2}}, 4);
  }
  const Dim tiles =
      ceil_div(product.rows, tiling.rows()) * ceil_div(product.columns, tiling.columns());
  shader.dispatch(tiling.lanes > 1 ? "product_matrices"
                  : tiling.staged  ? "product_staged"
                                   : "product_direct",
                  product.batches * tiling.splits * tiles, tiling.threads());
  if (partials) add_sum_of_splits(kernel, product, *partials, tiling.splits);
}

void read_operand(Shader& shader, const std::string& name, const View& view,
                  const Coordinates& coordinates) {
  view.dtype == DType::F16 ? shader.read_halves(name, view, coordinates)
                           : shader.read(name, view, coordinates, 4);
}

bool is_whole_weight(const View& view) {
  const Constant* weight = view.resource.constant;
  return weight && view.layout == Layout::dense(to_shape(weight->shape));
}

View with_aligned_rows(View view) {
  if (!is_whole_weight(view) || known_multiple(view.shape().back(), 4)) return view;
  Shape shape = view.shape();
  shape.back() = ceil_div(shape.back(), 4) * 4;
  view.layout = Layout::dense(shape);
  view.resource.packing = {"aligned rows", pad_rows};
  return view;
}

}  // namespace sanderling::webgpu
