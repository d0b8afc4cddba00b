// A workgroup attends for one query of one head. In each turn a team of its threads takes four
// keys, a few quads of them for each member, into a softmax of its own. At the end these are
// merged.
#include attention

static constexpr u32 kTeam = $team, kTeams = $threads / kTeam, kWarps = $threads / kWarp;
static constexpr u32 kOwnKeyQuads = (kKeyQuads + kTeam - 1) / kTeam;
static constexpr u32 kOwnValueQuads = (kValueQuads + kTeam - 1) / kTeam;

struct Softmax {
  f32 peak, total;
  Quad sums[kOwnValueQuads];

  void raise_to(f32 top) {
    const f32 fade = expf(peak - top);
    peak = top;
    total *= fade;
    for (Quad& sum : sums) sum = scaled(sum, fade);
  }
};

// Where a member's nth quad starts. Those past the end repeat the last.
static u32 start_of(u32 member, u32 n, u32 quads) { return 4 * Min(member + n * kTeam, quads - 1); }

Softmax attend(u32 batch, u32 query, u32 head, u32 split, u32 thread) {
  const u32 team = thread / kTeam, member = thread % kTeam, key_head = head / $heads_per_key;
  Quad own[kOwnKeyQuads];
  for (u32 j = 0; j < kOwnKeyQuads; ++j) {
    const u32 quad = member + j * kTeam;
    own[j] = quad < kKeyQuads ? q(batch, query, head, 4 * quad) : Quad();
  }
  const f32 sink = team + split == 0 ? sink_of(head) : -infinity(), peak = fmaxf(sink, kLowest);
  Softmax softmax = {peak, expf(sink - peak)};

  const u32 end = keys_seen_by(batch, query);
  for (u32 first = first_key_seen_by(batch, query) + split * 4 * kTeams; first < end; first += $splits * 4 * kTeams) {
    f32 products[4] = {}, scores[4], top = softmax.peak;
    Term terms[4];
    Quad values[4][kOwnValueQuads];
#pragma unroll
    for (u32 n = 0; n < 4; ++n) {
      const u32 key = Min(first + team + n * kTeams, end - 1);
      for (u32 j = 0; j < kOwnKeyQuads; ++j) {
        products[n] = dot(own[j], k(batch, key, key_head, start_of(member, j, kKeyQuads)), products[n]);
      }
      for (u32 j = 0; j < kOwnValueQuads; ++j) {
        values[n][j] = v(batch, key, key_head, start_of(member, j, kValueQuads));
      }
      terms[n] = term_of(batch, head, query, first + team + n * kTeams);
    }
    for (u32 n = 0; n < 4; ++n) {
      scores[n] = score_of(sum_among<kTeam>(products[n]), terms[n]);
      top = fmaxf(top, scores[n]);
    }
    softmax.raise_to(top);
    for (u32 n = 0; n < 4; ++n) {
      const f32 weight = expf(scores[n] - top);
      softmax.total += weight;
      for (u32 j = 0; j < kOwnValueQuads; ++j) add_scaled(softmax.sums[j], weight, values[n][j]);
    }
  }
  return softmax;
}

void run(u32 group, u32 thread) {
  __shared__ f32 peaks[kWarps], totals[kWarps];
  __shared__ Quad sums[kWarps][kOwnValueQuads * kTeam];
  const u32 job = group / $splits, head = job % $heads, query = job / $heads % $queries;
  const u32 batch = job / $heads / $queries, warp = thread / kWarp, lane = thread % kWarp;
  Softmax softmax = attend(batch, query, head, group % $splits, thread);

  softmax.raise_to(peak_among<kWarp>(softmax.peak));
  for (u32 bits = kTeam; bits < kWarp; bits *= 2) {
    softmax.total += partners(softmax.total, bits);
    for (Quad& sum : softmax.sums) add_scaled(sum, 1, partners(sum, bits));
  }
  if (lane == 0) peaks[warp] = softmax.peak, totals[warp] = softmax.total;
  for (u32 j = 0; j < kOwnValueQuads && lane < kTeam; ++j) sums[warp][lane + j * kTeam] = softmax.sums[j];
  __syncthreads();

  if (thread >= kValueQuads) return;
  f32 top = kLowest, total = 0;
  Quad sum = {};
  for (const f32 peak : peaks) top = fmaxf(top, peak);
  for (u32 other = 0; other < kWarps; ++other) {
    const f32 fade = expf(peaks[other] - top);
    total += fade * totals[other];
    add_scaled(sum, fade, sums[other][thread]);
  }
#if is_split
  partial(group, 4 * thread, sum);
  if (thread == 0) partial(group, 4 * kValueQuads, {{top, total}});
#else
  result(batch, query, head, 4 * thread, normalized(sum, total));
#end
}
