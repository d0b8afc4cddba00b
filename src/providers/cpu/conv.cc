// Convolution on the input where it lies: a table of pointers stands in for an im2col buffer.
#include <cstring>

#include "providers/cpu/kernels.h"
#include "providers/cpu/product.h"
#include "providers/cpu/simd/channels.h"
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
        width_(round_up(channels_, 2 * tile_kernels().lanes)),
        pixels_at_once_(round_up(divide_up(kElementsAtOnce, width_), kTileRows)),
        located_at_once_(round_up(kFewPixels, pixels_at_once_)),
        x_type_(spec.operands[0].dtype),
        quantized_(is_quantized(x_type_)),
        window_(spec.as<op::Conv>().window, spec.operands[0], channels_),
        epilogue_(spec, quantized_ ? DType::I32 : DType::F32,
                  quantized_ ? Epilogue::OnlyScratch : Epilogue::Finishes) {
    name = quantized_ ? "depthwise 8-bit" : "depthwise";
    const int64_t taps = window_.segments();
    padding_ = thread_scratch.add(window_.segment_bytes());
    table_ = thread_scratch.add(located_at_once_ * taps * int64_t{sizeof(std::byte*)});
    buffer_ = thread_scratch.add(epilogue_.is_direct() ? 0 : pixels_at_once_ * width_ * 4);
    epilogue_scratch_ = thread_scratch.add(epilogue_.scratch_bytes());
    if (quantized_) {
      weight_zero_ = spec.operands[3];
      shared_scratch.add((taps + 1) * width_ * int64_t{sizeof(int16_t)});
      weight_sums_ = shared_scratch.add(width_ * int64_t{sizeof(int32_t)});
    }
  }

  void run(const Call& call) override {
    if (quantized_) center_weights(call);
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      std::byte* scratch = call.scratch(thread);
      std::memset(scratch + padding_, padding_byte(call, quantized_), window_.segment_bytes());
      end = std::min(end * kTileRows, window_.pixels());
      auto* table = reinterpret_cast<const std::byte**>(scratch + table_);
      for (int64_t pixel = begin * kTileRows; pixel < end; pixel += located_at_once_) {
        const int64_t count = std::min(located_at_once_, end - pixel);
        window_.locate(call.operands[0], scratch + padding_, pixel, count, table);
        for (int64_t i = 0; i < count; i += pixels_at_once_) {
          run_pixels(call, {pixel + i, std::min(pixels_at_once_, count - i), 0, channels_},
                     table + i, round_up(count, kTileRows), scratch);
        }
      }
    };
    for_ranges(*call.pool, divide_up(window_.pixels(), kTileRows),
               kTileRows * width_ * divide_up(window_.segments(), 4), work);
  }

 private:
  static constexpr int64_t kElementsAtOnce = 4 * Interpreter::kBlock;
  /// Fewer cost more to locate than to compute.
  static constexpr int64_t kFewPixels = 48;

  /// Writes the weights, less their zero points, to the shared scratch memory, and their sums.
  void center_weights(const Call& call) const {
    const int64_t taps = window_.segments(), channels = channels_;
    const uint8_t flip = flip_to_unsigned(weight_zero_.dtype);
    auto* centered = reinterpret_cast<int16_t*>(call.shared_scratch);
    int16_t* zeros = centered + taps * width_;
    auto* sums = reinterpret_cast<uint32_t*>(call.shared_scratch + weight_sums_);
    const uint8_t* given = call.operand<uint8_t>(3);
    for (int64_t i = 0, stride = weight_zero_.strides[0]; i < channels; ++i) {
      zeros[i] = static_cast<int16_t>(given[i * stride] ^ flip);
    }
    std::fill_n(sums, width_, 0);
    for (int64_t tap = 0; tap < taps; ++tap, centered += width_) {
      const uint8_t* weights = call.operand<uint8_t>(1) + tap * channels;
      for (int64_t i = 0; i < channels; ++i) {
        centered[i] = static_cast<int16_t>((weights[i] ^ flip) - zeros[i]);
        sums[i] += centered[i];
      }
    }
  }

  void run_pixels(const Call& call, const Rectangle& part, const std::byte* const* table,
                  int64_t table_stride, std::byte* scratch) const {
    Epilogue::Target target = epilogue_.target(call, part, scratch + buffer_, width_);
    const uint8_t flip = flip_to_unsigned(x_type_);
    Tile tile = {.columns = channels_,
                 .a = table,
                 .a_stride = table_stride,
                 .segments = window_.segments(),
                 .b = quantized_ ? call.shared_scratch : call.operands[1],
                 .b_stride = quantized_ ? width_ : channels_,
                 .c = target.data,
                 .c_stride = target.stride,
                 .finish = target.finish};
    for (int64_t left = part.rows; left > 0; left -= kTileRows, tile.move_down(4)) {
      tile.rows = std::min(kTileRows, left);
      quantized_ ? kernels_->depthwise_bytes(tile, flip) : kernels_->depthwise(tile);
    }
    if (quantized_) {
      target.zero = *call.operand<uint8_t>(2) ^ flip;
      target.column_sums = reinterpret_cast<const int32_t*>(call.shared_scratch + weight_sums_);
    }
    epilogue_.complete(call, part, target, scratch + epilogue_scratch_);
  }

  const ChannelKernels* kernels_ = &channel_kernels();
  int64_t channels_, width_, pixels_at_once_, located_at_once_;
  DType x_type_;
  bool quantized_;
  Window window_;
  Epilogue epilogue_;
  View weight_zero_;
  int64_t weight_sums_ = 0;                              // in the shared scratch memory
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
