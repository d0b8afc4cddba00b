// A 3x3 convolution as 36 matrix products, a block of tiles at a time so that it stays in cache.
#include "graph/winograd.h"

#include "providers/cpu/epilogue.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/panels.h"
#include "providers/cpu/simd/winograd.h"

namespace sanderling::cpu {
namespace {

using winograd::kPatch;
using winograd::kPoints;
using winograd::kTaps;
using winograd::kTile;

constexpr int64_t kBlockTiles = 4 * kTileRows;
/// Floats between the matrices, which would otherwise compete for a few sets of the cache.
constexpr int64_t kGap = 16;

int64_t tile_count(const View& y) {
  return y.shape[0] * divide_up(y.shape[1], kTile) * divide_up(y.shape[2], kTile);
}

class Winograd : public Kernel {
 public:
  explicit Winograd(const Spec& spec)
      : x_(spec.operands[0]),
        y_(spec.results[0]),
        pad_(values_of(spec.as<op::Conv>().window.pad)),
        channels_(x_.shape[3]),
        tile_count_(tile_count(y_)),
        blocks_(divide_up(tile_count_, kBlockTiles)),
        block_tiles_(round_up(divide_up(tile_count_, blocks_), kTileRows)),
        blocks_at_once_(std::min<int64_t>(blocks_, spec.threads)),
        panels_(View::dense(DType::F32, {kPoints + kTaps, channels_, y_.shape[3]}), spec.threads),
        epilogue_(spec, DType::F32, Epilogue::OnlyScratch),
        pitch_(round_up(channels_, tiles_->lanes)),
        point_stride_(kBlockTiles * pitch_ + kGap) {
    name = "winograd conv";
    packings[1] = packing();
    shared_scratch.add(4 * (pitch_ + blocks_at_once_ * kPoints * point_stride_));
    const int64_t pieces = blocks_ * panels_.count();
    shares_pieces_ = 4 * pieces < 3 * round_up(pieces, spec.threads);
    products_ = shares_pieces_
                    ? shared_scratch.add(4 * blocks_at_once_ * panels_.count() * piece_floats())
                    : thread_scratch.add(4 * piece_floats());
    pixels_ = thread_scratch.add(4 * (kTile * (kTile * kBlockTiles * panels_.width(0))));
    epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
  }

  void run(const Call& call) override {
    std::fill_n(padding(call), pitch_, 0.0F);
    for (int64_t first = 0; first < blocks_; first += blocks_at_once_) {
      const int64_t count = std::min(blocks_at_once_, blocks_ - first);
      for_ranges(*call.pool, count * block_tiles_, kPoints * channels_,
                 [&](int64_t begin, int64_t end, int) {
                   for (int64_t i = begin; i < end; ++i)
                     transform_patch(call, first + i / block_tiles_, i % block_tiles_);
                 });
      if (shares_pieces_) {
        share_pieces(call, first, count * panels_.count());
        continue;
      }
      call.pool->run(count * panels_.count(), [&](int64_t index, int thread) {
        const Piece piece = piece_at(first, index, call.scratch(thread) + products_);
        for (int64_t point = 0; point < kPoints; ++point) multiply(call, piece, point);
        store(call, piece, 0, block_tiles_, call.scratch(thread));
      });
    }
  }

 private:
  /// Of a tile's first pixel in the result.
  struct Corner {
    int64_t image, row, column;
  };

  /// A block of tiles by a panel of filters.
  struct Piece {
    int64_t block, panel;
    std::byte* products;
  };

  Piece piece_at(int64_t first_block, int64_t index, std::byte* products) const {
    return {first_block + index / panels_.count(), index % panels_.count(), products};
  }
  int64_t piece_floats() const { return kPoints * (kBlockTiles * panels_.width(0) + kGap); }

  /// The 36 transformed matrices, and then the taps as they are.
  Packing packing() const {
    Packing packing = panels_.packing();
    packing.pack = [into_panels = packing.pack, count = channels_ * y_.shape[3]](
                       std::byte* from, std::byte* to, ThreadPool& pool) {
      const auto points = std::make_unique_for_overwrite<float[]>((kPoints + kTaps) * count);
      const auto* taps = reinterpret_cast<const float*>(from);
      winograd::transform_weights(taps, count, points.get());
      std::copy_n(taps, kTaps * count, points.get() + kPoints * count);
      into_panels(reinterpret_cast<std::byte*>(points.get()), to, pool);
    };
    return packing;
  }

