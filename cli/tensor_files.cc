#include "tensor_files.h"

#include <miniz.h>

#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/fail.h"
#include "npy.h"

namespace sanderling::cli {
namespace {

using std::filesystem::path;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_to(const char* verb, const path& file, const std::string& cause) {
  fail(ErrorCode::InvalidArgument, "cannot {} {}: {}", verb, file.string(), cause);
}

/// A name from a model as one harmless part of a path: percent-encoded, so that none collide.
std::string escaped(const std::string& name) {
  std::string result;
  for (const unsigned char byte : name) {
    const bool inner = !result.empty() && (byte == '.' || byte == '-' || byte == ':');
    if (std::isalnum(byte) || byte == '_' || inner) {
      result += static_cast<char>(byte);
    } else {
      result += text("%{:02X}", byte);
    }
  }
  return result;
}

std::string unescaped(const std::string& name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    unsigned char byte = name[i];
    if (byte == '%' && i + 2 < name.size()) {
      const char* end = name.data() + i + 3;
      unsigned char code = 0;
      if (std::from_chars(end - 2, end, code, 16).ptr == end) {
        byte = code;
        i += 2;
      }
    }
    result += static_cast<char>(byte);
  }
  return result;
}

struct Zip : mz_zip_archive {
  Zip() : mz_zip_archive{} {}
  Zip(const Zip&) = delete;
  ~Zip() { mz_zip_end(this); }

  void require(mz_bool success, const char* verb, const path& file) {
    if (!success) fail_to(verb, file, mz_zip_get_error_string(mz_zip_get_last_error(this)));
  }
};

void write_archive(const path& file, const std::vector<NamedTensor>& tensors) {
  Zip zip;
  zip.require(mz_zip_writer_init_file(&zip, file.string().c_str(), 0), "write", file);
  for (const auto& [name, tensor] : tensors) {
    const std::string member = escaped(name) + ".npy";
    const std::string contents = to_npy(tensor);
    zip.require(mz_zip_writer_add_mem(&zip, member.c_str(), contents.data(), contents.size(),
                                      MZ_NO_COMPRESSION),
                "write", file);
  }
  zip.require(mz_zip_writer_finalize_archive(&zip), "write", file);
}

void write_tensor(const path& file, const NamedTensor& named) {
  write_file(file, file.extension() == ".pb" ? to_tensor_proto(named.tensor, named.name)
                                             : to_npy(named.tensor));
}

std::vector<std::string> write_folder(const path& folder, const std::vector<NamedTensor>& tensors,
                                      const std::string& format) {
  constexpr size_t kLongestName = 200;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_to("create", folder, error.message());
  std::vector<std::string> written;
  for (const NamedTensor& named : tensors) {
    std::string stem = escaped(named.name);
    if (stem.empty() || stem.size() > kLongestName) {
      stem = text("{}~{}", stem.substr(0, kLongestName), written.size());
    }
    const path file = folder / text("{}.{}", stem, format);
    write_tensor(file, named);
    written.push_back(file.string());
  }
  return written;
}

}  // namespace

std::vector<NamedTensor> tensors_in(const std::string& name, const AnyValue& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return {{name, *tensor}};
  std::vector<NamedTensor> tensors;
  if (const auto* items = std::get_if<std::vector<Tensor>>(&value)) {
    for (const Tensor& item : *items) {
      tensors.push_back({text("{}.{}", name, tensors.size()), item});
    }
  }
  return tensors;
}

std::string read_file(const path& name) {
  const File file(std::fopen(name.string().c_str(), "rb"));
  if (!file) fail_to("read", name, std::strerror(errno));
  std::string contents;
  char block[1 << 16];
  while (const size_t size = std::fread(block, 1, sizeof block, file.get())) {
    contents.append(block, size);
  }
  if (std::ferror(file.get())) fail_to("read", name, std::strerror(errno));
  return contents;
}

void write_file(const path& name, std::string_view contents) {
  const File file(std::fopen(name.string().c_str(), "wb"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0) {
    fail_to("write", name, std::strerror(errno));
  }
}

Tensor read_tensor(const path& file, DType expected) {
  const bool proto = file.extension() == ".pb";
  if (!proto && file.extension() != ".npy") fail_to("read", file, "expected .npy, .npz or .pb");
  const std::string contents = read_file(file);
  try {
    return proto ? parse_tensor_proto(std::as_bytes(std::span(contents)))
                 : parse_npy(contents, expected);
  } catch (const Error& error) {
    fail_to("read", file, error.what());
  }
}

Archive read_archive(const path& file) {
  const std::string contents = read_file(file);
  Zip zip;
  zip.require(mz_zip_reader_init_mem(&zip, contents.data(), contents.size(), 0), "read", file);
  Archive members;
  for (mz_uint i = 0; i < mz_zip_reader_get_num_files(&zip); ++i) {
    mz_zip_archive_file_stat member;
    zip.require(mz_zip_reader_file_stat(&zip, i, &member), "read", file);
    // Deflate shrinks nothing by more than about 1,000 to 1.
    if (member.m_uncomp_size / 1100 > contents.size()) fail_to("read", file, "a size is damaged");
    std::string data(member.m_uncomp_size, '\0');
    zip.require(mz_zip_reader_extract_to_mem(&zip, i, data.data(), data.size(), 0), "read", file);
    std::string name = member.m_filename;
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    members.emplace_back(unescaped(name), std::move(data));
  }
  return members;
}

path file_in(const path& folder, const std::string& name) {
  for (const char* extension : {".npy", ".pb"}) {
    path file = folder / (escaped(name) + extension);
    if (std::error_code unreadable; std::filesystem::exists(file, unreadable)) return file;
  }
  return {};
}

std::vector<std::string> write_tensors(const path& target, const std::vector<NamedTensor>& tensors,
                                       const std::string& format) {
  if (target.extension() == ".npz") {
    write_archive(target, tensors);
  } else if (target.extension() != ".npy" && target.extension() != ".pb") {
    return write_folder(target, tensors, format);
  } else if (tensors.size() == 1) {
    write_tensor(target, tensors[0]);
  } else {
    fail_to("write", target,
            text("it holds one tensor, but there are {}; use --fetch, a .npz file or a folder",
                 tensors.size()));
  }
  return {target.string()};
}

}  // namespace sanderling::cli
