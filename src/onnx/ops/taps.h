// Reading an image at places that the data chooses. The image becomes rows of channels, and each
// result a weighted sum of a few rows, which is what op::Resize computes.
#pragma once

#include "graph/build.h"

namespace sanderling::onnx {

/// For each sample, along a last axis, the I32 positions that it reads and their weights.
struct Taps {
  Value index, weight;
};

/// The position of what lies outside the image, which reads as zero. A weight of zero would not do
/// for that: times an infinite pixel it gives NaN.
constexpr int kOutside = -1;

/// From a float that holds a whole number of any size.
Value to_index(Value whole);
/// Position `inner` of line `outer`, where each line has `length`.
Value nested_index(Value outer, Value inner, Dim length);

/// Both read `x`, which is [images, channels, spatial...]. The first adds an axis of channels, and
/// the second has it in place of the taps.
Value pixels_at(Value x, Value index);
Value weighted_sum(Value x, const Taps& taps);

}  // namespace sanderling::onnx
