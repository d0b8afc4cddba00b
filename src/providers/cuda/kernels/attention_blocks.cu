// A workgroup attends for a block of queries of one head. Its threads are 16 down and 8 across.
// Each scores a few keys for a few queries, and then sums a few quads of the values for the same
// queries.
#include attention

static constexpr u32 kDown = 16, kAcross = 8, kRows = $thread_rows, kOwnKeys = $thread_keys;
static constexpr u32 kQueries = kDown * kRows, kKeys = kAcross * kOwnKeys;
static constexpr u32 kOwnQuads = (kValueQuads + kAcross - 1) / kAcross;
// Rows are padded, so that neighbouring ones start in different banks.
static constexpr u32 kPitch = (kKeyQuads > kValueQuads ? kKeyQuads : kValueQuads) + 1;

// A tile of kHeight rows on its way to shared memory. Loads do not wait for each other here.
template <u32 kHeight, u32 kQuads>
struct Fetched {
  static constexpr u32 kCount = (kHeight * kQuads + $threads - 1) / $threads;
  Quad quads[kCount];

  template <class Read>
  Fetched(u32 thread, Read read) {
#pragma unroll
    for (u32 n = 0; n < kCount; ++n) {
      const u32 job = thread + n * $threads;
      quads[n] = read(Min(job / kQuads, kHeight - 1), job % kQuads * 4);
    }
  }

  template <class Tile>
  void put(u32 thread, Tile& tile) const {
#pragma unroll
    for (u32 n = 0; n < kCount; ++n) {
      const u32 job = thread + n * $threads;
      if (job < kHeight * kQuads) tile[job / kQuads][job % kQuads] = quads[n];
    }
  }
};

void run(u32 group, u32 thread) {
  __shared__ Quad queries[kQueries][kKeyQuads + 1], weights[kQueries][kKeys / 4 + 1];
  __shared__ Quad tile[kKeys][kPitch];
  const u32 blocks = ($queries + kQueries - 1) / kQueries, top = group % blocks * kQueries;
  const u32 head = group / blocks % $heads, batch = group / blocks / $heads;
  const u32 key_head = head / $heads_per_key, down = thread / kAcross, across = thread % kAcross;
  const auto query_at = [&](u32 row) { return Min(top + row, $queries - 1); };
  Fetched<kQueries, kKeyQuads>(thread, [&](u32 row, u32 at) {
    return q(batch, query_at(row), head, at);
  }).put(thread, queries);

  f32 peaks[kRows], totals[kRows];
  Quad sums[kRows][kOwnQuads] = {};
  for (u32 i = 0; i < kRows; ++i) {
    peaks[i] = fmaxf(sink_of(head), kLowest);
    totals[i] = across == 0 ? expf(sink_of(head) - peaks[i]) : 0;
  }

  const u32 end = keys_seen_by(batch, query_at(kQueries - 1));
  for (u32 first = first_key_seen_by(batch, top); first < end; first += kKeys) {
    const Fetched<kKeys, kKeyQuads> keys(thread, [&](u32 row, u32 at) {
      return k(batch, Min(first + row, end - 1), key_head, at);
    });
    __syncthreads();
    keys.put(thread, tile);
    const Fetched<kKeys, kValueQuads> values(thread, [&](u32 row, u32 at) {
      return v(batch, Min(first + row, end - 1), key_head, at);
    });
    Term terms[kRows][kOwnKeys];
    f32 products[kRows][kOwnKeys] = {};
#pragma unroll
    for (u32 n = 0; n < kRows * kOwnKeys; ++n) {
      const u32 i = n / kOwnKeys, j = n % kOwnKeys;
      terms[i][j] = term_of(batch, head, query_at(down + i * kDown), first + across + j * kAcross);
    }
    __syncthreads();

#pragma unroll 4
    for (u32 quad = 0; quad < kKeyQuads; ++quad) {
#pragma unroll
      for (u32 n = 0; n < kRows * kOwnKeys; ++n) {
        const u32 i = n / kOwnKeys, j = n % kOwnKeys;
        products[i][j] = dot(queries[down + i * kDown][quad], tile[across + j * kAcross][quad], products[i][j]);
      }
    }
#pragma unroll
    for (u32 i = 0; i < kRows; ++i) {
      f32 scores[kOwnKeys], peak = peaks[i];
      for (u32 j = 0; j < kOwnKeys; ++j) {
        scores[j] = score_of(products[i][j], terms[i][j]);
        peak = fmaxf(peak, scores[j]);
      }
      peak = peak_among<kAcross>(peak);
      const f32 fade = expf(peaks[i] - peak);
      peaks[i] = peak;
      totals[i] *= fade;
      for (Quad& sum : sums[i]) sum = scaled(sum, fade);
      for (u32 j = 0; j < kOwnKeys; ++j) {
        const u32 key = across + j * kAcross;
        totals[i] += weights[down + i * kDown][key / 4][key % 4] = expf(scores[j] - peak);
      }
    }
    __syncthreads();
    values.put(thread, tile);
    __syncthreads();

#pragma unroll 4
    for (u32 quad = 0; quad < kKeys / 4; ++quad) {
#pragma unroll
      for (u32 n = 0; n < kRows * kOwnQuads; ++n) {
        const u32 i = n / kOwnQuads, j = n % kOwnQuads, at = Min(across + j * kAcross, kValueQuads - 1);
        const Quad four = weights[down + i * kDown][quad];
        for (u32 key = 0; key < 4; ++key) add_scaled(sums[i][j], four[key], tile[4 * quad + key][at]);
      }
    }
  }

#pragma unroll
  for (u32 i = 0; i < kRows; ++i) {
    const u32 query = top + down + i * kDown;
    const f32 total = sum_among<kAcross>(totals[i]);
    for (u32 j = 0; j < kOwnQuads; ++j) {
      const u32 quad = across + j * kAcross;
      if (query < $queries && quad < kValueQuads) result(batch, query, head, 4 * quad, normalized(sums[i][j], total));
    }
  }
}
