// BlockMatMul and ExpertMatMul: a row at a time for decoding, and in tiles for more rows.
#include <bit>
#include <cmath>

#include "codegen/wgsl.h"
#include "gpu/kernels/products.h"
#include "providers/webgpu/dialect.h"
#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

constexpr int kMostThreads = 256;
/// The elements along the depth that the tiles take at a time, as bytes and as floats.
constexpr int kByteStrip = 32, kFloatStrip = 16;

/// As Tiling.
struct Tile {
  int thread_rows, thread_quads, down, across;
  int step_strips = 2, splits = 1;

  int threads() const { return down * across; }
  int rows() const { return down * thread_rows; }
  int columns() const { return across * thread_quads * 4; }
};

/// From the most work for each workgroup to the least.
constexpr Tile kTiles[] = {{8, 1, 8, 16}, {4, 1, 8, 16}, {2, 1, 8, 16}};

class BlockMatMul : BlockPlanner {
 public:
  explicit BlockMatMul(Kernel& kernel) : BlockPlanner(kernel), gpu_(kernel.gpu) {}

  void plan() {
    // Each row by itself does more work, but it takes no second dispatch and always fills the GPU.
    constexpr int64_t kFewRows = 4, kWeightsPerCore = 1 << 18;
    const int64_t rows = typical(rows_);
    const bool few =
        rows <= kFewRows * matrices_ || rows * columns_ * depth_ <= kWeightsPerCore * gpu_.cores;
    // Sorting the rows takes a counter for each expert.
    if (few || 4 * matrices_ > gpu_.workgroup_bytes) return plan_by_row(rows);
    if (const auto tiling = tiling_for_matrices(rows)) return plan_matrices(*tiling);
    const Tile tile = choose_tile(rows / matrices_);
    const Dim scratch_floats =
        places_for(tile.rows()) * max(strip() * strips_for(tile), tile.splits * (columns_ + 3));
    // The tiles read the input from one or two scratch buffers, and may read the rows' order.
    const auto bindings = std::ssize(kernel_.node.operands) + (experts_ ? 2 + in_bytes() : 0);
    if (bindings > gpu_.most_bindings || decide_less(gpu_.buffer_bytes, 4 * scratch_floats)) {
      return plan_by_row(rows);
    }
    plan_tiles(tile);
  }

 private:
  /// Whether the tiles multiply 8-bit integers. A code less its zero point must fit one.
  bool in_bytes() const {
    const bool fits = !op_.zero_points || (op_.bits < 8 && kernel_.operand(3).dtype == DType::U8);
    return op_.may_round && op_.block % kByteStrip == 0 && fits;
  }
  int strip() const { return in_bytes() ? kByteStrip : kFloatStrip; }
  int64_t steps_for(const Tile& tile) const {
    return parts(depth_, int64_t{strip()} * tile.step_strips * tile.splits);
  }
  int64_t strips_for(const Tile& tile) const {
    return steps_for(tile) * tile.step_strips * tile.splits;
  }

  /// The threads will ask for `covered` elements of a row.
  void define_input(Code& code, int lanes, int64_t covered) const {
    const std::vector<DType> types = define_prologue(code);
    for (size_t i = 1; i < types.size(); ++i) {
      code.declare(text("alias Other{} = {};\n", i - 1, code.type_of(types[i], 4)));
    }
    // Sums over the lanes take two stages, which are quickest if they are equally long.
    const int gatherers = std::max(static_cast<int>(std::bit_floor<unsigned>(std::sqrt(lanes))), 1);
    code.set("lanes", lanes);
    code.set("gatherers", gatherers);
    code.set("gathered_lanes", parts(lanes, gatherers));
    code.set("ragged_depth", covered != depth_);
  }

  /// `piece` is how many codes a thread loads at a time.
  void define_weights(Code& code, int piece) const {
    set_format(code);
    read_bias(code, 4);
    code.set_size("rows", rows_);
    code.set("piece", piece);
    code.set("piece_quads", piece / 4);
    if (!is_quantized()) return;

    const int words = piece * op_.bits / 32;
    const char* type = words == 1 ? "array<u32, 1>" : words == 2 ? "vec2u" : "vec4u";
    const View scales = kernel_.operand(2);
    code.set("piece_loads", parts(words, 4));
    code.set("words_type", type);
    code.set("codes", code.bind(kernel_.operand(1).resource, type, Use::Read));
    code.set("scales", code.bind(scales.resource, "u32", Use::Read));
    code.set("scales_in_word", static_cast<int64_t>(4 / size_of(scales.dtype)));
    code.set("decoded_scale", codegen::decode(scales.dtype, "bits"));
    if (op_.zero_points) code.read("zeros", kernel_.operand(3), {axes_between(0, scales.rank())});
  }

