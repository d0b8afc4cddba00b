// Attention that never holds more than a block of scores.
#include <cmath>
#include <cstring>

#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/loops.h"
#include "providers/cpu/simd/rows.h"
#include "providers/cpu/simd/tiles.h"

namespace sanderling::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);

float* floats(std::byte* data) { return reinterpret_cast<float*>(data); }

class Attention : public Kernel {
 protected:
  explicit Attention(const Spec& spec)
      : q_(spec.operands[0]),
        k_(spec.operands[1]),
        v_(spec.operands[2]),
        result_(spec.results[0]),
        queries_(q_.shape[1]),
        heads_(q_.shape[2]),
        keys_(k_.shape[1]),
        depth_(q_.shape[3]),
        value_depth_(v_.shape[3]) {
    const auto& op = spec.as<op::Attention>();
    scale_ = op.scale;
    last_offset_ = op.causal ? std::clamp(op.causal_offset.value(), -queries_, keys_) : keys_;
    if (spec.own_operands == 4) bias_ = spec.operands[3].permuted(std::array{0, 2, 1, 3});
  }

  /// One head's matrices, from some query on. Each has a row for each query or key.
  struct Head {
    Plane q, k, v, bias, result;
  };

  /// `index` counts heads across the batch.
  Head head_at(const Call& call, int64_t index, int64_t query) const {
    const auto plane = [batch = index / heads_](std::byte* data, const View& view, int64_t head) {
      data += (batch * view.strides[0] + head * view.strides[2]) * kFloat;
      return Plane{data, view.strides[1] * kFloat, view.strides[3] * kFloat};
    };
    const int64_t head = index % heads_;
    const int64_t kv_head = head / (heads_ / k_.shape[2]);
    return {plane(call.operands[0], q_, head).from(query, 0), plane(call.operands[1], k_, kv_head),
            plane(call.operands[2], v_, kv_head),
            bias_ ? plane(call.operands[3], *bias_, head).from(query, 0) : Plane{},
            plane(call.results[0], result_, head).from(query, 0)};
  }

  int64_t keys_seen_by(int64_t query) const {
    return std::clamp<int64_t>(query + last_offset_ + 1, 0, keys_);
  }

  const RowKernels* rows_ = &row_kernels();
  View q_, k_, v_, result_;
  std::optional<View> bias_;  // [batch, s, heads, t]
  int64_t queries_, heads_, keys_, depth_, value_depth_;
  float scale_;
  int64_t last_offset_;  // from a query to the last key that it sees
};

/// For decoding: a query at a time, with vectors along the head's depth.
class OneQuery : public Attention {
 public:
  explicit OneQuery(const Spec& spec) : Attention(spec) {
    name = "attention one query";
    thread_scratch.add(keys_ * kFloat);
  }

  void run(const Call& call) override {
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t query = i % queries_;
        attend(head_at(call, i / queries_, query), keys_seen_by(query),
               floats(call.scratch(thread)));
      }
    };
    for_ranges(*call.pool, q_.count(0, 3), keys_ * (depth_ + value_depth_), work);
  }

 private:
  void attend(const Head& head, int64_t keys, float* scores) const {
    rows_->dot_rows({floats(head.k.data), keys, depth_, k_.strides[1]}, floats(head.q.data), scale_,
                    scores);
    for (int64_t key = 0; bias_ && key < keys; ++key) scores[key] += *floats(head.bias.at(0, key));
    if (rows_->softmax(scores, keys, false, scores) == -INFINITY) keys = 0;
    rows_->mix_rows({floats(head.v.data), keys, value_depth_, v_.strides[1]}, scores,
                    floats(head.result.data));
  }
};

/// Works on transposes, with vectors along a block of queries. So the softmax needs no sums across
/// a vector, and tiles read the keys and values where they lie.
class Blocked : public Attention {
 public:
  explicit Blocked(const Spec& spec) : Attention(spec) {
    name = "attention";
    // Narrower blocks, if the widest would leave threads idle for long.
    const int64_t all_heads = q_.shape[0] * heads_;
    const auto cost = [&](int64_t block) {
      return divide_up(all_heads * divide_up(queries_, block), spec.threads) *
             (block + tiles_->lanes / 2);
    };
    block_ = tiles_->panel_width;
    for (int64_t block = block_; block >= 2 * tiles_->lanes; block -= tiles_->lanes) {
      if (cost(block) < cost(block_)) block_ = block;
    }
    q_block_ = thread_scratch.add(depth_ * block_ * kFloat);
    scores_ = thread_scratch.add(kKeysAtOnce * block_ * kFloat);
    sums_ = thread_scratch.add(value_depth_ * block_ * kFloat);
    state_ = thread_scratch.add(3 * block_ * kFloat);
  }

