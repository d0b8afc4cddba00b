// BlockMatMul. Both kernels read the weights as the model has them, so one copy serves prompts,
// decoding and an embedding table that shares them.
#include <bit>
#include <cmath>

#include "providers/webgpu/kernels/product.h"

namespace sanderling::webgpu {
namespace {

constexpr int kMostThreads = 256;
/// A team holds a whole row in its registers.
constexpr int64_t kMostDepth = 32768;

int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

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

class BlockMatMul {
 public:
  explicit BlockMatMul(Kernel& kernel)
      : kernel_(kernel),
        op_(kernel.op<op::BlockMatMul>()),
        gpu_(kernel.gpu),
        row_axes_(axes_between(0, kernel.result().rank() - 1)),
        rows_(length_of(kernel.result().shape(), row_axes_)),
        depth_(pin(kernel.operand(0).shape().back())),
        columns_(pin(kernel.result().shape().back())),
        blocks_(parts(depth_, op_.block)) {}

  void plan() {
    // Each row by itself does more work, but it takes no second dispatch and always fills the GPU.
    constexpr int64_t kWeightsPerCore = 1 << 18;
    const int64_t rows = typical(rows_);
    const bool few = rows <= 4 || rows * columns_ * depth_ <= kWeightsPerCore * gpu_.cores;
    if (few) return plan_by_row(rows);
    const Tile tile = choose_tile(rows);
    const Dim scratch_floats =
        rows_ * max(strip() * strips_for(tile), tile.splits * (columns_ + 3));
    decide_less(gpu_.buffer_bytes, 4 * scratch_floats) ? plan_by_row(rows) : plan_tiles(tile);
  }

 private:
  /// Whether the tiles multiply 8-bit integers. A code less its zero point must fit one.
  bool in_bytes() const {
    const bool fits = !op_.zero_points || (op_.bits < 8 && kernel_.operand(3).dtype == DType::U8);
    return op_.may_round && op_.block % 32 == 0 && fits;
  }
  int strip() const { return in_bytes() ? 32 : 16; }
  int64_t steps_for(const Tile& tile) const {
    return parts(depth_, int64_t{strip()} * tile.step_strips * tile.splits);
  }
  int64_t strips_for(const Tile& tile) const {
    return steps_for(tile) * tile.step_strips * tile.splits;
  }

  /// The threads will ask for `covered` elements of a row.
  void define_input(Shader& shader, int lanes, int64_t covered) const {
    const Coordinates coordinates = {row_axes_, {static_cast<int>(row_axes_.size())}};
    std::vector<DType> types = {kernel_.operand(0).dtype};
    shader.read("first", kernel_.operand(0), coordinates, 4);
    for (int i = 1 + op_.weight_operands(); i < kernel_.node.own_operands; ++i) {
      const View other = kernel_.operand(i);
      shader.read(text("other{}", types.size() - 1), other, coordinates, 4);
      shader.declare(
          text("alias Other{} = {};\n", types.size() - 1, codegen::wgsl_type(other.dtype, 4)));
      types.push_back(other.dtype);
    }
    shader.define("prologue", op_.prologue.empty() ? copy_program(types[0]) : op_.prologue, types);
    shader.set("others", std::ssize(types) - 1);
    shader.set("norm", op_.norm.has_value());
    shader.set("center", op_.norm && op_.norm->center);
    shader.set_real("epsilon", op_.norm ? op_.norm->epsilon : 0);
    const int gatherers = std::max(static_cast<int>(std::bit_floor<unsigned>(std::sqrt(lanes))), 1);
    shader.set("lanes", lanes);
    shader.set("gatherers", gatherers);
    shader.set("gathered_lanes", parts(lanes, gatherers));
    shader.set("ragged_depth", covered != depth_);
    shader.set_size("depth", depth_);
  }

  /// `piece` is how many codes a thread loads at a time.
  void define_weights(Shader& shader, int piece) const {
    const int words = piece * op_.bits / 32;
    const char* type = words == 1 ? "array<u32, 1>" : words == 2 ? "vec2u" : "vec4u";
    const View scales = kernel_.operand(2);
    shader.set("bits", op_.bits);
    shader.set("block", op_.block);
    shader.set("blocks", blocks_);
    shader.set("piece", piece);
    shader.set("piece_loads", parts(words, 4));
    shader.set("words_type", type);
    shader.set("codes", shader.bind(kernel_.operand(1).resource, type, Access::Read));
    shader.set("scales", shader.bind(scales.resource, "u32", Access::Read));
    shader.set("scales_in_word", static_cast<int64_t>(4 / size_of(scales.dtype)));
    shader.set("decoded_scale", codegen::decode(scales.dtype, "bits"));
    shader.set("zero_points", op_.zero_points);
    shader.set("fractional_zeros", op_.zero_points && is_float(kernel_.operand(3).dtype));
    if (op_.zero_points) shader.read("zeros", kernel_.operand(3), {{0, 1}});
    shader.set_size("rows", rows_);
    shader.set_size("columns", columns_);
  }

  void define_store(Shader& shader) const {
    shader.write_result("store", {{}, row_axes_, {static_cast<int>(row_axes_.size())}}, 4);
  }

