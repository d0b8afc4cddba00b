// One workgroup takes a row of the batch through a chunk of its steps. In each step all threads
// multiply the state by r, a quad of columns over a share of r's rows each, and then they update
// a unit each. The row's part of `memory` holds these, every one as long as the state:
const state = 0u;
const extra = 1u;  // an LSTM's cell, or a GRU's state after the reset gate
const sums = 2u;   // for each share, for each gate

const units = ${units}u;
const quads = (units + 3u) / 4u;
const shares = ${shares}u;

fn at(row: u32, vector: u32, unit: u32) -> u32 {
  return (row * (sums + shares * $gates) + vector) * 4u * quads + unit;
}

// Fills in the sums of the gates from `first_gate` on, with `vector` times their columns of r.
fn multiply(row: u32, thread: u32, vector: u32, first_gate: u32, gates: u32) {
  for (var job = thread; job < shares * gates * quads; job += $threads) {
    let unit = job % quads * 4u;
    let gate = first_gate + job / quads % gates;
    let share = job / quads / gates;
    var sum = vec4f();
    for (var first = share * $unroll; first < units; first += shares * $unroll) {
#for i in unroll
      sum += $memory[at(row, vector, first + $i)] * r(first + $i, gate, unit);
#end
    }
#for lane in 4
    $memory[at(row, sums + share * $gates + gate, unit + $lane)] = sum[$lane];
#end
  }
  storageBarrier();
}

fn recurred(row: u32, gate: u32, unit: u32) -> f32 {
  var sum = 0.0;
#for share in shares
  sum += $memory[at(row, sums + $share * $gates + gate, unit)];
#end
  return sum;
}

fn gate_input(time: u32, row: u32, gate: u32, unit: u32) -> f32 {
  return x(time, row, gate * units + unit) + recurred(row, gate, unit);
}

fn next_state(time: u32, row: u32, unit: u32) -> f32 {
#if lstm
  let old_cell = $memory[at(row, extra, unit)];
  let input = activation0(gate_input(time, row, 0u, unit) + peepholes(unit) * old_cell);
#if couple_forget
  let forget = 1.0 - input;
#else
  let forget = activation0(gate_input(time, row, 2u, unit) + peepholes(2u * units + unit) * old_cell);
#end
  let cell = forget * old_cell + input * activation1(gate_input(time, row, 3u, unit));
  $memory[at(row, extra, unit)] = cell;
  let output = activation0(gate_input(time, row, 1u, unit) + peepholes(units + unit) * cell);
  return output * activation2(cell);
#end
#if gru
  var remembered = recurred(row, 2u, unit) + bias(unit);
#if !resets_first
  remembered *= activation0(gate_input(time, row, 1u, unit));
#end
  let candidate = activation1(x(time, row, 2u * units + unit) + remembered);
  let update = activation0(gate_input(time, row, 0u, unit));
  return (1.0 - update) * candidate + update * $memory[at(row, state, unit)];
#end
#if plain
  return activation0(gate_input(time, row, 0u, unit));
#end
}

fn run(row: u32, thread: u32) {
  if ($first_step == 0u) {
    for (var unit = thread; unit < units; unit += $threads) {
      $memory[at(row, state, unit)] = first_state(row, unit);
#if lstm
      $memory[at(row, extra, unit)] = first_cell(row, unit);
#end
    }
  }
  storageBarrier();

  let row_steps = min(u32(max(lengths(row), 0)), $steps);
  for (var count = $first_step; count < min($first_step + $chunk, $steps); count++) {
    let running = count < row_steps;
#if reverse
    let time = select(count, row_steps - 1u - count, running);
#else
    let time = count;
#end
#if resets_first
    multiply(row, thread, state, 0u, 2u);
    for (var unit = thread; unit < units; unit += $threads) {
      let reset = activation0(gate_input(time, row, 1u, unit));
      $memory[at(row, extra, unit)] = reset * $memory[at(row, state, unit)];
    }
    storageBarrier();
    multiply(row, thread, extra, 2u, 1u);
#else
    multiply(row, thread, state, 0u, $gates);
#end
    for (var unit = thread; unit < units; unit += $threads) {
      var value = 0.0;
      if (running) {
        value = next_state(time, row, unit);
        $memory[at(row, state, unit)] = value;
      }
      y(time, row, unit, value);
    }
    storageBarrier();
  }
}
