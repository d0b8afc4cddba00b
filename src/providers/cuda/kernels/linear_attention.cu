// A workgroup takes a few quads of one head's columns through all the tokens, a chunk at a time.
// A team has one quad, and each of its lanes some rows: four for each quad of a key that it takes.
static constexpr u32 kLanes = $lanes, kTeams = $teams, kChunk = $chunk;
static constexpr u32 kKeyQuads = kLanes * $lane_quads, kOwnRows = 4 * $lane_quads;
static constexpr u32 kStrips = ($column_quads + kTeams - 1) / kTeams;

struct Token {
  Quad q[kKeyQuads], k[kKeyQuads];
#if decays_by_row
  Quad decays[kKeyQuads];
#end
  Quad v[kTeams];
  Quad outputs[kLanes][kTeams];  // each lane's part of the result
  f32 decay, beta;
};

struct Place {
  u32 batch, head, first_quad;
};

void stage(Token* staged, Place at, u32 first, u32 count, u32 thread) {
  for (u32 item = thread; item < count * kKeyQuads; item += $threads) {
    const u32 n = item / kKeyQuads, quad = item % kKeyQuads;
    if (4 * quad >= $depth) continue;
    staged[n].q[quad] = q(at.batch, first + n, at.head / $heads_per_query, 4 * quad);
    staged[n].k[quad] = k(at.batch, first + n, at.head / $heads_per_key, 4 * quad);
#if decays_by_row
    Quad factors = decay(at.batch, first + n, at.head, 4 * quad);
    for (f32& factor : factors.lanes) factor = expf(factor);
    staged[n].decays[quad] = factors;
#end
  }
  for (u32 item = thread; item < count * kTeams; item += $threads) {
    const u32 quad = Min<u32>(at.first_quad + item % kTeams, $column_quads - 1);
    staged[item / kTeams].v[item % kTeams] = v(at.batch, first + item / kTeams, at.head, 4 * quad);
  }
  for (u32 n = thread; n < count; n += $threads) {
#if decays_whole
    staged[n].decay = expf(decay(at.batch, first + n, at.head, 0));
#end
#if corrects
    staged[n].beta = beta(at.batch, first + n, at.head);
#end
  }
}

static Quad sum_of(const Quad (&parts)[kLanes][kTeams], u32 team) {
  Quad sum = {};
  for (const auto& part : parts) add_scaled(sum, 1, part[team]);
  return sum;
}

// Calls work(n, row) for each of a lane's rows.
template <class Work>
static void for_rows(u32 lane, Work work) {
#pragma unroll
  for (u32 n = 0; n < kOwnRows; ++n) {
    const u32 row = 4 * (lane + n / 4 * kLanes) + n % 4;
    if (4 * kKeyQuads == $depth || row < $depth) work(n, row);
  }
}

void run(u32 group, u32 thread) {
  __shared__ Token staged[kChunk];
  // Each lane's part of what a key reads from the state. Tokens take the two sides in turn.
  __shared__ Quad reads[2][kLanes][kTeams];
  const Place at = {group / kStrips / $heads, group / kStrips % $heads, group % kStrips * kTeams};
  const u32 team = thread % kTeams, lane = thread / kTeams;
  const u32 column = 4 * Min<u32>(at.first_quad + team, $column_quads - 1);
  Quad state[kOwnRows];
  for_rows(lane, [&](u32 n, u32 row) { state[n] = first_state(at.batch, at.head, row, column); });

  for (u32 first = 0; first < $tokens; first += kChunk) {
    const u32 count = Min<u32>($tokens - first, +kChunk);
    stage(staged, at, first, count, thread);
    __syncthreads();
    for (u32 t = 0; t < count; ++t) {
      Token& token = staged[t];
      Quad read = {}, output = {}, written = token.v[team];
      for_rows(lane, [&](u32 n, u32 row) {
#if decays_by_row
        state[n] = scaled(state[n], token.decays[row / 4][row % 4]);
#end
        if ($decays_whole) state[n] = scaled(state[n], token.decay);
        add_scaled(read, token.k[row / 4][row % 4], state[n]);
      });
      if ($corrects) {
        reads[t % 2][lane][team] = read;
        __syncthreads();
        add_scaled(written, -1, sum_of(reads[t % 2], team));
        written = scaled(written, token.beta);
      }
      for_rows(lane, [&](u32 n, u32 row) {
        add_scaled(state[n], token.k[row / 4][row % 4], written);
        add_scaled(output, token.q[row / 4][row % 4], state[n]);
      });
      token.outputs[lane][team] = output;
    }
    __syncthreads();
    for (u32 item = thread; item < count * kTeams; item += $threads) {
      const u32 quad = at.first_quad + item % kTeams;
      const Quad sum = sum_of(staged[item / kTeams].outputs, item % kTeams);
      if (quad < $column_quads) y(at.batch, first + item / kTeams, at.head, 4 * quad, scaled(sum, $scale));
    }
  }

  if (at.first_quad + team >= $column_quads) return;
  for_rows(lane, [&](u32 n, u32 row) { last_state(at.batch, at.head, row, column, state[n]); });
}
