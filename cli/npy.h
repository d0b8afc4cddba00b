// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "sanderling/tensor.h"

namespace sanderling::cli {

/// Reads either byte order and either element order. NumPy saves bfloat16 and the other types of
/// ml_dtypes as untyped bytes, which are taken to be `expected`.
Tensor parse_npy(std::string_view file, DType expected);
std::string to_npy(const Tensor& tensor);

}  // namespace sanderling::cli
