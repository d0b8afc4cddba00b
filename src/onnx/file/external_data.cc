#include "onnx/file/external_data.h"

namespace sanderling::onnx {

struct ExternalData::File : Source {
  uint64_t size() const override { return opened ? opened->size() : UINT64_MAX; }
  Task<Bytes> read(uint64_t from, size_t count) const override { return opened->read(from, count); }

  std::shared_ptr<const Source> opened;
  // The range that ends last.
  std::string tensor;
  uint64_t offset = 0, length = 0;
};

std::shared_ptr<const Source> ExternalData::note(const std::string& tensor,
                                                 const std::string& location, uint64_t offset,
                                                 uint64_t length) {
  if (length > UINT64_MAX - offset) {
    fail(ErrorCode::InvalidModel, "its external data starts at {}, past any file's end", offset);
  }
  std::shared_ptr<File>& file = files_[location];
  if (!file) file = std::make_shared<File>();
  if (offset + length >= file->offset + file->length) {
    file->tensor = tensor;
    file->offset = offset;
    file->length = length;
  }
  return file;
}

Task<> ExternalData::open_all(const FileOpener& open) {
  for (const auto& [location, file] : files_) {
    try {
      file->opened = co_await open(location);
      if (file->offset + file->length > file->size()) {
        fail(ErrorCode::InvalidModel,
             "the external data '{}' is cut short: it has {} bytes, and {} are needed from offset "
             "{}",
             location, file->size(), file->length, file->offset);
      }
    } catch (const Error& error) {
      fail(error.code(), "tensor '{}': {}", file->tensor, error.what());
    }
  }
}

}  // namespace sanderling::onnx
