// A row's part of `memory` holds the state before even steps, the same before odd ones, and EXTRA:
// an LSTM's cell, or a GRU's state after the reset gate. Then each thread has its count of dispatches.
const UNITS = ${units}u;
const QUADS = (UNITS + 3u) / 4u;
const EXTRA = 2u;
const COUNTS = 3u;

fn at(row: u32, vector: u32, index: u32) -> u32 { return row * (12u * QUADS + $counts) + vector * 4u * QUADS + index; }
