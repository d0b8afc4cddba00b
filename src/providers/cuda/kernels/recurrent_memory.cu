static constexpr u32 kUnits = $units, kQuads = (kUnits + 3) / 4;

// What a row of the batch keeps from one dispatch to the next.
struct Row {
  f32 states[2][4 * kQuads];  // before even steps, and before odd ones
  f32 extra[4 * kQuads];      // an LSTM's cell, or a GRU's state after the reset gate
  u32 dispatches[$counts];    // as each thread has counted them
};

Row& memory_of(u32 row) { return static_cast<Row*>($memory)[row]; }
