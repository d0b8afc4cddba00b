// libonnxruntime, which only leads to the library beside it that has the tables. It looks for that
// itself, because the system's loader would look beside a link to it, and a link is how one file
// is put in the place of ONNX Runtime's.
#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <cstdio>
#include <filesystem>

namespace {

const OrtApiBase* load_tables() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(load_tables), &self);
  std::error_code ignored;
  const auto beside =
      std::filesystem::canonical(self.dli_fname, ignored).replace_filename(TABLES_LIBRARY);
  const bool is_beside = std::filesystem::exists(beside, ignored);
  void* library = dlopen(is_beside ? beside.c_str() : TABLES_LIBRARY, RTLD_NOW | RTLD_NODELETE);
  void* function = library ? dlsym(library, "sanderling_ort_api_base") : nullptr;
  if (function) return reinterpret_cast<const OrtApiBase* (*)()>(function)();
  std::fprintf(stderr,
               "sanderling: %s\nLink to %s where it is installed, or copy all its folder.\n",
               dlerror(), self.dli_fname);
  return nullptr;
}

/// As this is loaded, while its own path still leads to it.
const OrtApiBase* const kTables = load_tables();

OrtStatus* append(OrtSessionOptions* options, const char* provider, int device) noexcept {
  char number[16];
  std::snprintf(number, sizeof number, "%d", device);
  const char *key = "device_id", *value = number;
  return kTables->GetApi(ORT_API_VERSION)
      ->SessionOptionsAppendExecutionProvider(options, provider, &key, &value, 1);
}

}  // namespace

extern "C" {

const OrtApiBase* OrtGetApiBase() noexcept { return kTables; }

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
