// Convolution on the input where it lies: a table of pointers stands in for an im2col buffer.
#include <cstring>

#include "providers/cpu/kernels.h"
#include "providers/cpu/product.h"
#include "providers/cpu/window.h"

namespace sanderling::cpu {
namespace {

/// The byte that padding is made of: zero, or the zero point.
int padding_byte(const Call& call, bool quantized) {
  return quantized ? *call.operand<uint8_t>(2) : 0;
}

class Conv : public Product {
 public:
  Conv(const Spec& spec, Window window)
      : Product(spec, describe(spec, window)),
        window_(std::move(window)),
        group_bytes_(spec.operands[1].shape.end()[-2] * spec.operands[0].element_bytes()),
        quantized_(spec.own_operands == 4) {
    name = "conv " + name;
  }

 private:
  static Problem describe(const Spec& spec, const Window& window) {
    const View& w = spec.operands[1];
    const int64_t groups = spec.as<op::Conv>().groups;
    const int64_t filters = w.shape.back();
    const int64_t columns = filters / groups;
    Problem problem = {
        .rows = window.pixels(),
        .segments = window.segments(),
        .depth = window.depth(),
        .b = {w.dtype, {groups, w.count(0, w.rank() - 1), columns}, {columns, filters, 1}},
        .side_by_side = true,
        .locate_bytes = window.segment_bytes(),
        .locate_row_bytes = window.patch_bytes()};
    if (spec.own_operands == 4) {
      const int64_t stride = spec.operands[3].strides[0];
      problem.a_zero = {spec.operands[2].dtype, {groups * problem.rows, 1}, {0, 0}};
      problem.b_zero = {w.dtype, {groups, 1, columns}, {columns * stride, 0, stride}};
    }
    return problem;
  }

  void locate(const Call& call, int64_t group, int64_t first_row, int64_t rows,
              const std::byte** table, std::byte* scratch) const override {
    std::memset(scratch, padding_byte(call, quantized_), window_.segment_bytes());
    window_.locate(call.operands[0] + group * group_bytes_, scratch, first_row, rows, table,
                   scratch + window_.segment_bytes());
  }

  Window window_;
  int64_t group_bytes_;
  bool quantized_;
};

/// One filter for each channel, so vectors run along the channels.
class Depthwise : public Kernel {
 public:
  explicit Depthwise(const Spec& spec)
      : channels_(spec.operands[0].shape.back()),
        width_(round_up(channels_, tiles_->lanes)),
        pixels_at_once_(round_up(divide_up(kElementsAtOnce, width_), kTileRows)),
        x_type_(spec.operands[0].dtype),
        quantized_(is_quantized(x_type_)),
        window_(spec.as<op::Conv>().window, spec.operands[0], channels_),
        epilogue_(spec, quantized_ ? DType::I32 : DType::F32,
                  quantized_ ? Epilogue::OnlyScratch : Epilogue::Finishes) {
    name = quantized_ ? "depthwise 8-bit" : "depthwise";
    const int64_t taps = window_.segments();
    padding_ = thread_scratch.add(window_.segment_bytes());
    table_ = thread_scratch.add(pixels_at_once_ * taps * int64_t{sizeof(std::byte*)});
    buffer_ = thread_scratch.add(epilogue_.is_direct() ? 0 : pixels_at_once_ * width_ * 4);
    epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
    if (quantized_) {
      weight_zero_ = spec.operands[3];
      shared_scratch.add(taps * width_ * 4);
    }
  }

  void run(const Call& call) override {
    if (quantized_) center_weights(call);
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      std::byte* scratch = call.scratch(thread);
      std::memset(scratch + padding_, padding_byte(call, quantized_), window_.segment_bytes());
      end = std::min(end * kTileRows, window_.pixels());
      for (int64_t pixel = begin * kTileRows; pixel < end; pixel += pixels_at_once_) {
        run_pixels(call, pixel, std::min(pixels_at_once_, end - pixel), scratch);
      }
    };
    for_ranges(*call.pool, divide_up(window_.pixels(), kTileRows),
               kTileRows * width_ * divide_up(window_.segments(), 4), work);
  }

 private:
  static constexpr int64_t kElementsAtOnce = 4 * Interpreter::kBlock;

  /// Writes the weights, less their zero points, to the shared scratch memory.
  void center_weights(const Call& call) const {
    auto* centered = reinterpret_cast<int32_t*>(call.shared_scratch);
    const uint8_t flip = weight_zero_.dtype == DType::I8 ? kSignFlip : 0;
    const uint8_t* zeros = call.operand<uint8_t>(3);
    const int64_t stride = weight_zero_.strides[0];
    for (int64_t tap = 0; tap < window_.segments(); ++tap) {
      const uint8_t* weights = call.operand<uint8_t>(1) + tap * channels_;
      for (int64_t i = 0; i < channels_; ++i) {
        centered[tap * width_ + i] = (weights[i] ^ flip) - (zeros[i * stride] ^ flip);
      }
    }
  }

  void run_pixels(const Call& call, int64_t first, int64_t count, std::byte* scratch) const {
    auto* table = reinterpret_cast<const std::byte**>(scratch + table_);
    window_.locate(call.operands[0], scratch + padding_, first, count, table);
    const Rectangle part = {first, count, 0, channels_};
    const Epilogue::Target target = epilogue_.target(call, part, scratch + buffer_, width_);
    Tile tile = {.columns = channels_,
                 .a = table,
                 .a_stride = round_up(count, kTileRows),
                 .segments = window_.segments(),
                 .b = quantized_ ? call.shared_scratch : call.operands[1],
                 .b_stride = quantized_ ? width_ : channels_,
                 .c = target.data,
                 .c_stride = target.stride,
                 .finish = target.finish};
    for (int64_t left = count; left > 0; left -= kTileRows, tile.move_down(4)) {
      tile.rows = std::min(kTileRows, left);
      if (quantized_) {
        const uint8_t flip = x_type_ == DType::I8 ? kSignFlip : 0;
        tiles_->depthwise_bytes(tile, flip, *call.operand<uint8_t>(2) ^ flip);
      } else {
        tiles_->depthwise(tile);
      }
    }
    epilogue_.complete(call, part, target, scratch + epilogue_scratch_);
  }

  const TileKernels* tiles_ = &tile_kernels();
  int64_t channels_, width_, pixels_at_once_;
  DType x_type_;
  bool quantized_;
  Window window_;
  Epilogue epilogue_;
  View weight_zero_;
  int64_t padding_, table_, buffer_, epilogue_scratch_;  // in a thread's scratch memory
};

}  // namespace

std::unique_ptr<Kernel> make_conv(const Spec& spec) {
  constexpr int64_t kFewChannels = 16;
  const int64_t channels = spec.operands[1].shape.end()[-2];
  return std::make_unique<Conv>(spec, Window(spec.as<op::Conv>().window, spec.operands[0], channels,
                                             channels < kFewChannels));
}

std::unique_ptr<Kernel> make_depthwise(const Spec& spec) {
  return std::make_unique<Depthwise>(spec);
}

}  // namespace sanderling::cpu