  void define_store(Code& code, const char* name = "store") const {
    code.write_result(name, {{}, matrix_[0], matrix_[1]}, 4);
  }

  void plan_by_row(int64_t rows) {
    constexpr int kUsualThreads = 128, kGroupsPerCore = 4;
    // Long pieces take fewer loads, but only a long row still has one for each of many threads.
    constexpr int kShortPiece = 16, kLongPiece = 32, kLongRow = 2048;
    const bool long_pieces = op_.block % kLongPiece == 0 && op_.bits < 8 && depth_ >= kLongRow;
    const int piece = long_pieces ? kLongPiece : kShortPiece;
    const int64_t pieces = parts(depth_, piece);
    const int64_t turns = parts(pieces, kMostThreads);
    const int lanes = static_cast<int>(parts(pieces, turns));
    // A team takes four columns in each round.
    const int64_t team_rounds = parts(columns_, 4);
    const int64_t teams =
        std::clamp<int64_t>(rows * team_rounds / gpu_.cores, 1, std::max(kUsualThreads / lanes, 1));
    const int64_t rounds =
        parts(rows * parts(team_rounds, teams), int64_t{kGroupsPerCore} * gpu_.cores);
    kernel_.name = title() + " by row";

    Code code(kernel_);
    define_input(code, lanes, lanes * turns * piece);
    define_weights(code, piece);
    define_store(code);
    code.set("turns", turns);
    code.set("more_rounds", rounds > 1);
    code.set("rounds", std::min(rounds, parts(team_rounds, teams)));
    code.dispatch("block_row", rows_ * parts(team_rounds, teams * rounds),
                  static_cast<int>(teams) * lanes);
  }

  /// None unless matrices suit. Both operands are then rounded to halves, as the model's own type
  /// would have them.
  std::optional<Tiling> tiling_for_matrices(int64_t rows) const {
    const auto bindings = std::ssize(kernel_.node.operands) + (experts_ ? 2 : 1);
    if (!gpu_.gains_by_matrices() || kernel_.operand(is_quantized() ? 2 : 1).dtype != DType::F16 ||
        bindings > gpu_.most_bindings) {
      return std::nullopt;
    }
    const ProductSize size{.batches = matrices_,
                           .rows = parts(rows, matrices_),
                           .depth = depth_,
                           .columns = columns_,
                           .halves = true,
                           .blocked = true};
    Tiling tiling = choose_tiling(size, gpu_);
    if (experts_) tiling.splits = 1;
    // In smaller tiles, matrices are no quicker than products of bytes.
    constexpr int kLargeTile = 64 * 64;
    if (tiling.lanes == 1 || (in_bytes() && tiling.rows() * tiling.columns() < kLargeTile))
      return std::nullopt;
    const int64_t row_bytes =
        std::max(2 * (depth_ + kFloatStrip), 4 * (tiling.splits - 1) * 2 * (columns_ + 3));
    if (decide_less(gpu_.buffer_bytes, places_for(tiling.rows()) * row_bytes)) return std::nullopt;
    return tiling;
  }

  void plan_matrices(const Tiling& tiling) {
    const Places places = place_rows(tiling.rows());
    View input = kernel_.operand(0);
    Coordinates axes = {{}, matrix_[0], matrix_[1]};
    if (experts_ || op_.norm || !op_.prologue.empty() || input.dtype != DType::F16) {
      const int64_t strips = parts(depth_, kFloatStrip);
      input = kernel_.scratch(DType::F16, {places.count, 4 * strips, 4});
      write_strips(input, {{1}, {0}, {2}}, strips, places);
      input.layout = Layout::dense({places.count, kFloatStrip * strips});
      axes = {{}, {0}, {1}};
    }
    const auto define_operands = [&](Code& code) {
      read_operand(code, "a", input, axes);
      define_weights(code, kFloatStrip);
      code.set_size("rows", places.count);
      places.define(code);
    };
    const auto store = [this](Code& code) { define_store(code, experts_ ? "result" : "store"); };
    plan_product(kernel_,
                 {.name = title(),
                  .batches = 1,
                  .rows = places.count,
                  .depth = depth_,
                  .columns = columns_,
                  .a_type = DType::F16,
                  .define_operands = define_operands,
                  .define_store = store,
                  .halves = true,
                  .blocked = true,
                  .rehearses = !experts_},
                 tiling);
  }

