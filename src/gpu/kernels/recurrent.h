// What the providers' planners of Recurrent share. A workgroup takes one row of the batch through
// its steps, and its threads divide the rows of the recurrent weights into shares.
#pragma once

#include "gpu/code.h"

namespace sanderling::gpu {

struct Recurrence {
  explicit Recurrence(Kernel& kernel);

  /// As many shares as so many threads can take at once, up to `most`.
  int64_t shares_for(int threads, int64_t most) const;
  /// For each row of the batch: the state, one more such vector, and each share's sums.
  View make_memory(int64_t shares) const;
  /// What the template `recurrent` needs, but for the last states.
  void define(Code& code, const View& memory, int64_t shares) const;
  /// Defines `last_state(row, unit, value)`, and for an LSTM `last_cell`.
  void write_last_states(Code& code) const;

  Kernel& kernel;
  const op::Recurrent& op;
  bool lstm, gru;
  int64_t gates, units, quads;
  Dim steps, batch;
};

}  // namespace sanderling::gpu
