// What a graph does with each of its constants.
#pragma once

#include "training/editing.h"

namespace sanderling::training {

/// A value has the roles of all its uses, and of all that is computed from it and other constants.
enum Role : unsigned {
  kSetting = 1 << 0,     // such as a Resize's scales, or a running statistic
  kMatrix = 1 << 1,      // in a product or a convolution
  kArithmetic = 1 << 2,  // added, multiplied and so on, element by element
  kBias = 1 << 3,        // added to a product
  kOnInput = 1 << 4,     // acts on an input that no layer has seen
  kOffset = 1 << 5,      // added to such an input
  kScores = 1 << 6,      // on its way into a softmax
  kAngle = 1 << 7,       // its cosine is taken
  kFrequency = 1 << 8,   // a factor of an angle
  kAffine = 1 << 9,      // a norm's scale or bias
  kState = 1 << 10,      // a recurrent layer starts from it
  kChoice = 1 << 11,     // a side of a Where
  kOther = 1 << 12,
};

/// By name. A value that is only measured or compared has none.
std::map<std::string, unsigned> roles_in(const GraphDef& graph);

/// How many axes are longer than 1.
int64_t long_axes(const Constant& constant);

}  // namespace sanderling::training
