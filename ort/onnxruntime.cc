// libonnxruntime, which only leads to the library beside it that has the tables. It looks for that
// itself, because the system's loader would look beside a link to it, and a link is how one file
// is put in the place of ONNX Runtime's.
#include <onnxruntime_c_api.h>

#include <cstdio>

#include "ort/loader.h"

namespace {

using namespace sanderling::ort;

const OrtApiBase* load_tables() {
  const std::filesystem::path self = library_that_has(reinterpret_cast<void*>(load_tables));
  std::error_code ignored;
  const auto beside = std::filesystem::canonical(self, ignored).replace_filename(TABLES_LIBRARY);
  void* library = open_library(std::filesystem::exists(beside, ignored) ? beside : TABLES_LIBRARY);
  void* function = library ? find_symbol(library, "sanderling_ort_api_base") : nullptr;
  if (function) return reinterpret_cast<const OrtApiBase* (*)()>(function)();
  const std::string reason = loader_error(TABLES_LIBRARY);
  std::fprintf(
      stderr,
      "sanderling: cannot load %s\nLink to %s where it is installed, or copy all its folder.\n",
      reason.c_str(), self.string().c_str());
  return nullptr;
}

const OrtApiBase* tables() {
  static const OrtApiBase* const kTables = load_tables();
  return kTables;
}

// As this is loaded, while its own path still leads to it. Windows forbids loading more by then.
#ifndef _WIN32
[[gnu::constructor]] void load_at_once() { tables(); }
#endif

OrtStatus* append(OrtSessionOptions* options, const char* provider, int device) noexcept {
  char number[16];
  std::snprintf(number, sizeof number, "%d", device);
  const char *key = "device_id", *value = number;
  return tables()
      ->GetApi(ORT_API_VERSION)
      ->SessionOptionsAppendExecutionProvider(options, provider, &key, &value, 1);
}

}  // namespace

extern "C" {

const OrtApiBase* OrtGetApiBase() noexcept { return tables(); }

#define PROVIDER(name)                                                   \
  ORT_EXPORT OrtStatus* OrtSessionOptionsAppendExecutionProvider_##name( \
      OrtSessionOptions* options, int device) noexcept {                 \
    return append(options, #name, device);                               \
  }

PROVIDER(CPU)
PROVIDER(CUDA)
// These are refused, but programs are linked against them.
PROVIDER(Dnnl)
PROVIDER(MIGraphX)
PROVIDER(ROCM)
PROVIDER(Tensorrt)

}  // extern "C"
