#include "providers/cpu/product.h"

#include "base/fail.h"
#include "base/memory.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kPassDepth = 768;
/// A single tile reads each weight once, so it gains nothing by keeping them in cache. It takes
/// passes only to keep its sums short, which rounds less.
constexpr int64_t kSingleTilePassDepth = 4096;
/// Rows of widened weights, which stay in the L1 cache.
constexpr int64_t kWidenedPassDepth = 384;
constexpr int64_t kMostTilesInTask = 24;
constexpr int64_t kMostColumnsInTask = 512;
constexpr int64_t kCacheLine = 64;

TileFunction tile_function(DType type) {
  if (is_quantized(type)) return nullptr;  // That depends on the weights.
  if (type == DType::F32) return tile_kernels().multiply;
  if (type == DType::I32) return tile_kernels().multiply_ints;
  return type == DType::F64 ? tile_kernels().multiply_doubles : tile_kernels().multiply_longs;
}

Epilogue epilogue_for(const Spec& spec) {
  const DType type = spec.operands[0].dtype;
  if (is_quantized(type)) return {spec, DType::I32, Epilogue::OnlyScratch};
  return {spec, type, type == DType::F32 ? Epilogue::Finishes : Epilogue::WritesRows};
}

}  // namespace

Product::Product(const Spec& spec, Problem problem)
    : problem_(std::move(problem)),
      a_type_(spec.operands[0].dtype),
      quantized_(is_quantized(a_type_)),
      panels_(problem_.b, spec.threads, spec.has_half_weights && !problem_.encoded),
      epilogue_(epilogue_for(spec)),
      multiply_(tile_function(a_type_)),
      matrices_(problem_.b.count(0, problem_.b.rank() - 2)) {
  name = text("{} {}", problem_.rows == 1 ? "gemv" : "gemm", name_of(a_type_));
  packings[1] = panels_.packing();
  if (panels_.has_halves())
    widen_halves_ = loop_kernels().find(Opcode::Cast, DType::F32, DType::F16);
  if (quantized_) {
    plan_passes(1, panels_.depth());  // make_words joins the segments
  } else {
    plan_passes(problem_.segments, problem_.depth);
  }
  plan_tasks(spec.threads);

  const int64_t width = panels_.width(0);
  const int64_t open_panels = passes_.size() > 1 ? divide_up(panels_.count(), column_blocks_) : 1;
  const int64_t buffer_units = epilogue_.is_direct() ? 0 : open_panels * most_rows_ * width;
  table_ = thread_scratch.add(most_rows_ * problem_.segments * int64_t{sizeof(std::byte*)});
  located_ = thread_scratch.add(problem_.locate_bytes + most_rows_ * problem_.locate_row_bytes);
  buffer_ = thread_scratch.add(buffer_units * panels_.unit_bytes());
  epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
  const int64_t decoded_rows = problem_.encoded              ? kPassDepth
                               : quantized_ || widen_halves_ ? kWidenedPassDepth
                                                             : 0;
  decoded_ = thread_scratch.add(decoded_rows * width * panels_.unit_bytes());
  if (quantized_) {
    // An odd number of lines spreads over the cache. to_words may write two vectors past the end.
    word_row_bytes_ =
        round_up(panels_.depth() * (tiles_->multiply_pairs ? 8 : 4), kCacheLine) | kCacheLine;
    words_ = thread_scratch.add(most_rows_ * word_row_bytes_ + 2 * kCacheLine);
    zero_points_ = thread_scratch.add((2 * most_rows_ + width) * int64_t{sizeof(int32_t)});
  }
}

void Product::plan_passes(int64_t segments, int64_t depth) {
  const bool single_tile = problem_.rows <= kTileRows && !problem_.encoded;
  const int64_t most = quantized_ && tiles_->multiply_pairs ? kWidenedPassDepth / 2
                       : widen_halves_                      ? kWidenedPassDepth
                       : single_tile                        ? kSingleTilePassDepth
                                                            : kPassDepth;
  if (segments * depth <= most) {
    passes_.push_back({0, segments, 0, depth});
  } else if (depth <= most) {
    const int64_t step = divide_up(segments, divide_up(segments, most / depth));
    for (int64_t first = 0; first < segments; first += step) {
      passes_.push_back({first, std::min(step, segments - first), 0, depth});
    }
  } else {
    const int64_t step = round_up(divide_up(depth, divide_up(depth, most)), kChunk);
    charge_ = charge_host_memory(segments * divide_up(depth, step) * sizeof(Pass));
    for (int64_t segment = 0; segment < segments; ++segment) {
      for (int64_t start = 0; start < depth; start += step) {
        passes_.push_back({segment, 1, start, std::min(step, depth - start)});
      }
    }
  }
}