  int64_t first_tile(int64_t block) const { return block * block_tiles_; }
  int64_t tiles_in(int64_t block) const {
    return std::min(block_tiles_, tile_count_ - first_tile(block));
  }

  Corner corner_of(int64_t tile) const {
    const int64_t down = divide_up(y_.shape[1], kTile);
    const int64_t across = divide_up(y_.shape[2], kTile);
    return {tile / across / down, tile / across % down * kTile, tile % across * kTile};
  }

  static float* padding(const Call& call) { return reinterpret_cast<float*>(call.shared_scratch); }
  /// [36, tiles, channels]
  float* points_of(const Call& call, int64_t block) const {
    return padding(call) + pitch_ + block % blocks_at_once_ * kPoints * point_stride_;
  }

  using Patch = std::array<const float*, kPoints>;

  Patch patch_at(const Call& call, const Corner& corner) const {
    const float* image = call.operand<float>(0) + corner.image * x_.strides[0];
    Patch pixels;
    for (int i = 0; i < kPoints; ++i) {
      const int64_t row = corner.row + i / kPatch - pad_[0];
      const int64_t column = corner.column + i % kPatch - pad_[1];
      const bool inside = row >= 0 && row < x_.shape[1] && column >= 0 && column < x_.shape[2];
      pixels[i] = inside ? image + row * x_.strides[1] + column * x_.strides[2] : padding(call);
    }
    return pixels;
  }

  void transform_patch(const Call& call, int64_t block, int64_t tile) const {
    if (tile >= tiles_in(block)) return;
    const Patch pixels = patch_at(call, corner_of(first_tile(block) + tile));
    transforms_->to_points(pixels.data(), channels_, points_of(call, block) + tile * pitch_,
                           point_stride_);
  }

  /// Threads share each piece's points, and then its tiles.
  void share_pieces(const Call& call, int64_t first_block, int64_t count) const {
    const auto piece = [&](int64_t index) {
      return piece_at(first_block, index,
                      call.shared_scratch + products_ + 4 * index * piece_floats());
    };
    for_ranges(*call.pool, count * kPoints, channels_ * panels_.width(0),
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin; i < end; ++i)
                   multiply(call, piece(i / kPoints), i % kPoints);
               });
    for_ranges(*call.pool, count * block_tiles_, kPoints * panels_.width(0),
               [&](int64_t begin, int64_t end, int thread) {
                 for (int64_t i = begin / block_tiles_; i * block_tiles_ < end; ++i) {
                   store(call, piece(i), std::max<int64_t>(begin - i * block_tiles_, 0),
                         end - i * block_tiles_, call.scratch(thread));
                 }
               });
  }

  void multiply(const Call& call, const Piece& piece, int64_t point) const {
    const auto& [block, panel, products] = piece;
    const int64_t width = panels_.width(panel);
    std::array<const std::byte*, kBlockTiles> table;
    const float* points = points_of(call, block) + point * point_stride_;
    for (int64_t i = 0; i < kBlockTiles; ++i) {
      table[i] = reinterpret_cast<const std::byte*>(points + i * pitch_);
    }
    Tile tile = {.columns = width,
                 .a = table.data(),
                 .depth = channels_,
                 .a_step = 4,
                 .b = call.operands[1] + panels_.offset(point, panel),
                 .b_stride = width,
                 .c = products + 4 * point * (kBlockTiles * width + kGap),
                 .c_stride = width};
    // Each tile fetches a part of the next weights.
    tile.upcoming = call.operands[1] + panels_.offset((point + 1) % kPoints, panel);
    for (int64_t left = tiles_in(block); left > 0; left -= kTileRows, tile.move_down(4)) {
      tile.rows = std::min(kTileRows, left);
      tiles_->multiply(tile);
      tile.upcoming += channels_ * width;
    }
  }

