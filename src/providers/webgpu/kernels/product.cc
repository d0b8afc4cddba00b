#include "providers/webgpu/kernels/product.h"

#include <algorithm>
#include <cstring>

#include "base/breath.h"
#include "base/buffer.h"
#include "graph/build.h"
#include "providers/webgpu/dialect.h"

namespace sanderling::webgpu {
namespace {

constexpr int kSumThreads = 128;
/// What moves an unsigned byte into the signed range.
constexpr int kByteMiddle = 128;
/// A thread loads this many halves at a time for the matrices.
constexpr int kOctet = 8;

bool multiplies_bytes(const Product& product) { return size_of(product.a_type) == 1; }

DType sum_type(const Product& product) {
  if (multiplies_bytes(product)) return DType::I32;
  return is_float(product.a_type) ? DType::F32 : product.a_type;
}

/// Four bytes along the depth are multiplied as one word.
Dim depth_in_words(const Product& product) {
  return multiplies_bytes(product) ? ceil_div(product.depth, 4) : product.depth;
}

Task<Tensor> pad_rows(const Tensor& weight) {
  std::vector<int64_t> shape = weight.shape();
  const size_t row = shape.back() * size_of(weight.dtype());
  shape.back() = (shape.back() + 3) / 4 * 4;
  const size_t padded_row = shape.back() * size_of(weight.dtype());
  Tensor padded = uninitialized_tensor(weight.dtype(), shape);
  for (size_t i = 0; i * row < weight.bytes().size(); ++i) {
    co_await breathe();
    std::memcpy(&padded.bytes()[i * padded_row], &weight.bytes()[i * row], row);
    std::memset(padded.bytes().data() + i * padded_row + row, 0, padded_row - row);
  }
  co_return padded;
}

void set_sizes(Code& code, const Product& product) {
  code.set("sum_quad", code.type_of(sum_type(product), 4));
  code.set_size("rows", product.rows);
  code.set_size("columns", product.columns);
  code.set_size("batches", product.batches);
}

void set_tiling(Code& code, const Tiling& tiling) {
  code.set("thread_rows", tiling.thread_rows);
  code.set("thread_quads", tiling.thread_quads);
  code.set("down", tiling.down);
  code.set("across", tiling.across);
  code.set("teams", tiling.teams);
  code.set("has_teams", tiling.teams > 1);
  code.set("team_quads", tiling.team_depth / 4);
  code.set("splits", tiling.splits);
}

void set_matrices(Code& code, const Tiling& tiling, bool blocked) {
  const Capabilities::Matrices& matrices = code.gpu().matrices;
  const auto per_thread = [&](int halves) { return parts(halves / kOctet, tiling.threads()); };
  use_matrices(code);
  code.set("a_loads", per_thread(tiling.rows() * tiling.step_depth()));
  code.set("b_loads", per_thread(tiling.step_depth() * tiling.columns() / (blocked ? 2 : 1)));
  code.set("matrices_down", tiling.thread_rows / matrices.rows);
  code.set("matrices_across", 4 * tiling.thread_quads / matrices.columns);
  code.set("matrices_deep", tiling.team_depth / matrices.depth);
  code.set("other_teams", tiling.teams - 1);
  code.set("stages", tiling.stages);
  code.set("round_matrices", tiling.round_columns / matrices.columns);
  code.set("stores", parts(matrices.rows * tiling.round_columns / 4, tiling.teams * tiling.lanes));
}

void set_staging(Code& code, const Tiling& tiling) {
  const auto per_thread = [&](int quads) { return parts(quads, tiling.threads()); };
  code.set("a_loads", per_thread(tiling.rows() * tiling.step_depth() / 4));
  code.set("b_loads", per_thread(tiling.step_depth() * tiling.columns() / 4));
  code.set("a_padding", tiling.a_padding());
  code.set("b_rows", tiling.b_rows());
  code.set("stores", per_thread(tiling.rows() * tiling.columns() / 4));
}

/// Whether the epilogue reads more than vectors, which are in the cache anyway.
bool has_large_epilogue(const Kernel& kernel) {
  const auto is_large = [](const Operand& operand) {
    int long_axes = 0;
    for (size_t i = 0; i < operand.layout.shape.size(); ++i) {
      long_axes += operand.layout.shape[i] != 1 && operand.layout.strides[i] != 0;
    }
    return long_axes > 1;
  };
  return std::ranges::any_of(std::span(kernel.step.operands).subspan(kernel.node.own_operands),
                             is_large);
}

void prepare_rehearsal(Code& code, const Product& product) {
  // A cache fetches at least 32 bytes at a time.
  const int line_quads = product.halves ? 4 : 2;
  code.set_interlude("  if (is_rehearsal) {{ unseen_zero &= bitcast<u32>({}); return; }}\n");
  code.set("line_quads", line_quads);
}

/// From [depth, columns] to words of four signed bytes along the depth, with each row starting on a
/// quad. One more row has each column's sum. With three `per_word`, the fourth byte is zero.
Task<Tensor> pack_words(const Tensor& weight, int per_word) {
  const int64_t columns = weight.shape().back(), depth = weight.size() / columns;
  const int64_t pitch = parts(columns, 4) * 4, words = parts(depth, per_word);
  const uint8_t flip = weight.dtype() == DType::U8 ? kByteMiddle : 0;
  Tensor packed(DType::U32, {words + 1, pitch});
  const auto* from = reinterpret_cast<const uint8_t*>(weight.bytes().data());
  uint32_t* const to = packed.elements<uint32_t>().data();
  for (int64_t k = 0; k < depth; ++k) {
    if (k % 64 == 0) co_await breathe();
    uint32_t* const row = to + k / per_word * pitch;
    const int64_t shift = k % per_word * 8;
    for (int64_t column = 0; column < columns; ++column) {
      const uint8_t byte = from[k * columns + column] ^ flip;
      row[column] |= uint32_t{byte} << shift;
      to[words * pitch + column] += static_cast<int8_t>(byte);
    }
  }
  co_return packed;
}

}  // namespace

void use_matrices(Code& code) {
  code.use_matrices();
  for (const auto& [name, value] : values_for(code.gpu().matrices)) code.set(name, value);
}

Shape partials_shape(const Product& product, int splits) {
  return {product.batches * splits, product.rows, ceil_div(product.columns, 4) * 4};
}

void add_sum_of_splits(Kernel& kernel, const Product& product, const View& partials, int splits) {
  Code code(kernel);
  set_sizes(code, product);
  code.set("splits", splits);
  code.read("partial", partials, {{0}, {1}, {2}}, 4);
  product.define_store(code);
  const Dim quads = product.batches * product.rows * ceil_div(product.columns, 4);
  code.dispatch("product_sum", ceil_div(quads, kSumThreads), kSumThreads);
}

void plan_product(Kernel& kernel, const Product& product) {
  const ProductSize size{.batches = typical(product.batches),
                         .rows = typical(product.rows),
                         .depth = typical(depth_in_words(product)),
                         .columns = typical(product.columns),
                         .halves = product.halves && !product.computes_a,
                         .gathers = product.gathers,
                         .bytes = multiplies_bytes(product)};
  Tiling tiling = (kernel.is_draft ? draft_tiling : choose_tiling)(size, kernel.gpu);
  // Short steps leave an emulator less unrolled code to compile.
  if (kernel.gpu.software && tiling.lanes == 1) tiling.team_depth = 4;
  const Dim partial_bytes = 4 * sanderling::product(partials_shape(product, tiling.splits));
  if (tiling.splits > 1 && decide_less(kernel.gpu.buffer_bytes, partial_bytes)) tiling.splits = 1;
  plan_product(kernel, product, tiling);
}

void plan_product(Kernel& kernel, const Product& product, const Tiling& tiling) {
  kernel.name = text("{} {}", product.name, tiling.name());
  kernel.may_race = true;
  const Dim words = depth_in_words(product);
  const int64_t stride = int64_t{tiling.step_depth()} * tiling.splits;

  Code code(kernel);
  set_sizes(code, product);
  set_tiling(code, tiling);
  if (tiling.lanes > 1) {
    set_matrices(code, tiling, product.blocked);
  } else if (tiling.staged) {
    set_staging(code, tiling);
  }
  code.set("halves", product.halves);
  code.set("a_in_quads", false);
  code.set("ragged_columns", kernel.is_draft || !known_multiple(product.columns, tiling.columns()));
  code.set("blocked", product.blocked);
  code.set("fetches_ahead", !product.computes_a);
  code.set_size("depth", product.depth);
  code.set_size("steps", ceil_div(words, stride));
  code.set("bytes", multiplies_bytes(product));
  code.set("ragged_depth",
           kernel.is_draft ||
               !known_multiple(product.depth, multiplies_bytes(product) ? 4 * stride : stride));
  code.set("a_offset", product.a_type == DType::U8 ? kByteMiddle : 0);
  code.set("b_offset", product.b_type == DType::U8 ? kByteMiddle : 0);
  product.define_operands(code);

  std::optional<View> partials;
  if (tiling.splits == 1) {
    if (product.rehearses && !kernel.is_draft && has_large_epilogue(kernel))
      prepare_rehearsal(code, product);
    product.define_store(code);
  } else {
    partials = kernel.scratch(sum_type(product), partials_shape(product, tiling.splits));
    code.write("store", *partials, {{0}, {1}, {2}}, 4);
  }
  const Dim tiles =
      ceil_div(product.rows, tiling.rows()) * ceil_div(product.columns, tiling.columns());
  code.dispatch(tiling.lanes > 1 ? "product_matrices"
                : tiling.staged  ? "product_staged"
                                 : "product_direct",
                product.batches * tiling.splits * tiles, tiling.threads());
  if (partials) add_sum_of_splits(kernel, product, *partials, tiling.splits);
}

void read_operand(Code& code, const std::string& name, const View& view,
                  const Coordinates& coordinates, bool may_widen) {
  const int size = static_cast<int>(size_of(view.dtype));
  if (size > 1 && view.dtype != DType::F16) return code.read(name, view, coordinates, 4);
  const bool widens = may_widen && (size == 1 || code.uses_matrices());
  read_bits(code, name, view, coordinates, widens ? 16 / size : 4);
}

void read_weights(Code& code, const View& whole, const View& view, const Coordinates& coordinates,
                  int per_word) {
  if (size_of(view.dtype) > 1) return read_operand(code, "b", view, coordinates);
  const Dim depth = length_of(view.shape(), coordinates[1]);
  const bool is_packed =
      whole.is_whole_weight() && length_of(view.shape(), coordinates[0]) == 1 && depth != 0;
  code.set("b_in_words", is_packed);
  if (!is_packed) return code.read("b", view, coordinates, 4);
  const Shape shape = {ceil_div(depth, per_word) + 1, ceil_div(whole.shape().back(), 4) * 4};
  View words{DType::U32, Layout::dense(shape), whole.resource};
  words.resource.packing = {text("words of {}", per_word),
                            [=](const Tensor& weight) { return pack_words(weight, per_word); }};
  code.read("b", words, {{0}, {1}}, 4);
}

void read_weights_zero(Code& code, Value zero, const View& view, const Coordinates& coordinates) {
  // Most weights are symmetric. A compiler that sees so drops the sums of `a`.
  const int middle = zero.dtype() == DType::U8 ? kByteMiddle : 0;
  if (uniform_value(zero) != middle) return code.read("b_zero", view, coordinates, 4);
  code.declare(
      text("fn b_zero(batch: u32, column: u32) -> vec4i {{ return vec4i({}); }}\n", middle));
}

View with_aligned_rows(View view) {
  if (!view.is_whole_weight() || known_multiple(view.shape().back(), 4)) return view;
  Shape shape = view.shape();
  shape.back() = ceil_div(shape.back(), 4) * 4;
  view.layout = Layout::dense(shape);
  view.resource.packing = {"aligned rows", pad_rows};
  return view;
}

}  // namespace sanderling::webgpu