/// Cuts rows and columns into the blocks with which the busiest thread finishes first.
void Product::plan_tasks(int threads) {
  // Costs in multiply-adds: of fetching an element from beyond this core's cache, and of a task.
  constexpr double kFetch = 12;
  constexpr double kTask = 16384;
  constexpr double kStartingThreads = 4 * kTask;
  const double multiply_add = by_amx_ ? 0.25 : 1;

  const int64_t row_step = by_amx_ ? amx::kSide : 1;
  const int64_t tiles = divide_up(problem_.rows, kTileRows);
  const int64_t panels = panels_.count();
  const auto depth = static_cast<double>(panels_.depth());
  const double new_in_row = depth / static_cast<double>(std::min<int64_t>(problem_.segments, 4));
  const int64_t fewest_row_blocks = divide_up(tiles, kMostTilesInTask);
  const int64_t fewest_column_blocks = divide_up(panels * panels_.width(0), kMostColumnsInTask);

  double best = std::numeric_limits<double>::infinity();
  for (int64_t across = fewest_column_blocks;
       across <= std::min(panels, fewest_column_blocks + 2 * threads); ++across) {
    const auto columns = static_cast<double>(divide_up(panels, across) * panels_.width(0));
    for (int64_t down = fewest_row_blocks; down <= std::min(tiles, fewest_row_blocks + threads);
         ++down) {
      const auto rows = static_cast<double>(round_up(divide_up(problem_.rows, down), row_step));
      const double task = multiply_add * rows * columns * depth +
                          kFetch * (columns * depth + rows * new_in_row) + kTask;
      const int64_t tasks = matrices_ * down * across;
      const double cost = task * static_cast<double>(divide_up(tasks, threads)) +
                          (tasks > 1 ? kStartingThreads : 0);
      if (cost >= best) continue;
      best = cost;
      row_blocks_ = down;
      column_blocks_ = across;
    }
  }
  most_rows_ = round_up(round_up(divide_up(problem_.rows, row_blocks_), row_step), kTileRows);
}

void Product::run(const Call& call) {
  const int64_t blocks = row_blocks_ * column_blocks_;
  const bool is_plain = quantized_ && has_plain_zero_points(call);
  call.pool->run(matrices_ * blocks, [&](int64_t index, int thread) {
    const int64_t down = index % blocks / column_blocks_;
    const int64_t across = index % column_blocks_;
    const int64_t row = problem_.rows * down / row_blocks_;
    run_task(call, {.matrix = index / blocks,
                    .row = row,
                    .rows = problem_.rows * (down + 1) / row_blocks_ - row,
                    .first_panel = panels_.count() * across / column_blocks_,
                    .end_panel = panels_.count() * (across + 1) / column_blocks_,
                    .scratch = call.scratch(thread),
                    .multiply = multiply_,
                    .is_plain = is_plain});
  });
}

void Product::run_task(const Call& call, Task task) const {
  locate(call, task.matrix, task.row, task.rows,
         reinterpret_cast<const std::byte**>(task.scratch + table_), task.scratch + located_);
  const bool in_bytes = quantized_ && takes_bytes(call, task);
  if (quantized_) {
    constexpr int64_t kFewRows = 2;
    if (!in_bytes) {
      task.in_pairs = task.rows > kFewRows;
      task.multiply = task.in_pairs ? tiles_->multiply_pairs : tiles_->multiply_few_bytes;
    }
    make_words(call, task);
  }
  for (size_t pass = 0; pass < passes_.size(); ++pass) {
    for (int64_t panel = task.first_panel; panel < task.end_panel; ++panel) {
      if (in_bytes) task.multiply = panels_.byte_product(call.operands[1], task.matrix, panel);
      multiply_panel(call, task, pass, panel);
    }
  }
}

/// The weights that this thread will most likely need after these.
const std::byte* Product::upcoming(const Call& call, const Task& task, size_t pass,
                                   int64_t panel) const {
  if (++panel == task.end_panel) {
    pass = (pass + 1) % passes_.size();
    if (pass > 0) panel = task.first_panel;
  }
  return call.operands[1] +
         panels_.offset(task.matrix, panel % panels_.count(), first_k(passes_[pass]));
}