  /// Takes the input through its norm and its prologue, into units at [unit, place, lane].
  void write_strips(const View& units, const Coordinates& axes, int64_t strips,
                    const Places& places, const View* scales = nullptr) {
    Code code(kernel_);
    const int threads =
        static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(strips, 32, kMostThreads)));
    define_input(code, threads, strips * (scales ? kByteStrip : kFloatStrip));
    places.define(code);
    code.set("bytes", scales != nullptr);
    code.set("bits", op_.bits);
    code.set("strips", strips);
    code.write("unit", units, axes, 4);
    if (scales) code.write("strip_scale", *scales, {{0}, {1}});
    code.dispatch("block_strips", length_of(units.shape(), axes[1]), threads);
  }

  /// For so many rows of each matrix.
  Tile choose_tile(int64_t rows) const {
    constexpr int64_t kLeastSplitDepth = 256;
    const auto count = [&](const Tile& tile) {
      return matrices_ * parts(rows, tile.rows()) * parts(columns_, tile.columns());
    };
    Tile tile = {};
    for (const Tile& candidate : std::span(kTiles).last(gpu_.software ? 1 : std::size(kTiles))) {
      tile = candidate;
      const bool fills = count(tile) >= gpu_.cores;
      if (tile.rows() <= rows && (fills || tile.thread_rows <= 4)) break;
    }
    if (experts_) return tile;
    tile.splits = static_cast<int>(std::clamp<int64_t>(
        2 * gpu_.cores / count(tile), 1, std::max<int64_t>(depth_ / kLeastSplitDepth, 1)));
    return tile;
  }

  void plan_tiles(const Tile& tile) {
    const bool bytes = in_bytes();
    const int64_t strips = strips_for(tile);
    const int strip_units = bytes ? 2 : 4;
    const Places places = place_rows(tile.rows());
    const View units =
        kernel_.scratch(bytes ? DType::U32 : DType::F32, {strips * strip_units, places.count, 4});
    const View scales = kernel_.scratch(DType::F32, {bytes ? strips : 0, places.count});
    kernel_.name = text("{} {} {}x{}{}", title(), bytes ? "int8" : "tiled", tile.rows(),
                        tile.columns(), tile.splits > 1 ? text(" split {}", tile.splits) : "");

    write_strips(units, {{0}, {1}, {2}}, strips, places, bytes ? &scales : nullptr);

    Code code(kernel_);
    define_weights(code, strip());
    places.define(code);
    code.set("bytes", bytes);
    code.read("unit", units, {{0}, {1}, {2}}, 4);
    if (bytes) code.read("strip_scale", scales, {{0}, {1}});
    code.set("strip_units", strip_units);
    multiply_tiles(code, tile);
  }

  void multiply_tiles(Code& code, const Tile& tile) {
    code.set("thread_rows", tile.thread_rows);
    code.set("thread_quads", tile.thread_quads);
    code.set("down", tile.down);
    code.set("across", tile.across);
    code.set("step_strips", tile.step_strips);
    code.set("splits", tile.splits);
    code.set("steps", steps_for(tile));
    code.set("a_loads", parts(tile.rows() * tile.step_strips, tile.threads()));
    code.set("b_loads", parts(tile.columns() * tile.step_strips, tile.threads()));
    const Dim groups = ceil_div(places_for(tile.rows()), tile.rows()) *
                       (parts(columns_, tile.columns()) * tile.splits);
    if (tile.splits == 1) {
      define_store(code);
      return code.dispatch("block_tiled", groups, tile.threads());
    }
    const Product product{.batches = 1,
                          .rows = rows_,
                          .columns = columns_,
                          .a_type = DType::F32,
                          .define_store = [this](Code& sum) { define_store(sum); }};
    const View partials = kernel_.scratch(DType::F32, partials_shape(product, tile.splits));
    code.write("store", partials, {{0}, {1}, {2}}, 4);
    code.dispatch("block_tiled", groups, tile.threads());
    add_sum_of_splits(kernel_, product, partials, tile.splits);
  }

  const Capabilities& gpu_;
};

void plan(Kernel& kernel) {
  BlockMatMul(kernel).plan();
  // On zeros, every row would choose the same expert.
  kernel.may_race = !kernel.node.as<op::ExpertMatMul>();
}

/// The codes and the scales are bound whole.
bool reads(const Node& node, int operand, const Layout&) {
  const auto* experts = node.as<op::ExpertMatMul>();
  return (experts && !experts->is_quantized()) || (operand != 1 && operand != 2);
}

}  // namespace

extern const KernelType kBlockMatMul = {
    .plan = plan, .declines = BlockPlanner::declines, .reads = reads, .extra_bindings = 1};
extern const KernelType kExpertMatMul = {
    .plan = plan, .declines = BlockPlanner::declines, .reads = reads, .extra_bindings = 1};

}  // namespace sanderling::webgpu
