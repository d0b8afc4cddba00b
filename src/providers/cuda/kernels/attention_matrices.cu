// Attention for halves on the tensor cores. Each warp has 16 of a workgroup's queries, and keeps their
// scores in the registers that matrices.cu describes: a lane has two neighbouring keys of each eight,
// for the queries g and g + 8.
#include attention
#include matrices

static constexpr u32 kQueries = 16 * $threads / kWarp, kKeys = $block_keys;
// A head is padded to runs of 32 elements, and a row of them by what moves the next to other banks.
static constexpr u32 kKeyRuns = (kKeyQuads + 7) / 8, kValueRuns = (kValueQuads + 7) / 8;
// Weights are raised by this, so that halves keep the small ones.
static constexpr f32 kLift = 16384;
using Octet = Lanes<u32, 4>;

// `read` gives the quad that starts at an element. Past `quads` of them come zeros.
template <class Read>
static Octet octet_of(u32 number, u32 quads, Read read) {
  const Quad low = 2 * number < quads ? read(8 * number) : Quad();
  const Quad high = 2 * number + 1 < quads ? read(8 * number + 4) : Quad();
  return {{as_halves(low[0], low[1]), as_halves(low[2], low[3]), as_halves(high[0], high[1]), as_halves(high[2], high[3])}};
}

template <u32 kPitch, class Read>
static void stage(Octet (&tile)[kKeys][kPitch], u32 quads, u32 thread, Read read) {
#pragma unroll
  for (u32 n = 0; n < kKeys * (kPitch - 1) / $threads; ++n) {
    const u32 row = (thread + n * $threads) / (kPitch - 1), number = (thread + n * $threads) % (kPitch - 1);
    tile[row][number] = octet_of(number, quads, [&](u32 at) { return read(row, at); });
  }
}

// Lanes 8 * m to 8 * m + 7 name the rows of matrix m. Each lane gets a word of a column of all four.
static Octet turned(const Octet& row) {
  Octet words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(u32(__cvta_generic_to_shared(&row))) : "memory");
  return words;
}

void run(u32 group, u32 thread) {
  __shared__ Octet keys[kKeys][4 * kKeyRuns + 1], values[kKeys][4 * kValueRuns + 1];
  // The last queries may see the most keys, so they start first.
  const u32 top = (($queries - 1) / kQueries - group / $all_heads) * kQueries;
  const u32 head = group % $all_heads % $heads, batch = group % $all_heads / $heads, key_head = head / $heads_per_key;
  const u32 lane = thread % kWarp, g = lane / 4, t = lane % 4, own = top + thread / kWarp * 16 + g;
  const auto query_at = [&](u32 half) { return Min(own + 8 * half, $queries - 1); };

  Octet queries[2][kKeyRuns];
  f32 peaks[2], totals[2];
  Quad sums[4 * kValueRuns] = {};
#pragma unroll
  for (u32 half = 0; half < 2; ++half) {
#pragma unroll
    for (u32 run = 0; run < kKeyRuns; ++run) {
      queries[half][run] = octet_of(4 * run + t, kKeyQuads, [&](u32 at) { return q(batch, query_at(half), head, at); });
    }
    peaks[half] = fmaxf(sink_of(head), kLowest);
    totals[half] = t == 0 ? kLift * expf(sink_of(head) - peaks[half]) : 0;
  }

  const u32 end = keys_seen_by(batch, Min(top + kQueries, $queries) - 1);
  for (u32 first = first_key_seen_by(batch, top); first < end; first += kKeys) {
    __syncthreads();
    stage(keys, kKeyQuads, thread, [&](u32 row, u32 at) { return k(batch, Min(first + row, end - 1), key_head, at); });
    stage(values, kValueQuads, thread, [&](u32 row, u32 at) { return v(batch, Min(first + row, end - 1), key_head, at); });
    __syncthreads();

    Quad scores[kKeys / 8] = {};
    f32 tops[2] = {peaks[0], peaks[1]};
#pragma unroll
    for (u32 j = 0; j < kKeys / 8; ++j) {
#pragma unroll
      for (u32 run = 0; run < kKeyRuns; ++run) {
        const Octet key = keys[8 * j + g][4 * run + t];
        for (u32 n = 0; n < 4; ++n) add_product(scores[j], queries[0][run][n], queries[1][run][n], key[n]);
      }
#pragma unroll
      for (u32 n = 0; n < 4; ++n) {
        scores[j][n] = score_of(scores[j][n], term_of(batch, head, query_at(n / 2), first + 8 * j + 2 * t + n % 2));
        tops[n / 2] = fmaxf(tops[n / 2], scores[j][n]);
      }
    }
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      const f32 peak = peak_among<4>(tops[half]), fade = __expf(peaks[half] - peak);
      peaks[half] = peak;
      totals[half] *= fade;
      for (Quad& sum : sums) sum[2 * half] *= fade, sum[2 * half + 1] *= fade;
    }
#pragma unroll
    for (u32 j = 0; j < kKeys / 8; ++j) {
      Quad weights;
      for (u32 n = 0; n < 4; ++n) totals[n / 2] += weights[n] = kLift * __expf(scores[j][n] - peaks[n / 2]);
      const u32 upper = as_halves(weights[0], weights[1]), lower = as_halves(weights[2], weights[3]);
#pragma unroll
      for (u32 run = 0; run < kValueRuns; ++run) {
        const Octet columns = turned(values[8 * j + lane % 8][4 * run + lane / 8]);
        for (u32 n = 0; n < 4; ++n) add_product(sums[4 * run + n], upper, lower, columns[n]);
      }
    }
  }

  // Neighbouring lanes swap pairs, so that each has a quad of one of the two queries.
  const bool is_lower = t % 2;
  const f32 upper_total = sum_among<4>(totals[0]), lower_total = sum_among<4>(totals[1]);
#pragma unroll
  for (u32 j = 0; j < 4 * kValueRuns; ++j) {
    const Quad mine = sums[j], other = partners(mine, 1);
    const Quad quad = is_lower ? Quad{{other[2], other[3], mine[2], mine[3]}} : Quad{{mine[0], mine[1], other[0], other[1]}};
    const u32 query = own + 8 * is_lower, number = 2 * j + t / 2;
    if (query < $queries && number < kValueQuads) {
      result(batch, query, head, 4 * number, normalized(quad, is_lower ? lower_total : upper_total));
    }
  }
}