void Product::multiply_panel(const Call& call, const Task& task, size_t pass_index,
                             int64_t panel) const {
  const Pass& pass = passes_[pass_index];
  const bool last = pass_index + 1 == passes_.size();
  const int64_t unit = panels_.unit_bytes();
  const int64_t width = panels_.width(panel);
  Rectangle part = {task.row, task.rows, panels_.first_column(panel), panels_.columns(panel)};
  if (problem_.side_by_side) {
    part.column += task.matrix * problem_.b.shape.back();
  } else {
    part.row += task.matrix * problem_.rows;
  }
  const int64_t open_panel = passes_.size() > 1 ? panel - task.first_panel : 0;
  std::byte* buffer = task.scratch + buffer_ + open_panel * most_rows_ * panels_.width(0) * unit;
  Epilogue::Target target = epilogue_.target(call, part, buffer, width);

  const int64_t a_step = problem_.a_stride * unit;
  const int64_t table_stride = round_up(task.rows, kTileRows);
  Tile tile = {
      .columns = part.columns,
      .a = reinterpret_cast<const std::byte**>(task.scratch + table_) + pass.segment * table_stride,
      .a_stride = table_stride,
      .segments = pass.segments,
      .depth = pass.depth,
      .a_offset = pass.start * a_step,
      .a_step = a_step,
      .b = problem_.encoded ? task.scratch + decoded_
                            : call.operands[1] + panels_.offset(task.matrix, panel, first_k(pass)),
      .b_stride = width,
      .c = target.data,
      .c_stride = target.stride,
      .accumulate = pass_index > 0,
      .finish = last ? target.finish : Finish()};
  if (problem_.encoded) decode(call, panel, pass.start, pass.depth, task.scratch + decoded_);
  if (task.in_pairs) {
    tiles_->widen(tile.b, tile.depth, width, task.scratch + decoded_);
    tile.b = task.scratch + decoded_;
    tile.depth *= 2;
    tile.a_offset *= 2;
  }
  if (widen_halves_) {
    const Stream halves = {tile.b, -1};
    widen_halves_(halves, halves, halves, task.scratch + decoded_,
                  round_up(pass.segments * pass.depth * width, kChunk));
    tile.b = task.scratch + decoded_;
  }
  const bool fetches = (task.rows > kTileRows || quantized_ || widen_halves_) && !problem_.encoded;
  multiply_rows(task, tile, fetches ? upcoming(call, task, pass_index, panel) : nullptr);
  if (!last) return;
  if (quantized_) {
    add_excesses(call, task, panel, target.data);
    if (task.is_plain) {
      target.zero = zero_of_row(call, 0) - tiles_->lowered_by;
      target.column_sums = column_sums(call, task, panel);
    } else {
      remove_zero_points(call, task, panel, target.data);
    }
  }
  epilogue_.complete(call, part, target, task.scratch + epilogue_scratch_);
}

/// `next` are weights to fetch meanwhile, as many as the tile's. It may be null.
void Product::multiply_rows(const Task& task, Tile tile, const std::byte* next) const {
  if constexpr (SANDERLING_AMX) {
    // Fetching ahead would take the buffers that its own loads need.
    tile.rows = task.rows;
    if (by_amx_) return amx::multiply_bytes(tile);
  }
  const int64_t unit = panels_.unit_bytes();
  const int64_t fetching_tiles = next ? divide_up(tile.b_stride * unit, kCacheLine) : 0;
  const int64_t lines = tile.segments * tile.depth / (1 + task.in_pairs);
  for (int64_t index = 0; index * kTileRows < task.rows; ++index) {
    tile.rows = std::min(kTileRows, task.rows - index * kTileRows);
    tile.upcoming = index < fetching_tiles ? next + index * lines * kCacheLine : nullptr;
    task.multiply(tile);
    tile.move_down(unit);
  }
}

bool Product::takes_bytes(const Call& call, const Task& task) const {
  for (int64_t i = task.first_panel; i < task.end_panel; ++i) {
    if (!panels_.byte_product(call.operands[1], task.matrix, i)) return false;
  }
  return true;
}

