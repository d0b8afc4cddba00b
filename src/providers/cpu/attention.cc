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
    scale_ = static_cast<float>(op.scale);
    last_offset_ =
        op.causal ? std::clamp<int64_t>(op.causal_offset.value(), -queries_, INT32_MAX) : keys_;
    softcap_ = static_cast<float>(op.softcap);
    most_keys_ = op.causal ? op.most_keys.value_or(INT32_MAX) : INT32_MAX;
    const auto vector_at = [&](int operand) {
      return Vector{operand, spec.operands[operand].strides[0]};
    };
    if (op.sinks) sinks_ = vector_at(spec.own_operands - 1);
    if (op.ragged) ends_ = vector_at(op.ends_operand(spec.own_operands));
    if (op.is_biased(spec.own_operands)) bias_ = spec.operands[3].permuted(kByQuery);
    if (op.masked) mask_ = spec.operands[4].permuted(kByQuery);
    zeroed_ = op.zeroed;
  }

  static constexpr std::array kByQuery = {0, 2, 1, 3};

  /// One head's matrices, from some query on. Each has a row for each query or key.
  struct Head {
    Plane q, k, v, bias, mask, result;
    float sink;
    int64_t keys;
    int64_t last_offset;  // from a query to the last key that it sees
  };

  /// `index` counts heads across the batch.
  Head head_at(const Call& call, int64_t index, int64_t query) const {
    const auto plane = [batch = index / heads_](std::byte* data, const View& view, int64_t head) {
      const int64_t size = view.element_bytes();
      data += (batch * view.strides[0] + head * view.strides[2]) * size;
      return Plane{data, view.strides[1] * size, view.strides[3] * size};
    };
    const int64_t head = index % heads_;
    const int64_t kv_head = head / (heads_ / k_.shape[2]);
    const int64_t end =
        ends_ ? call.operand<int32_t>(ends_->operand)[index / heads_ * ends_->stride] : keys_;
    const int64_t keys = std::clamp<int64_t>(end, 0, keys_);
    return {plane(call.operands[0], q_, head).from(query, 0),
            plane(call.operands[1], k_, kv_head),
            plane(call.operands[2], v_, kv_head),
            bias_ ? plane(call.operands[3], *bias_, head).from(query, 0) : Plane{},
            mask_ ? plane(call.operands[4], *mask_, head).from(query, 0) : Plane{},
            plane(call.results[0], result_, head).from(query, 0),
            sinks_ ? call.operand<float>(sinks_->operand)[head * sinks_->stride] : -INFINITY,
            keys,
            last_offset_ - (keys_ - keys)};
  }

  /// A query sees the keys from the first of these up to the second.
  int64_t first_seen_by(const Head& head, int64_t query) const {
    return std::clamp<int64_t>(query + head.last_offset + 1 - most_keys_, 0, head.keys);
  }
  static int64_t keys_seen_by(const Head& head, int64_t query) {
    return std::clamp<int64_t>(query + head.last_offset + 1, 0, head.keys);
  }

  /// Whether a query gives zeros, given the total of its weights: zero if it is blind.
  bool is_zeroed(float total) const {
    return zeroed_ == op::Attention::All ? !(total > 0)
                                         : zeroed_ == op::Attention::Blind && total == 0;
  }

  struct Vector {
    int operand;
    int64_t stride;
  };

  const RowKernels* rows_ = &row_kernels();
  View q_, k_, v_, result_;
  std::optional<View> bias_, mask_;  // [batch, s, heads, t]
  int64_t queries_, heads_, keys_, depth_, value_depth_;
  float scale_, softcap_;
  std::optional<Vector> sinks_, ends_;
  op::Attention::Zeroed zeroed_;
  int64_t most_keys_;
  int64_t last_offset_;  // of a row that has all the keys
};

/// For decoding: a query at a time, with vectors along the head's depth.
class OneQuery : public Attention {
 public:
  explicit OneQuery(const Spec& spec) : Attention(spec) {
    name = "attention one query";
    thread_scratch.add((keys_ + 1) * kFloat);
  }

