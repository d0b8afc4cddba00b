// Tensors in .npy, .npz and .pb files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "sanderling/tensor.h"

namespace sanderling::cli {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

void write_file(const std::filesystem::path& path, std::string_view contents);

/// A .npy or .pb file. See parse_npy for `expected`.
Tensor read_tensor(const std::filesystem::path& path, DType expected);

/// The arrays of a .npz file, each still in .npy form, under the names that write_tensors was
/// given.
std::vector<std::pair<std::string, std::string>> read_archive(const std::filesystem::path& path);

/// Writes a .npz file, a .npy or .pb file of one tensor, or else a folder of files in `format`.
/// Returns the paths written.
std::vector<std::string> write_tensors(const std::filesystem::path& path,
                                       const std::vector<NamedTensor>& tensors,
                                       const std::string& format);

}  // namespace sanderling::cli