  void plan_by_row(int64_t rows) {
    constexpr int kUsualThreads = 128, kGroupsPerCore = 4;
    const int piece = op_.block % 32 == 0 && op_.bits < 8 && depth_ >= 2048 ? 32 : 16;
    const int64_t pieces = parts(depth_, piece);
    const int64_t turns = parts(pieces, kMostThreads);
    const int lanes = static_cast<int>(parts(pieces, turns));
    const int64_t team_rounds = parts(columns_, 4);
    const int64_t teams =
        std::clamp<int64_t>(rows * team_rounds / gpu_.cores, 1, std::max(kUsualThreads / lanes, 1));
    const int64_t rounds =
        parts(rows * parts(team_rounds, teams), int64_t{kGroupsPerCore} * gpu_.cores);
    kernel_.name = text("{}-bit matmul by row", op_.bits);

    Shader shader(kernel_);
    define_input(shader, lanes, lanes * turns * piece);
    define_weights(shader, piece);
    define_store(shader);
    shader.set("piece_quads", piece / 4);
    shader.set("turns", turns);
    shader.set("more_rounds", rounds > 1);
    shader.set("rounds", std::min(rounds, parts(team_rounds, teams)));
    shader.dispatch("block_row", rows_ * parts(team_rounds, teams * rounds),
                    static_cast<int>(teams) * lanes);
  }

  Tile choose_tile(int64_t rows) const {
    constexpr int64_t kLeastSplitDepth = 256;
    const auto count = [&](const Tile& tile) {
      return parts(rows, tile.rows()) * parts(columns_, tile.columns());
    };
    Tile tile = {};
    for (const Tile& candidate : std::span(kTiles).last(gpu_.software ? 1 : std::size(kTiles))) {
      tile = candidate;
      const bool fills = count(tile) >= gpu_.cores;
      if (tile.rows() <= rows && (fills || tile.thread_rows <= 4)) break;
    }
    tile.splits = static_cast<int>(std::clamp<int64_t>(
        2 * gpu_.cores / count(tile), 1, std::max<int64_t>(depth_ / kLeastSplitDepth, 1)));
    return tile;
  }

  void plan_tiles(const Tile& tile) {
    const bool bytes = in_bytes();
    const int64_t strips = strips_for(tile);
    const int strip_units = bytes ? 2 : 4;
    const View units =
        kernel_.scratch(bytes ? DType::U32 : DType::F32, {strips * strip_units, rows_, 4});
    const View scales = kernel_.scratch(DType::F32, {bytes ? strips : 0, rows_});
    kernel_.name = text("{}-bit matmul {} {}x{}{}", op_.bits, bytes ? "int8" : "tiled", tile.rows(),
                        tile.columns(), tile.splits > 1 ? text(" split {}", tile.splits) : "");

    Shader prepare(kernel_);
    const int threads =
        static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(strips, 32, kMostThreads)));
    define_input(prepare, threads, strips * strip());
    prepare.set("bytes", bytes);
    prepare.set("bits", op_.bits);
    prepare.set("strips", strips);
    prepare.write("unit", units, {{0}, {1}, {2}}, 4);
    if (bytes) prepare.write("strip_scale", scales, {{0}, {1}});
    prepare.dispatch("block_strips", rows_, threads);

    Shader shader(kernel_);
    define_weights(shader, strip());
    shader.set("bytes", bytes);
    shader.read("unit", units, {{0}, {1}, {2}}, 4);
    if (bytes) shader.read("strip_scale", scales, {{0}, {1}});
    shader.set("strip_units", strip_units);
    multiply_tiles(shader, tile);
  }

  void multiply_tiles(Shader& shader, const Tile& tile) {
    shader.set("thread_rows", tile.thread_rows);
    shader.set("thread_quads", tile.thread_quads);
    shader.set("down", tile.down);
    shader.set("across", tile.across);
    shader.set("step_strips", tile.step_strips);
    shader.set("splits", tile.splits);
    shader.set("steps", steps_for(tile));
    shader.set("a_loads", parts(tile.rows() * tile.step_strips, tile.threads()));
    shader.set("b_loads", parts(tile.columns() * tile.step_strips, tile.threads()));
    const Dim groups =
        ceil_div(rows_, tile.rows()) * (parts(columns_, tile.columns()) * tile.splits);
    if (tile.splits == 1) {
      define_store(shader);
      return shader.dispatch("block_tiled", groups, tile.threads());
    }
    const Product product{.batches = 1,
                          .rows = rows_,
                          .columns = columns_,
                          .a_type = DType::F32,
                          .define_store = [this](Shader& sum) { define_store(sum); }};
    const View partials = kernel_.scratch(DType::F32, partials_shape(product, tile.splits));
    shader.write("store", partials, {{0}, {1}, {2}}, 4);
    shader.dispatch("block_tiled", groups, tile.threads());
    add_sum_of_splits(kernel_, product, partials, tile.splits);
  }

  Kernel& kernel_;
  const op::BlockMatMul& op_;
  const Capabilities& gpu_;
  std::vector<int> row_axes_;
  Dim rows_;
  int64_t depth_, columns_, blocks_;
};

void plan(Kernel& kernel) { BlockMatMul(kernel).plan(); }

std::optional<std::string> declines(const Node& node, const Capabilities&) {
  const Dim depth = node.operands[0].dim(-1);
  if (decide_less(0, depth) && decide_less_equal(depth, kMostDepth)) return std::nullopt;
  return text("its rows have no elements, or more than {}", kMostDepth);
}

bool reads(const Node&, int operand, const Layout&) { return operand != 1 && operand != 2; }

}  // namespace

extern const KernelType kBlockMatMul = {
    .plan = plan, .declines = declines, .reads = reads, .fuses = true, .extra_bindings = 1};

}  // namespace sanderling::webgpu
