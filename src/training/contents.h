// What the elements of a float constant show it to be.
#pragma once

#include "sanderling/tensor.h"

namespace sanderling::training {

struct Contents {
  /// All its elements are equal.
  bool uniform = false;
  /// It hides elements, as a term with a fill or as a factor of zeros and ones.
  bool mask = false;
  /// It is a table of the sines or cosines of positions.
  bool sinusoids = false;
};

/// `in_scores` says that it is added to what a softmax takes.
Contents contents_of(const Tensor& tensor, bool in_scores = false);

}  // namespace sanderling::training