void Product::add_excesses(const Call& call, const Task& task, int64_t panel, std::byte* c) const {
  const int64_t width = panels_.width(panel);
  const auto* rows = reinterpret_cast<const uint8_t* const*>(task.scratch + table_);
  for (const auto [k, column, amount] : panels_.excesses(call.operands[1], task.matrix, panel)) {
    // Of a pair's halves, only the low byte is in use.
    const int64_t place = (1 + task.in_pairs) * int64_t{k};
    uint32_t* sums = reinterpret_cast<uint32_t*>(c) + column;
    for (int64_t row = 0, end = task.rows; row < end; ++row) {
      sums[row * width] += rows[row][place] * amount;
    }
  }
}

// The sum over k of (a - za)(b - zb) is sum(ab) - za sum(b) - zb sum(a - za).

bool Product::has_plain_zero_points(const Call& call) const {
  const View &of_a = problem_.a_zero, &of_b = problem_.b_zero;
  for (int axis = 0; axis < of_a.rank(); ++axis) {
    if (of_a.shape[axis] > 1 && of_a.strides[axis] != 0) return false;
  }
  const uint8_t none = flip_to_signed(of_b.dtype);
  const int64_t stride = of_b.strides.back(), columns = stride ? of_b.shape.back() : 1;
  uint8_t differences = 0;
  for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
    const uint8_t* zeros = call.operand<uint8_t>(3) + of_b.offset_of(matrix, of_b.rank() - 2);
    for (int64_t i = 0; i < columns; ++i) differences |= zeros[i * stride] ^ none;
  }
  return differences == 0;
}

int32_t Product::zero_of_row(const Call& call, int64_t index) const {
  const View& zero = problem_.a_zero;
  const uint8_t flip = flip_to_unsigned(a_type_);
  return call.operand<uint8_t>(2)[zero.offset_of(index, zero.rank() - 1)] ^ flip;
}

const int32_t* Product::column_sums(const Call& call, const Task& task, int64_t panel) const {
  return reinterpret_cast<const int32_t*>(call.operands[1] +
                                          panels_.sums_offset(task.matrix, panel));
}

/// Turns the task's rows into unsigned words, and points each row's first segment at them.
void Product::make_words(const Call& call, const Task& task) const {
  const bool are_words = a_type_ == DType::U8 && !task.in_pairs && tiles_->lowered_by == 0 &&
                         problem_.segments == 1 && problem_.depth == 4 * panels_.depth();
  if (are_words && task.is_plain && !by_amx_) return;

  auto* table = reinterpret_cast<const std::byte**>(task.scratch + table_);
  auto* zeros = reinterpret_cast<int32_t*>(task.scratch + zero_points_);
  int32_t* sums = zeros + most_rows_;
  std::byte* words = task.scratch + words_;
  tiles_->to_words({table, round_up(task.rows, kTileRows), task.rows, problem_.segments,
                    problem_.depth, flip_to_unsigned(a_type_), task.in_pairs, words,
                    word_row_bytes_, task.is_plain ? nullptr : sums});
  for (int64_t row = 0; row < task.rows; ++row) table[row] = words + row * word_row_bytes_;
  for (int64_t row = 0; !task.is_plain && row < task.rows; ++row) {
    const int64_t zero = zero_of_row(call, task.matrix * problem_.rows + task.row + row);
    sums[row] = static_cast<int32_t>(sums[row] - zero * problem_.segments * problem_.depth);
    zeros[row] = static_cast<int32_t>(zero - tiles_->lowered_by);
  }
}

void Product::remove_zero_points(const Call& call, const Task& task, int64_t panel,
                                 std::byte* c) const {
  auto* row_zeros = reinterpret_cast<int32_t*>(task.scratch + zero_points_);
  int32_t* column_zeros = row_zeros + 2 * most_rows_;
  const View& zero = problem_.b_zero;
  const int64_t stride = zero.strides.back();
  const uint8_t* zeros = call.operand<uint8_t>(3) + zero.offset_of(task.matrix, zero.rank() - 2) +
                         panels_.first_column(panel) * stride;
  const uint8_t flip = flip_to_signed(zero.dtype);
  for (int64_t i = 0, count = panels_.columns(panel); i < count; ++i) {
    column_zeros[i] = static_cast<int8_t>(zeros[i * stride] ^ flip);
  }
  tiles_->remove_zero_points(
      {row_zeros, row_zeros + most_rows_, column_zeros, column_sums(call, task, panel)},
      reinterpret_cast<int32_t*>(c), task.rows, panels_.width(panel));
}

}  // namespace sanderling::cpu
