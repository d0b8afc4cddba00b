#include "npy.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "parse.h"
#include "unicode.h"

namespace sanderling::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr ErrorCode kBadFile = ErrorCode::InvalidArgument;

struct NativeType {
  char kind;
  DType dtype;
};
constexpr NativeType kNativeTypes[] = {
    {'b', DType::Bool}, {'f', DType::F16}, {'f', DType::F32}, {'f', DType::F64},
    {'i', DType::I8},   {'i', DType::I16}, {'i', DType::I32}, {'i', DType::I64},
    {'u', DType::U8},   {'u', DType::U16}, {'u', DType::U32}, {'u', DType::U64},
};

/// NumPy's letter for the type; 'V' for those that it keeps as untyped bytes.
char kind_of(DType dtype) {
  const auto* found = std::ranges::find(kNativeTypes, dtype, &NativeType::dtype);
  return found == std::end(kNativeTypes) ? 'V' : found->kind;
}

struct Header {
  char kind = 0;
  size_t element_bytes = 0;
  bool big_endian = false, fortran_order = false;
  std::vector<int64_t> shape;
};

/// The text after `key` in the header's dictionary, between the characters that enclose it.
std::string_view entry(std::string_view dictionary, const char* key, char open, char close) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  const size_t start = dictionary.find_first_not_of(": ", colon);
  const size_t end = dictionary.find(close, start + 1);
  if (start == dictionary.npos || dictionary[start] != open || end == dictionary.npos) {
    fail(kBadFile, "its header has no plain '{}'", key);
  }
  return dictionary.substr(start + 1, end - start - 1);
}

/// Removes the header from the front of `file`.
Header take_header(std::string_view& file) {
  if (file.size() < 12 || !file.starts_with(kMagic)) fail(kBadFile, "it is not a .npy file");
  const size_t length_bytes = file[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &file[8], length_bytes);
  file.remove_prefix(8 + length_bytes);
  if (length > file.size()) fail(kBadFile, "its header is cut short");
  const std::string_view dictionary = file.substr(0, length);
  file.remove_prefix(length);

  const std::string_view type = entry(dictionary, "descr", '\'', '\'');
  if (type.size() < 3) fail(kBadFile, "arrays of type '{}' cannot be read", type);
  Header header{.kind = type[1],
                .element_bytes = parse_number<uint32_t>(type.substr(2), "an element size"),
                .big_endian = type[0] == '>',
                .fortran_order = dictionary.find("True") != dictionary.npos,
                .shape = parse_sizes(entry(dictionary, "shape", '(', ')'), ", ")};
  if (header.kind == 'U') header.element_bytes *= 4;
  return header;
}

size_t checked_count(const Header& header, size_t data_bytes) {
  // A double cannot overflow here, and is exact for any size that a file can have.
  double count = 1;
  for (const int64_t size : header.shape) count *= static_cast<double>(size);
  const double needed = count * static_cast<double>(header.element_bytes);
  if (needed != static_cast<double>(data_bytes) || header.element_bytes == 0) {
    fail(kBadFile, "its header calls for {:.0f} bytes of data, but it has {}", needed, data_bytes);
  }
  return static_cast<size_t>(count);
}

std::string in_row_major_order(std::string_view data, const Header& header, size_t count) {
  std::string result(data.size(), '\0');
  for (size_t from = 0; from < count; ++from) {
    size_t to = 0, rest = from;
    for (const int64_t size : header.shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    data.copy(&result[to * header.element_bytes], header.element_bytes,
              from * header.element_bytes);
  }
  return result;
}

std::string parse_string(std::string_view element, char kind) {
  std::string result = kind == 'S' ? std::string(element) : "";
  for (size_t i = 0; kind == 'U' && i < element.size(); i += 4) {
    char32_t code = 0;
    std::memcpy(&code, &element[i], 4);
    append_utf8(result, code);
  }
  return result.erase(result.find_last_not_of('\0') + 1);
}

DType dtype_in(const Header& header, DType expected) {
  for (const auto& [kind, dtype] : kNativeTypes) {
    if (kind == header.kind && size_of(dtype) == header.element_bytes) return dtype;
  }
  const bool untyped = header.kind == 'V' || header.kind == 'f';
  if (untyped && expected != DType::String && kind_of(expected) == 'V' &&
      size_of(expected) == header.element_bytes) {
    return expected;
  }
  fail(kBadFile, "arrays of type '{}{}' cannot be read", header.kind, header.element_bytes);
}

std::string header_text(const std::string& type, const std::vector<int64_t>& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += text("{},", size);
  std::string dictionary =
      text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", type, sizes);
  // The data starts at a multiple of 64 bytes.
  dictionary.append(63 - (10 + dictionary.size()) % 64, ' ');
  dictionary += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(dictionary.size()),
                                     static_cast<char>(dictionary.size() >> 8)};
  return std::string(kMagic).append(version_and_length, 4) + dictionary;
}

std::string strings_to_npy(const Tensor& tensor) {
  std::vector<std::u32string> strings;
  size_t length = 1;
  for (const std::string& string : tensor.strings()) {
    length = std::max(length, strings.emplace_back(to_utf32(string)).size());
  }
  std::string file = header_text(text("U{}", length), tensor.shape());
  for (std::u32string& string : strings) {
    string.resize(length);
    file.append(reinterpret_cast<const char*>(string.data()), 4 * length);
  }
  return file;
}

}  // namespace

Tensor parse_npy(std::string_view file, DType expected) {
  const Header header = take_header(file);
  const size_t count = checked_count(header, file.size());
  std::string data =
      header.fortran_order ? in_row_major_order(file, header, count) : std::string(file);
  const size_t word = header.kind == 'U' ? 4 : header.element_bytes;
  for (size_t i = 0; header.big_endian && i < data.size(); i += word) {
    std::reverse(&data[i], &data[i + word]);
  }
  if (header.kind != 'U' && header.kind != 'S') {
    return Tensor::copy_of(dtype_in(header, expected), header.shape,
                           std::as_bytes(std::span(data)));
  }
  std::vector<std::string> strings;
  for (size_t i = 0; i < data.size(); i += header.element_bytes) {
    strings.push_back(parse_string({&data[i], header.element_bytes}, header.kind));
  }
  return {std::move(strings), header.shape};
}

std::string to_npy(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) return strings_to_npy(tensor);
  const std::span<const std::byte> bytes = tensor.bytes();
  return header_text(text("{}{}", kind_of(dtype), size_of(dtype)), tensor.shape())
      .append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

}  // namespace sanderling::cli
