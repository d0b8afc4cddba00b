#include "onnx/file/read.h"

#include <algorithm>

#include "base/breath.h"
#include "onnx/extras.h"
#include "onnx/file/parse.h"
#include "onnx/file/skim.h"

namespace sanderling::onnx {
namespace {

using namespace std::string_view_literals;

// What people load by mistake.
constexpr struct {
  size_t offset;
  std::string_view magic;
  const char* what;
} kOtherFormats[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {0, "GGUF", "a GGUF file"},
    {4, "\0\0\0\0{"sv, "a safetensors file, which has weights but no graph"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint"},
    {0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x1f\x8b", "compressed with gzip"},
    {0, "<", "HTML or XML, perhaps the page of a download that failed"},
    {0, "{", "JSON"},
    {0, "ir_version", "in protobuf's text format; save it in the binary one"},
};

void reject_other_formats(std::span<const std::byte> start) {
  const std::string_view bytes(reinterpret_cast<const char*>(start.data()), start.size());
  for (const auto& [offset, magic, what] : kOtherFormats) {
    if (bytes.size() >= offset && bytes.substr(offset).starts_with(magic)) {
      fail(ErrorCode::InvalidModel, "this is not an ONNX model: it is {}", what);
    }
  }
}

}  // namespace

bool is_ort_format(std::span<const std::byte> start) {
  const std::string_view bytes(reinterpret_cast<const char*>(start.data()), start.size());
  return bytes.size() >= 2 && bytes.substr(2).starts_with("\0\0ORTM"sv);
}

Task<ModelDef> read_model(std::shared_ptr<const Source> source, Constants& constants,
                          const FileOpener& open_external, const Replacements* replacements) {
  if (source->size() == 0) fail(ErrorCode::InvalidModel, "the model is empty");
  const Bytes start = co_await source->read(0, std::min<uint64_t>(source->size(), 32));
  Weights weights(constants, source, replacements);
  // A model could start like another format, so those are considered only after a failure.
  try {
    ModelDef model;
    if (is_ort_format(start.span)) {
      model = co_await read_ort_format(*source, weights);
    } else {
      model = parse_model(co_await skim(*source), weights);
    }
    co_await breathe();
    co_await weights.finish(open_external);
    co_await prepare_extras(model, constants);
    co_return model;
  } catch (const protozero::exception&) {
    reject_other_formats(start.span);
    fail_malformed();
  } catch (const Error&) {
    reject_other_formats(start.span);
    throw;
  }
}

}  // namespace sanderling::onnx
