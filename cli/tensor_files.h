// Tensors in .npy, .npz and .pb files.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sanderling/info.h"

namespace sanderling::cli {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The tensors of each value, by its name.
using Results = std::map<std::string, std::vector<NamedTensor>>;

/// The tensors in a value. The items of a sequence are called name.0, name.1 and so on.
std::vector<NamedTensor> tensors_in(const std::string& name, const AnyValue& value);

/// Whether it is given and saved as numbered items. Those of a map are its keys and its values.
inline bool has_items(const ValueInfo& value) { return value.sequence || value.is_map(); }

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view contents);

/// A .npy or .pb file. See parse_npy for `expected`.
Tensor read_tensor(const std::filesystem::path& path, DType expected);

/// The arrays of a .npz file, each still in .npy form, under the names that write_tensors was
/// given.
using Archive = std::vector<std::pair<std::string, std::string>>;
Archive read_archive(const std::filesystem::path& path);

/// The .npy or .pb file in which write_tensors would have put this tensor. Empty if there is none.
std::filesystem::path file_in(const std::filesystem::path& folder, const std::string& name);

/// Writes a .npz file, a .npy or .pb file of one tensor, or else a folder of files in `format`.
/// Returns the paths written.
std::vector<std::string> write_tensors(const std::filesystem::path& path,
                                       const std::vector<NamedTensor>& tensors,
                                       const std::string& format);

}  // namespace sanderling::cli
