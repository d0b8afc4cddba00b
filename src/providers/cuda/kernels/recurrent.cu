// A workgroup takes some units of one row through its next turns. In a turn each thread multiplies
// the state by a quad of r's columns, over a share of r's rows. Then the first threads update a unit each.
#include recurrent_memory

static constexpr u32 kGroups = (kQuads + $own_quads - 1) / $own_quads;

Quad multiply(const f32* vector, u32 share, u32 gate, u32 column) {
  Quad sum = {};
#pragma unroll 8
  for (u32 k = share; k < kUnits; k += $shares) add_scaled(sum, vector[k], r(k, gate, column));
  return sum;
}

// For each gate: the unit's part of x, and of the product.
f32 next_state(f32& extra, u32 unit, Quad given, Quad recurred, f32 state) {
  const auto gate = [&](u32 n) { return given[n] + recurred[n]; };
#if lstm
  const f32 input = activation0(gate(0) + peepholes(unit) * extra);
  const f32 forget = $couple_forget ? 1 - input : activation0(gate(2) + peepholes(2 * kUnits + unit) * extra);
  const f32 cell = extra = forget * extra + input * activation1(gate(3));
  return activation0(gate(1) + peepholes(kUnits + unit) * cell) * activation2(cell);
#end
#if gru
  const f32 remembered = (recurred[2] + bias(unit)) * ($resets_first ? 1 : activation0(gate(1)));
  const f32 update = activation0(gate(0));
  return (1 - update) * activation1(given[2] + remembered) + update * state;
#end
#if plain
  return activation0(gate(0));
#end
}

void take_turn(u32 turn, u32 row, u32 first_quad, u32 thread) {
  __shared__ Quad sums[$shares][$gates][$own_quads];
  Row& memory = memory_of(row);
  const u32 step = turn / $phases, row_steps = Min(u32(Max(lengths(row), 0)), $steps);
  const bool ends_step = turn % $phases == $phases - 1, running = step < row_steps;
  const u32 time = $reverse && running ? row_steps - 1 - step : step;

  const u32 unit = 4 * first_quad + thread;
  const bool has_unit = thread < 4 * $own_quads && unit < kUnits && step < $steps;
  Quad given = {}, recurred = {};
  for (u32 gate = 0; has_unit && gate < $gates; ++gate) given[gate] = x(time, row, gate * kUnits + unit);

  const u32 quad = thread % $own_quads, gate = thread / $own_quads % $gates, share = thread / $own_quads / $gates;
  const bool is_reset = $resets_first && gate == 2;
  if (running && share < $shares && (ends_step || !is_reset)) {
    const f32* vector = is_reset ? memory.extra : memory.states[step % 2];
    sums[share][gate][quad] = multiply(vector, share, gate, 4 * Min(first_quad + quad, kQuads - 1));
  }
  __syncthreads();

  if (!has_unit) return;
  if (!running) return y(time, row, unit, 0);
#pragma unroll
  for (u32 n = 0; n < $shares * $gates; ++n) recurred[n % $gates] += sums[n / $gates][n % $gates][thread / 4][thread % 4];
  const f32 state = memory.states[step % 2][unit];
  if (!ends_step) {
    memory.extra[unit] = activation0(given[1] + recurred[1]) * state;
    return;
  }
  const f32 value = next_state(memory.extra[unit], unit, given, recurred, state);
  y(time, row, unit, memory.states[1 - step % 2][unit] = value);
  if (step + 1 < row_steps) return;
  last_state(row, unit, value);
#if lstm
  last_cell(row, unit, memory.extra[unit]);
#end
}

void run(u32 group, u32 thread) {
  const u32 row = group / kGroups;
  const u32 first = memory_of(row).dispatches[group % kGroups * $threads + thread]++ * $turns;
  for (u32 turn = first; turn < first + $turns; ++turn) {
    take_turn(turn, row, group % kGroups * $own_quads, thread);
    __syncthreads();
  }
}