  void run(const Call& call) override {
    const int64_t blocks = divide_up(queries_, block_);
    call.pool->run(q_.shape[0] * heads_ * blocks, [&](int64_t task, int thread) {
      const int64_t first = task % blocks * block_;
      attend(head_at(call, task / blocks, first), first, std::min(block_, queries_ - first),
             call.scratch(thread));
    });
  }

 private:
  static constexpr int64_t kKeysAtOnce = 12 * kTileRows;

  void attend(const Head& head, int64_t first, int64_t count, std::byte* scratch) const {
    const int64_t width = round_up(count, tiles_->lanes);
    const Plane q = {scratch + q_block_, width * kFloat, kFloat};
    const Plane scores = {scratch + scores_, width * kFloat, kFloat};
    const Plane sums = {scratch + sums_, width * kFloat, kFloat};
    float* largest = floats(scratch + state_);
    const RunningSoftmax state = {largest, largest + width, largest + 2 * width};

    if (count < width) std::memset(q.data, 0, depth_ * q.row_stride);
    if (count < width) std::memset(scores.data, 0, kKeysAtOnce * scores.row_stride);
    copy_(head.q.transposed(), q, depth_, count, kFloat);
    std::fill_n(state.decay, width, scale_);
    rows_->scale_columns(floats(q.data), depth_, width, state.decay);
    std::fill_n(state.largest, width, -INFINITY);
    std::fill_n(state.total, width, 0);

    const int64_t end = keys_seen_by(first + count - 1);
    if (end == 0) std::memset(sums.data, 0, value_depth_ * sums.row_stride);
    for (int64_t key = 0; key < end; key += kKeysAtOnce) {
      const int64_t keys = std::min(kKeysAtOnce, end - key);
      if (bias_) copy_(head.bias.transposed().from(key, 0), scores, keys, count, kFloat);
      multiply(head.k.from(key, 0), keys, depth_, q, scores, bias_.has_value());
      for (int64_t i = std::max(key, keys_seen_by(first)); i < key + keys; ++i) {
        std::fill_n(floats(scores.at(i - key, 0)), i - last_offset_ - first, -INFINITY);
      }
      rows_->weigh_columns(floats(scores.data), keys, width, state);
      if (key > 0) rows_->scale_columns(floats(sums.data), value_depth_, width, state.decay);
      multiply(head.v.from(key, 0).transposed(), value_depth_, keys, scores, sums, key > 0);
    }
    for (float& total : std::span(state.total, width)) total = total == 0 ? 0 : 1 / total;
    rows_->scale_columns(floats(sums.data), value_depth_, width, state.total);
    copy_(sums.transposed(), head.result, count, value_depth_, kFloat);
  }

  /// c = a b, where b and c are dense rows of whole vectors.
  void multiply(const Plane& a, int64_t rows, int64_t depth, const Plane& b, const Plane& c,
                bool accumulate) const {
    const int64_t width = b.row_stride / kFloat;
    std::array<const std::byte*, kTileRows> starts = {};
    Tile tile = {.columns = width,
                 .a = starts.data(),
                 .depth = depth,
                 .a_step = a.column_stride,
                 .b = b.data,
                 .b_stride = width,
                 .c_stride = width,
                 .accumulate = accumulate};
    for (int64_t row = 0; row < rows; row += kTileRows) {
      tile.rows = std::min(kTileRows, rows - row);
      for (int64_t i = 0; i < tile.rows; ++i) starts[i] = a.at(row + i, 0);
      tile.c = c.at(row, 0);
      tiles_->multiply(tile);
    }
  }

  const TileKernels* tiles_ = &tile_kernels();
  decltype(LoopKernels::copy) copy_ = loop_kernels().copy;
  int64_t block_;
  int64_t q_block_, scores_, sums_, state_;  // in a thread's scratch memory
};

}  // namespace

std::unique_ptr<Kernel> make_attention(const Spec& spec) {
  constexpr int64_t kFewQueries = 4;
  const bool dense_rows =
      spec.results[0].has_dense_rows() &&
      std::ranges::all_of(std::span(spec.operands).first(3), &View::has_dense_rows);
  if (dense_rows && spec.operands[0].shape[1] < kFewQueries)
    return std::make_unique<OneQuery>(spec);
  return std::make_unique<Blocked>(spec);
}

}  // namespace sanderling::cpu
