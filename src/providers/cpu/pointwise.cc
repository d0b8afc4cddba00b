#include "providers/cpu/pointwise.h"

#include <cstdlib>
#include <numeric>

#include "providers/cpu/kernels.h"

namespace sanderling::cpu {

Pointwise::Pointwise(const Program& program, std::vector<View> views)
    : views_(std::move(views)), interpreter_(program, views_) {
  for (const View& view : views_) element_bytes_.push_back(view.element_bytes());
}

int64_t Pointwise::scratch_bytes() const {
  return interpreter_.scratch_bytes() + 2 * std::ssize(views_) * int64_t{sizeof(Plane)};
}

void Pointwise::run(const Rectangle& part, std::span<std::byte* const> inputs, std::byte* result,
                    std::byte* scratch, const Plane* computed) const {
  const size_t count = views_.size();
  auto* starts = reinterpret_cast<Plane*>(scratch + interpreter_.scratch_bytes());
  Plane* planes = starts + count;
  const int row_axis = views_[0].rank() - 2;
  const int64_t run_length = views_[0].shape[row_axis];  // rows that are evenly spaced
  const int64_t block_columns = std::min(part.columns, Interpreter::kBlock);
  // A block of one row is read and written where it lies, whatever the rows' strides.
  const bool long_rows = block_columns >= Interpreter::kBlock / 4 && block_columns % kChunk == 0;
  const int64_t block_rows = long_rows ? 1 : Interpreter::kBlock / block_columns;

  for (int64_t done = 0; done < part.rows;) {
    const int64_t first = part.row + done;
    const int64_t rows = std::min(part.rows - done, run_length - first % run_length);
    for (size_t i = computed ? 1 : 0; i < count; ++i) {
      const View& view = views_[i];
      const int64_t size = element_bytes_[i];
      const int64_t offset =
          view.offset_of(first, row_axis + 1) + part.column * view.strides.back();
      std::byte* data = i + 1 < count ? inputs[i] : result;
      starts[i] = {data + offset * size, view.strides[row_axis] * size, view.strides.back() * size};
    }
    if (computed) starts[0] = computed->from(done, 0);
    for (int64_t row = 0; row < rows; row += block_rows) {
      for (int64_t column = 0; column < part.columns; column += block_columns) {
        for (size_t i = 0; i < count; ++i) planes[i] = starts[i].from(row, column);
        interpreter_.run(planes, std::min(block_rows, rows - row),
                         std::min(block_columns, part.columns - column), scratch);
      }
    }
    done += rows;
  }
}

namespace {

bool is_short(int64_t block) { return block < Interpreter::kBlock / 4; }

/// How many of the views an Interpreter would copy element by element, if `along` were the columns
/// and `down` the rows.
int64_t count_scattered(const std::vector<View>& views, int down, int along) {
  return std::ranges::count_if(views, [&](const View& view) {
    const int64_t row = view.strides[down], column = view.strides[along];
    const bool has_long_rows = view.shape[along] >= 4;
    return (column != 0 && column != 1) || (!has_long_rows && row != column * view.shape[along]);
  });
}

/// Orders the axes as the result lies in memory, and merges them. If an input runs along another
/// axis than the result, that one becomes the rows, and the answer is true.
bool arrange(std::vector<View>& views) {
  const auto reorder = [&](const std::vector<int>& order) {
    for (View& view : views) view = view.permuted(order);
  };
  const Lengths& strides = views.back().strides;
  std::vector<int> order(strides.size());
  std::iota(order.begin(), order.end(), 0);
  const auto is_outer = [&](int a, int b) { return std::abs(strides[a]) > std::abs(strides[b]); };
  if (!std::ranges::is_sorted(order, is_outer)) {
    for (auto axis = order.begin(); axis != order.end(); ++axis) {
      std::rotate(std::upper_bound(order.begin(), axis, *axis, is_outer), axis, axis + 1);
    }
    reorder(order);
  }
  const int rank = merge_axes(views, 0, views[0].rank());
  if (rank == 1) merge_axes(views, 0, 0);

  for (const View& view : views) {
    if (std::abs(view.strides.back()) <= 1) continue;
    for (int axis = 0; axis + 1 < rank; ++axis) {
      if (view.strides[axis] != 1 || is_short(view.shape[axis] * view.shape.back())) continue;
      reorder(order_with_last(std::array{axis, rank - 1}, rank));
      return true;
    }
  }
  // A block lies within the last two axes, so those should not both be short.
  const Lengths& shape = views[0].shape;
  if (rank > 2 && is_short(shape[rank - 2] * shape[rank - 1])) {
    const auto longest = std::max_element(shape.begin() + std::max(rank - 4, 0), shape.end() - 1);
    const int axis = static_cast<int>(longest - shape.begin());
    if (*longest >= 2 * shape[rank - 2]) reorder(order_with_last(std::array{axis, rank - 1}, rank));
  }
  // As for points, whose two or three coordinates are each computed in their own way.
  const bool turns =
      rank >= 2 && shape[rank - 1] < 4 &&
      count_scattered(views, rank - 1, rank - 2) < count_scattered(views, rank - 2, rank - 1);
  if (turns) reorder(order_with_last(std::array{rank - 1, rank - 2}, rank));
  return false;
}

class Map : public Kernel {
 public:
  Map(const Program& program, const std::vector<View>& views, bool transposes)
      : pointwise_(program, views),
        columns_(views[0].shape.back()),
        rows_(views[0].count(0, views[0].rank() - 1)),
        cost_(std::ssize(program)) {
    name = transposes ? "map transposing" : "map";
    // A transposing part is nearly square, so that it uses whole cache lines on both sides.
    const int64_t run_length = std::max<int64_t>(1, views[0].shape.end()[-2]);
    const int64_t widest = Interpreter::kBlock / (transposes ? std::min(run_length, kSquare) : 1);
    part_columns_ = std::clamp<int64_t>(columns_, 1, widest / kChunk * kChunk);
    part_rows_ = Interpreter::kBlock / part_columns_;
    thread_scratch.add(pointwise_.scratch_bytes());
  }

  void run(const Call& call) override {
    const int64_t across = divide_up(columns_, part_columns_);
    const int64_t parts = divide_up(rows_, part_rows_) * across;
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      while (begin < end) {
        const int64_t row = begin / across * part_rows_;
        const int64_t column = begin % across * part_columns_;
        // Neighbouring parts go in one call where that keeps their order.
        const int64_t down = across == 1 ? end - begin : 1;
        const int64_t along = part_rows_ == 1 ? std::min(end - begin, across - begin % across) : 1;
        const Rectangle part = {row, std::min(down * part_rows_, rows_ - row), column,
                                std::min(along * part_columns_, columns_ - column)};
        pointwise_.run(part, call.operands, call.results[0], call.scratch(thread));
        begin += down * along;
      }
    };
    for_ranges(*call.pool, parts, part_rows_ * part_columns_ * divide_up(cost_, 4), work);
  }

 private:
  static constexpr int64_t kSquare = 32;

  Pointwise pointwise_;
  int64_t columns_, rows_, cost_;
  int64_t part_rows_ = 0, part_columns_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_map(const Program& program, std::vector<View> operands, View result) {
  operands.push_back(std::move(result));
  const bool transposes = arrange(operands);
  return std::make_unique<Map>(program, operands, transposes);
}

std::unique_ptr<Kernel> make_copy(const View& from, const View& to) {
  return make_map(copy_program(from.dtype), {from}, to);
}

}  // namespace sanderling::cpu
