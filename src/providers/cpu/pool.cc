#include <numeric>

#include "base/memory.h"
#include "providers/cpu/folds.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/channels.h"
#include "providers/cpu/simd/rows.h"
#include "providers/cpu/window.h"

namespace sanderling::cpu {
namespace {

class Pool : public Kernel {
 public:
  explicit Pool(const Spec& spec)
      : type_(spec.operands[0].dtype),
        size_(spec.operands[0].element_bytes()),
        channels_(spec.operands[0].shape.back()),
        opcode_(spec.as<op::Pool>().kind == op::Pool::Max ? Opcode::Max : Opcode::Add),
        window_(spec.as<op::Pool>().window, spec.operands[0], channels_),
        located_at_once_(kTileRows *
                         std::clamp<int64_t>(kFewTaps / (window_.segments() + 1), 1, 8)),
        output_(values_of(spec.as<op::Pool>().window.output)),
        identity_(identity_of(opcode_, spec.stored_type, type_)),
        charge_(charge_host_memory(table_bytes(spec.as<op::Pool>()))),
        padding_(window_.segment_bytes()) {
    name = "pool";
    for (int64_t i = 0; i < channels_; ++i) store_scalar(type_, identity_, &padding_[i * size_]);
    thread_scratch.add(window_.segments() * located_at_once_ * int64_t{sizeof(std::byte*)});
    if (spec.as<op::Pool>().kind == op::Pool::Mean)
      count_taps(spec.as<op::Pool>(), spec.operands[0]);
  }

  void run(const Call& call) override {
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      auto* table = reinterpret_cast<const std::byte**>(call.scratch(thread));
      end = std::min(end * kTileRows, window_.pixels());
      for (int64_t pixel = begin * kTileRows; pixel < end; pixel += located_at_once_) {
        const int64_t count = std::min(located_at_once_, end - pixel);
        window_.locate(call.operands[0], padding_.data(), pixel, count, table);
        Tile tile = {.columns = channels_,
                     .a = table,
                     .a_stride = round_up(count, kTileRows),
                     .segments = window_.segments(),
                     .c = call.results[0] + pixel * channels_ * size_,
                     .c_stride = channels_};
        for (int64_t done = 0; done < count; done += kTileRows, tile.move_down(size_)) {
          tile.rows = std::min(kTileRows, count - done);
          fold(tile);
          if (!counted_.empty()) divide(tile, pixel + done);
        }
      }
    };
    for_ranges(*call.pool, divide_up(window_.pixels(), kTileRows),
               kTileRows * channels_ * divide_up(window_.segments(), 4), work);
  }

 private:
  /// For fewer in a tile, locating them costs more than folding.
  static constexpr int64_t kFewTaps = 80;

  /// Sizes cost a model's file nothing, and the tables are made before there is room for a result.
  size_t table_bytes(const op::Pool& pool) const {
    const int64_t counts =
        pool.kind == op::Pool::Mean ? std::reduce(output_.begin(), output_.end()) : 0;
    return window_.segment_bytes() + counts * sizeof(int64_t);
  }

  void count_taps(const op::Pool& pool, const View& x) {
    const op::Window& window = pool.window;
    for (size_t axis = 0; axis < output_.size(); ++axis) {
      const int64_t first = -pool.counted_before[axis].value();
      const int64_t end = x.shape[axis + 1] + pool.counted_after[axis].value();
      Lengths& counts = counted_.emplace_back(output_[axis]);
      for (int64_t i = 0; i < output_[axis]; ++i) {
        const int64_t start = i * window.stride[axis] - window.pad[axis].value();
        const auto taps_before = [&](int64_t limit) {
          const int64_t room = std::max<int64_t>(limit - start, 0);
          return std::min(divide_up(room, window.dilation[axis]), window.size[axis]);
        };
        counts[i] = taps_before(end) - taps_before(first);
      }
    }
  }

  void fold(const Tile& tile) const {
    if (size_ == 1) return kernels_->pool_max_bytes(tile, flip_to_unsigned(type_));
    if (type_ == DType::F32) {
      return opcode_ == Opcode::Max ? kernels_->pool_max(tile) : kernels_->pool_sum(tile);
    }
    for (int64_t row = 0; row < tile.rows; ++row) {
      Scalar* totals = reinterpret_cast<Scalar*>(tile.c) + row * channels_;
      std::fill_n(totals, channels_, identity_);
      for (int64_t tap = 0; tap < tile.segments; ++tap) {
        const auto* terms = reinterpret_cast<const Scalar*>(tile.a[tap * tile.a_stride + row]);
        for (int64_t i = 0; i < channels_; ++i) {
          totals[i] = evaluate(opcode_, type_, type_, totals[i], terms[i]);
        }
      }
    }
  }

  void divide(const Tile& tile, int64_t first_pixel) const {
    Position pixel;
    set_position(pixel, output_, first_pixel);
    for (int64_t row = 0; row < tile.rows; ++row, advance(pixel, output_)) {
      int64_t taps = 1;
      for (size_t axis = 0; axis < counted_.size(); ++axis) taps *= counted_[axis][pixel[axis]];
      if (type_ == DType::F32) {
        float* totals = reinterpret_cast<float*>(tile.c) + row * channels_;
        rows_->divide(totals, channels_, static_cast<float>(taps));
        continue;
      }
      for (Scalar& total :
           std::span(reinterpret_cast<Scalar*>(tile.c) + row * channels_, channels_)) {
        total = evaluate(Opcode::Div, type_, type_, total, number_as(type_, taps));
      }
    }
  }

  const ChannelKernels* kernels_ = &channel_kernels();
  const RowKernels* rows_ = &row_kernels();
  DType type_;
  int64_t size_, channels_;
  Opcode opcode_;
  Window window_;
  int64_t located_at_once_;
  Lengths output_;
  Scalar identity_;
  std::shared_ptr<void> charge_;  // for the two tables, against a memory limit
  std::vector<std::byte> padding_;
  std::vector<Lengths> counted_;  // for Mean, the taps at each position along each axis
};

}  // namespace

std::unique_ptr<Kernel> make_pool(const Spec& spec) { return std::make_unique<Pool>(spec); }

}  // namespace sanderling::cpu
