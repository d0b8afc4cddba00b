#pragma once

#include "sanderling/tensor.h"

namespace sanderling {

/// Whether it is a cache on a GPU that can grow, and so has no memory of its own to write to.
bool grows_on_device(const Tensor& tensor);

/// For a tensor on a GPU: a copy without gaps if it is such a cache, else itself. Waits for the
/// device.
Tensor dense_on_device(const Tensor& tensor);

/// Overwrites a tensor on a GPU from one like it, on that GPU or on the host.
void store_on_device(const Tensor& source, const Tensor& target, bool waits);

}  // namespace sanderling
