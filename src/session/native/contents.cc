#include "session/native/contents.h"

#include <fstream>

#include "base/native/platform.h"
#include "base/scalar.h"
#include "onnx/file/write.h"
#include "onnx/native/custom.h"
#include "session/native/model_folder.h"

namespace sanderling {
namespace {

namespace fs = std::filesystem;

fs::path path_of(const std::string& utf8) { return std::u8string(utf8.begin(), utf8.end()); }

/// The external data of a model that is being saved. It takes its name only once it is whole.
class DataFile {
 public:
  explicit DataFile(fs::path path) : path_(std::move(path)), partial_(path_) {
    file_.open(partial_ += ".partial", std::ios::binary);
  }
  DataFile(const DataFile&) = delete;
  ~DataFile() {
    std::error_code ignored;
    fs::remove(partial_, ignored);
  }

  /// Only what lies in a file has the form that a file takes.
  std::map<std::string, std::string> add(const Constant& constant) {
    constexpr uint64_t kPiece = 16 << 20, kAlignment = 4096;
    if (!constant.source || constant.bytes() <= Constants::kSmallBytes) return {};
    const uint64_t length = (constant.size() * bits_of(constant.dtype) + 7) / 8;
    const uint64_t offset = (size_ + kAlignment - 1) / kAlignment * kAlignment;
    file_.seekp(static_cast<std::streamoff>(offset));
    for (uint64_t done = 0; done < length; done += kPiece) {
      const Bytes piece =
          constant.source->read(constant.offset + done, std::min(kPiece, length - done)).get();
      file_.write(reinterpret_cast<const char*>(piece.span.data()), std::ssize(piece.span));
    }
    size_ = offset + length;
    return {{"location", shown(path_.filename())},
            {"offset", std::to_string(offset)},
            {"length", std::to_string(length)}};
  }

  void finish() {
    if (size_ == 0) return;
    file_.close();
    std::error_code error;
    if (file_) fs::rename(partial_, path_, error);
    if (!file_ || error) fail(ErrorCode::NoSuchFile, "cannot write '{}'", shown(path_));
  }

 private:
  fs::path path_, partial_;
  std::ofstream file_;
  uint64_t size_ = 0;
};

}  // namespace

Contents::Contents(const fs::path& path, SessionOptions& options) {
  take_data(path, options);
  model_ = open_file(path);
}

Contents::Contents(std::shared_ptr<const Source> model, SessionOptions& options)
    : model_(std::move(model)) {
  take_data(std::nullopt, options);
}

void Contents::take_data(const std::optional<fs::path>& path, SessionOptions& options) {
  const auto folder =
      options.config.extract("session.model_external_initializers_file_folder_path");
  open_ =
      folder && !folder.mapped().empty() ? files_in(path_of(folder.mapped())) : files_beside(path);
  for (const auto& [name, file] : std::exchange(options.external_files, {})) {
    const auto held = std::make_shared<Tensor>(file.to({}));
    external_[path_of(name).lexically_normal()] = source_of({held->bytes(), held});
  }
  for (const auto& [name, tensor] : std::exchange(options.external_initializers, {})) {
    replacements_[name] = tensor.to({});
    required_.push_back(name);
  }
  for (const auto& [name, tensor] : std::exchange(options.initializers, {})) {
    replacements_[name] = tensor.to({});
  }
}

Task<> Contents::load_into(SessionCore& core, const SessionOptions& options) {
  const auto on_read = [&](const onnx::ModelDef& model, Constants& constants) {
    for (const std::string& name : required_) {
      if (model.graph.initializers.contains(name)) continue;
      fail(ErrorCode::InvalidArgument, "the model has no initializer '{}' to replace", name);
    }
    if (!options.save_model_as.empty() && !std::exchange(is_saved_, true)) {
      save(model, constants, options);
    }
  };
  return core.load(model_,
                   {.open_external = [this](const std::string& name) { return external(name); },
                    .replacements = &replacements_,
                    .on_read = on_read,
                    .custom = onnx::lowering_of(options.custom_operators)});
}

Task<std::shared_ptr<const Source>> Contents::external(const std::string& name) {
  std::shared_ptr<const Source>& source = external_[path_of(name).lexically_normal()];
  if (!source) source = open_(name).get();
  co_return source;
}

void Contents::save(const onnx::ModelDef& model, Constants& constants,
                    const SessionOptions& options) const {
  constexpr uint64_t kMostBytesInside = 1'900'000'000;
  const fs::path& path = options.save_model_as;
  if (external_.empty() && replacements_.empty()) {
    return replace_file(path, model_->read(0, model_->size()).get().span);
  }
  fs::path data_name = path.filename() += ".data";
  const auto named = options.config.find("session.optimized_model_external_initializers_file_name");
  const bool is_named = named != options.config.end() && !named->second.empty();
  if (is_named) data_name = path_of(named->second).filename();

  std::optional<DataFile> data;
  onnx::StoreOutside outside;
  if (is_named || model.info.weight_bytes > kMostBytesInside) {
    data.emplace(path.parent_path() / data_name);
    outside = [&](const Constant& constant) { return data->add(constant); };
  }
  const std::string written = onnx::write_model(model, constants, outside).get();
  if (data) data->finish();
  replace_file(path, std::as_bytes(std::span(written)));
}

}  // namespace sanderling
