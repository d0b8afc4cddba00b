// A workgroup takes a row of the batch through all its steps. In each step the threads multiply the
// state by r, a quad of columns over a share of r's rows each, and then they update a unit each.
static constexpr u32 kUnits = $units, kQuads = (kUnits + 3) / 4;

struct Row {
  f32 state[4 * kQuads];
  // An LSTM's cell, or a GRU's state after the reset gate.
  f32 extra[4 * kQuads];
  Quad sums[$shares][$gates][kQuads];
};

// Fills in the sums of the gates from `first_gate` on, with `vector` times their columns of r.
void multiply(Row& row, u32 thread, const f32* vector, u32 first_gate, u32 gates) {
  __syncthreads();
  for (u32 job = thread; job < $shares * gates * kQuads; job += $threads) {
    const u32 quad = job % kQuads, gate = first_gate + job / kQuads % gates;
    const u32 share = job / kQuads / gates;
    Quad sum = {};
#pragma unroll 8
    for (u32 unit = share; unit < kUnits; unit += $shares) {
      add_scaled(sum, vector[unit], r(unit, gate, 4 * quad));
    }
    row.sums[share][gate][quad] = sum;
  }
  __syncthreads();
}

static f32 recurred(const Row& row, u32 gate, u32 unit) {
  f32 sum = 0;
  for (const auto& share : row.sums) sum += share[gate][unit / 4][unit % 4];
  return sum;
}

f32 next_state(Row& row, u32 time, u32 batch, u32 unit) {
  const auto gate = [&](u32 n) { return x(time, batch, n * kUnits + unit) + recurred(row, n, unit); };
#if lstm
  f32& cell = row.extra[unit];
  const f32 input = activation0(gate(0) + peepholes(unit) * cell);
  const f32 forget =
      $couple_forget ? 1 - input : activation0(gate(2) + peepholes(2 * kUnits + unit) * cell);
  cell = forget * cell + input * activation1(gate(3));
  return activation0(gate(1) + peepholes(kUnits + unit) * cell) * activation2(cell);
#else
  #if gru
  const f32 remembered = (recurred(row, 2, unit) + bias(unit)) * ($resets_first ? 1 : activation0(gate(1)));
  const f32 candidate = activation1(x(time, batch, 2 * kUnits + unit) + remembered);
  const f32 update = activation0(gate(0));
  return (1 - update) * candidate + update * row.state[unit];
  #else
  return activation0(gate(0));
  #end
#end
}

void run(u32 batch, u32 thread) {
  Row& row = static_cast<Row*>($memory)[batch];
  const auto for_own_units = [&](auto work) {
    for (u32 unit = thread; unit < kUnits; unit += $threads) work(unit);
  };
  for_own_units([&](u32 unit) { row.state[unit] = first_state(batch, unit); });
#if lstm
  for_own_units([&](u32 unit) { row.extra[unit] = first_cell(batch, unit); });
#end

  const u32 length = Min(u32(Max(lengths(batch), 0)), $steps);
  for (u32 count = 0; count < length; ++count) {
    const u32 time = $reverse ? length - 1 - count : count;
#if resets_first
    multiply(row, thread, row.state, 0, 2);
    for_own_units([&](u32 unit) {
      const f32 reset = activation0(x(time, batch, kUnits + unit) + recurred(row, 1, unit));
      row.extra[unit] = reset * row.state[unit];
    });
    multiply(row, thread, row.extra, 2, 1);
#else
    multiply(row, thread, row.state, 0, $gates);
#end
    for_own_units([&](u32 unit) {
      y(time, batch, unit, row.state[unit] = next_state(row, time, batch, unit));
    });
  }

  for_own_units([&](u32 unit) {
    for (u32 time = length; time < $steps; ++time) y(time, batch, unit, 0);
    last_state(batch, unit, row.state[unit]);
#if lstm
    last_cell(batch, unit, row.extra[unit]);
#end
  });
}
