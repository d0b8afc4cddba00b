#pragma once

#include "onnx/context.h"

namespace sanderling::onnx {

/// RNN, GRU or LSTM, on the weights `w` and `r` in place of inputs 1 and 2.
void recurrent_layer(Context& node, op::Recurrent::Cell cell, Value w, Value r);

}  // namespace sanderling::onnx