  void run(const Call& call) override {
    const auto work = [&](int64_t begin, int64_t end, int thread) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t query = i % queries_;
        const Head head = head_at(call, i / queries_, query);
        attend(head, first_seen_by(head, query), keys_seen_by(head, query),
               floats(call.scratch(thread)));
      }
    };
    for_ranges(*call.pool, q_.count(0, 3), keys_ * (depth_ + value_depth_), work);
  }

 private:
  void attend(const Head& head, int64_t first, int64_t end, float* scores) const {
    const bool halves = k_.dtype == DType::F16;
    const int64_t keys = end - first;
    rows_->dot_rows({head.k.at(first, 0), keys, depth_, k_.strides[1], halves}, floats(head.q.data),
                    scale_, scores);
    if (softcap_ > 0) rows_->squash(scores, keys, softcap_);
    for (int64_t i = 0; mask_ && i < keys; ++i) {
      if (*head.mask.at(0, first + i) == std::byte{0}) scores[i] = 0;
    }
    for (int64_t i = 0; bias_ && i < keys; ++i) scores[i] += *floats(head.bias.at(0, first + i));
    scores[keys] = head.sink;
    const bool blind = rows_->softmax(scores, keys + 1, false, scores) == -INFINITY;
    const float total = blind ? 0 : std::isnan(scores[keys]) ? NAN : 1;
    if (total != 1) {
      std::fill_n(floats(head.result.data), value_depth_, is_zeroed(total) ? 0 : NAN);
      return;
    }
    rows_->mix_rows({head.v.at(first, 0), keys, value_depth_, v_.strides[1], halves}, scores,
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
    std::fill_n(state.largest, width, head.sink);
    std::fill_n(state.total, width, head.sink == -INFINITY ? 0.0F : 1.0F);

    const int64_t begin = first_seen_by(head, first);
    const int64_t end = keys_seen_by(head, first + count - 1);
    if (begin == end) std::memset(sums.data, 0, value_depth_ * sums.row_stride);
    for (int64_t key = begin; key < end; key += kKeysAtOnce) {
      const int64_t keys = std::min(kKeysAtOnce, end - key);
      score(head, q, count, key, keys, scores);
      hide(first + head.last_offset, count, key, keys, scores);
      rows_->weigh_columns(floats(scores.data), keys, width, state);
      if (key > begin) rows_->scale_columns(floats(sums.data), value_depth_, width, state.decay);
      multiply(head.v.from(key, 0).transposed(), value_depth_, keys, scores, sums, key > begin);
    }
    for (int64_t i = 0; i < width; ++i) {
      const bool zeroed = is_zeroed(state.total[i]);
      for (int64_t row = 0; zeroed && row < value_depth_; ++row) *floats(sums.at(row, i)) = 0;
      state.total[i] = zeroed ? 0 : 1 / state.total[i];
    }
    rows_->scale_columns(floats(sums.data), value_depth_, width, state.total);
    copy_(sums.transposed(), head.result, count, value_depth_, kFloat);
  }

  /// A row of scores for each of `keys` keys from `key` on, with a column for each query.
  void score(const Head& head, const Plane& q, int64_t queries, int64_t key, int64_t keys,
             const Plane& scores) const {
    const Plane bias = head.bias.transposed().from(key, 0);
    const bool bias_first = bias_ && softcap_ == 0;
    if (bias_first) copy_(bias, scores, keys, queries, kFloat);
    multiply(head.k.from(key, 0), keys, depth_, q, scores, bias_first);
    if (softcap_ > 0) {
      rows_->squash(floats(scores.data), keys * scores.row_stride / kFloat, softcap_);
      for (int64_t row = 0; bias_ && row < keys; ++row) {
        for (int64_t i = 0; i < queries; ++i)
          *floats(scores.at(row, i)) += *floats(bias.at(row, i));
      }
    }
    const Plane mask = head.mask.transposed().from(key, 0);
    for (int64_t row = 0; mask_ && row < keys; ++row) {
      for (int64_t i = 0; i < queries; ++i) {
        if (*mask.at(row, i) == std::byte{0}) *floats(scores.at(row, i)) = *floats(bias.at(row, i));
      }
    }
  }

  /// Hides each key from the queries that are too early for it, and from those that are too late.
  /// The first query sees the keys up to `last_seen`.
  void hide(int64_t last_seen, int64_t queries, int64_t key, int64_t keys,
            const Plane& scores) const {
    for (int64_t row = 0; row < keys; ++row) {
      const int64_t earliest = key + row - last_seen;
      float* line = floats(scores.at(row, 0));
      std::fill(line, line + std::clamp<int64_t>(earliest, 0, queries), -INFINITY);
      std::fill(line + std::clamp<int64_t>(earliest + most_keys_, 0, queries), line + queries,
                -INFINITY);
    }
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

bool attends_by_query(const View& q, const View& k, const View& v) {
  constexpr int64_t kFewQueries = 4;
  return q.shape[1] < kFewQueries && q.has_dense_rows() && k.has_dense_rows() && v.has_dense_rows();
}

std::unique_ptr<Kernel> make_attention(const Spec& spec) {
  const std::vector<View>& in = spec.operands;
  if (spec.results[0].has_dense_rows() && attends_by_query(in[0], in[1], in[2])) {
    return std::make_unique<OneQuery>(spec);
  }
  return std::make_unique<Blocked>(spec);
}

}  // namespace sanderling::cpu