  /// Computes a tile again, each window by itself.
  void convolve(const Call& call, const Corner& corner, int64_t panel, float* pixels,
                int64_t line_stride) const {
    const Patch patch = patch_at(call, corner);
    const int64_t width = panels_.width(panel);
    for (int line = 0; line < kTile; ++line) {
      for (int tap = 0; tap < kTaps; ++tap) {
        const float* const* sources = &patch[(line + tap / 3) * kPatch + tap % 3];
        std::array<const std::byte*, kTileRows> table = {};
        for (int i = 0; i < kTile; ++i) table[i] = reinterpret_cast<const std::byte*>(sources[i]);
        tiles_->multiply({.rows = kTile,
                          .columns = width,
                          .a = table.data(),
                          .depth = channels_,
                          .a_step = 4,
                          .b = call.operands[1] + panels_.offset(kPoints + tap, panel),
                          .b_stride = width,
                          .c = reinterpret_cast<std::byte*>(pixels + line * line_stride),
                          .c_stride = width,
                          .accumulate = tap > 0});
      }
    }
  }

  /// Tiles that lie side by side go through the epilogue together.
  void store(const Call& call, const Piece& piece, int64_t tile, int64_t end,
             std::byte* scratch) const {
    const int64_t block = piece.block, panel = piece.panel;
    const int64_t width = panels_.width(panel);
    const int64_t line_stride = kBlockTiles * kTile * width;
    const auto* products = reinterpret_cast<const float*>(piece.products);
    auto* pixels = reinterpret_cast<float*>(scratch + pixels_);
    for (end = std::min(end, tiles_in(block)); tile < end;) {
      const auto [image, row, column] = corner_of(first_tile(block) + tile);
      const int64_t length = std::min(y_.shape[2] - column, (end - tile) * kTile);
      const int64_t lines = std::min<int64_t>(kTile, y_.shape[1] - row);
      for (int64_t done = 0; done < length; done += kTile, ++tile) {
        float* first = pixels + done * width;
        if (!transforms_->to_pixels(products + tile * width, kBlockTiles * width + kGap, width,
                                    first, line_stride, lines,
                                    std::min<int64_t>(kTile, length - done))) {
          convolve(call, {image, row, column + done}, panel, first, line_stride);
        }
      }
      for (int64_t line = 0; line < lines; ++line) {
        const Rectangle part = {(image * y_.shape[1] + row + line) * y_.shape[2] + column, length,
                                panels_.first_column(panel), panels_.columns(panel)};
        auto* computed = reinterpret_cast<std::byte*>(pixels + line * line_stride);
        epilogue_.complete(call, part, epilogue_.target(call, part, computed, width),
                           scratch + epilogue_scratch_);
      }
    }
  }

  const TileKernels* tiles_ = &tile_kernels();
  const WinogradKernels* transforms_ = &winograd_kernels();
  View x_, y_;
  Lengths pad_;
  int64_t channels_, tile_count_, blocks_, block_tiles_, blocks_at_once_;
  Panels panels_;
  Epilogue epilogue_;
  int64_t pitch_, point_stride_;       // in floats, between tiles and between points
  bool shares_pieces_;                 // as there are too few to keep the threads busy
  int64_t products_;                   // in the shared scratch memory if so, else like the next
  int64_t pixels_, epilogue_scratch_;  // in a thread's scratch memory
};

}  // namespace

bool suits_winograd(const Spec& spec) {
  const auto& [window, groups] = spec.as<op::Conv>();
  const View& w = spec.operands[1];
  const Lengths ones = {1, 1};
  if (groups != 1 || window.size != Lengths{3, 3} || window.stride != ones ||
      window.dilation != ones || spec.stored_type != DType::F32 || !(spec.constant_operands & 2)) {
    return false;
  }
  if (!spec.optimize || w.shape[3] < winograd::kLeastOutputChannels) return false;
  // Costs in multiply-adds: of transforming an element, and of fetching a weight.
  constexpr double kTransform = 16, kFetch = 12;
  const auto weights = static_cast<double>(w.shape[2] * w.shape[3]);
  const auto elements = static_cast<double>(w.shape[2] + w.shape[3]);
  const auto tiles = static_cast<double>(tile_count(spec.results[0]));
  const auto pixels = static_cast<double>(spec.results[0].count(0, 3));
  return kPoints * (tiles * (weights + kTransform * elements) + kFetch * weights) <
         0.8 * 9 * pixels * weights;
}

std::unique_ptr<Kernel> make_winograd(const Spec& spec) { return std::make_unique<Winograd>(spec); }

}  // namespace sanderling::cpu
