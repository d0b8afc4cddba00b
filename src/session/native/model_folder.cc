#include "session/native/model_folder.h"

#include "base/native/snapshot.h"

namespace sanderling {
namespace {

namespace fs = std::filesystem;

bool stays_inside(const fs::path& relative) {
  return !relative.empty() && !relative.has_root_path() && *relative.begin() != "..";
}

fs::path resolve(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::canonical(path, error);
  if (error) {
    fail(ErrorCode::NoSuchFile, "cannot open the external data '{}': {}", shown(path),
         error.message());
  }
  return result;
}

/// `model` may be empty.
fs::path path_in(const fs::path& given, const fs::path& model, const std::string& location) {
  const fs::path relative(std::u8string(location.begin(), location.end()));
  if (location.find('\0') != std::string::npos || !stays_inside(relative.lexically_normal())) {
    fail(ErrorCode::InvalidModel, "the external data '{}' is not inside the model's folder",
         location);
  }
  const fs::path folder = resolve(given);
  const fs::path file = resolve(folder / relative);
  // In Hugging Face's cache, a model and its data are both links into one folder elsewhere.
  const bool beside_real_model =
      !model.empty() && file.parent_path() == resolve(model).parent_path();
  if (!stays_inside(file.lexically_relative(folder)) && !beside_real_model) {
    fail(ErrorCode::InvalidModel, "the external data '{}' is a link that leaves the model's folder",
         location);
  }
  return file;
}

struct Folder {
  explicit Folder(fs::path path) : model(std::move(path)), version(OpenFile(model).version()) {}

  std::shared_ptr<const Source> open(const std::string& location) {
    std::shared_ptr<const Source> data =
        snapshot.add(path_in(fs::absolute(model).parent_path(), model, location));
    // Else the data may be that of the next model.
    if (OpenFile(model).version() != version) fail_as_changed(model);
    return data;
  }

  fs::path model;
  OpenFile::Version version;
  Snapshot snapshot;
};

}  // namespace

FileOpener files_in(fs::path folder) {
  return [folder, snapshot = std::make_shared<Snapshot>()](
             const std::string& location) -> Task<std::shared_ptr<const Source>> {
    co_return snapshot->add(path_in(folder, {}, location));
  };
}

FileOpener files_beside(std::optional<fs::path> model) {
  return [folder = model ? std::make_shared<Folder>(std::move(*model)) : nullptr](
             const std::string& location) -> Task<std::shared_ptr<const Source>> {
    if (folder) co_return folder->open(location);
    fail(ErrorCode::InvalidArgument,
         "its data is in the external file '{}', so the model must be loaded by its path",
         location);
  };
}

}  // namespace sanderling
