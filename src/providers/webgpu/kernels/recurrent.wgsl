// A workgroup takes some units of one row through its next turns. In a turn each thread multiplies
// the state by a quad of r's columns, over a share of r's rows. Then the first threads update a unit each.
#include recurrent_memory

const GROUPS = (QUADS + $own_quads - 1u) / $own_quads;

var<workgroup> sums: array<array<array<vec4f, $own_quads>, $gates>, $shares>;

fn multiply(row: u32, vector: u32, share: u32, gate: u32, column: u32) -> vec4f {
  var sum = vec4f();
  for (var first = share; first < UNITS; first += $shares * $loads) {
#for i in loads
    let k$i = min(first + $i * $shares, UNITS - 1u);
    let term$i = $memory[at(row, vector, k$i)] * r(k$i, gate, column);
    sum += select(vec4f(), term$i, UNITS % ($shares * $loads) == 0u || first + $i * $shares < UNITS);
#end
  }
  return sum;
}

fn recurred(gate: u32, thread: u32) -> f32 {
  var sum = 0.0;
#for share in shares
  sum += sums[$share][gate][thread / 4u][thread % 4u];
#end
  return sum;
}

// `given` is the unit's part of x, for each gate.
fn next_state(row: u32, unit: u32, thread: u32, given: vec4f, state: f32) -> f32 {
#if lstm
  let old_cell = $memory[at(row, EXTRA, unit)];
  let input = activation0(given[0] + recurred(0u, thread) + peepholes(unit) * old_cell);
  #if couple_forget
  let forget = 1.0 - input;
  #else
  let forget = activation0(given[2] + recurred(2u, thread) + peepholes(2u * UNITS + unit) * old_cell);
  #end
  let cell = forget * old_cell + input * activation1(given[3] + recurred(3u, thread));
  $memory[at(row, EXTRA, unit)] = cell;
  return activation0(given[1] + recurred(1u, thread) + peepholes(UNITS + unit) * cell) * activation2(cell);
#end
#if gru
  var remembered = recurred(2u, thread) + bias(unit);
  #if !resets_first
  remembered *= activation0(given[1] + recurred(1u, thread));
  #end
  let update = activation0(given[0] + recurred(0u, thread));
  return (1.0 - update) * activation1(given[2] + remembered) + update * state;
#end
#if plain
  return activation0(given[0] + recurred(0u, thread));
#end
}

fn take_turn(turn: u32, row: u32, first_quad: u32, thread: u32) {
  let step = turn / $phases;
  let ends_step = turn % $phases == $phases - 1u;
  let row_steps = min(u32(max(lengths(row), 0)), $steps);
  let running = step < row_steps;
  let time = select(step, row_steps - 1u - step, $reverse == 1 && running);

  let unit = 4u * first_quad + thread;
  let has_unit = thread < 4u * $own_quads && unit < UNITS && step < $steps;
  var given = vec4f();
  if (has_unit) {
#for gate in gates
    given[$gate] = x(time, row, $gate * UNITS + unit);
#end
  }

  let quad = thread % $own_quads;
  let gate = thread / $own_quads % $gates;
  let share = thread / $own_quads / $gates;
  let is_reset = $resets_first == 1 && gate == 2u;
  if (running && share < $shares && (ends_step || !is_reset)) {
    let column = 4u * min(first_quad + quad, QUADS - 1u);
    sums[share][gate][quad] = multiply(row, select(step % 2u, EXTRA, is_reset), share, gate, column);
  }
  workgroupBarrier();

  if (!has_unit) { return; }
  if (!running) {
    y(time, row, unit, 0.0);
    return;
  }
  let state = $memory[at(row, step % 2u, unit)];
#if resets_first
  if (!ends_step) {
    $memory[at(row, EXTRA, unit)] = activation0(given[1] + recurred(1u, thread)) * state;
    return;
  }
#end
  let value = next_state(row, unit, thread, given, state);
  $memory[at(row, 1u - step % 2u, unit)] = value;
  y(time, row, unit, value);
  if (step + 1u < row_steps) { return; }
  last_state(row, unit, value);
#if lstm
  last_cell(row, unit, $memory[at(row, EXTRA, unit)]);
#end
}

fn run(group: u32, thread: u32) {
  let row = group / GROUPS;
  let own_count = at(row, COUNTS, group % GROUPS * $threads + thread);
  let dispatches = $memory[own_count];
  for (var turn = 0u; turn < $turns; turn++) {
    take_turn(u32(dispatches) * $turns + turn, row, group % GROUPS * $own_quads, thread);
#if !is_spread
    storageBarrier();
    workgroupBarrier();
#end
  }
  $memory[own_count] = dispatches + 1.0;
}
