#include "ort/tables.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "ort/library.h"

namespace sanderling::ort {
namespace {

/// The version after the header's has added only to the end of OrtApi, which `Tables::later` pads.
constexpr uint32_t kNewestVersion = ORT_API_VERSION + 1;

OrtStatus* not_implemented(const char* name) noexcept {
  return attempt([&] { fail(ORT_NOT_IMPLEMENTED, "Sanderling does not implement {}", name); });
}

/// A slot that cannot return a status takes only objects that we never make, and gives zero.
template <class Name, class Result, class... Args>
Result ORT_API_CALL refuse(Args...) noexcept {
  if constexpr (std::is_same_v<Result, OrtStatus*>) {
    return not_implemented(Name()());
  } else {
    return Result();
  }
}

struct Tables {
  Tables();

  OrtApi main;
  std::array<OrtStatus*(ORT_API_CALL*)(), 16> later;
  OrtCompileApi compile;
  OrtEpApi plugins;
  OrtInteropApi interop;
  OrtModelEditorApi editor;
  OrtModelPackageApi packages;
};

const Tables& tables() {
  static const Tables tables;
  return tables;
}

void refuse_all(Tables& tables) {
  // clang-format off
#define SLOT(name) { auto text = [] { return #name; }; table.name = refuse<decltype(text)>; }
  { auto& table = tables.main;
#include "slots/OrtApi.inc"
  } { auto& table = tables.compile;
#include "slots/OrtCompileApi.inc"
  } { auto& table = tables.plugins;
#include "slots/OrtEpApi.inc"
  } { auto& table = tables.interop;
#include "slots/OrtInteropApi.inc"
  } { auto& table = tables.editor;
#include "slots/OrtModelEditorApi.inc"
  } { auto& table = tables.packages;
#include "slots/OrtModelPackageApi.inc"
  }
#undef SLOT
  // clang-format on
  tables.later.fill([] { return not_implemented("the functions after those of its header"); });
}

Tables::Tables() {
  refuse_all(*this);
  for (const auto add :
       {add_statuses, add_environment, add_pairs, add_memory, add_devices, add_providers,
        add_options, add_types, add_tensors, add_strings, add_containers, add_sessions,
        add_model_information, add_bindings, add_custom_operators, add_kernel_information}) {
    add(main);
  }
  add_model_builder(main, editor);
  main.GetCompileApi = []() noexcept { return &tables().compile; };
  main.GetEpApi = []() noexcept { return &tables().plugins; };
  main.GetInteropApi = []() noexcept { return &tables().interop; };
  main.GetModelEditorApi = []() noexcept { return &tables().editor; };
  main.GetModelPackageApi = []() noexcept { return &tables().packages; };
  main.GetBuildInfoString = []() noexcept {
    static const auto& text =
        *new std::string(std::string("Sanderling ") + version() + ", as ONNX Runtime " ORT_VERSION);
    return text.c_str();
  };
}

const OrtApi* ORT_API_CALL api_of_version(uint32_t version) noexcept {
  if (version >= 1 && version <= kNewestVersion) return &api();
  std::fprintf(stderr, "sanderling: version %u of ONNX Runtime's API is not one of 1 to %u\n",
               version, kNewestVersion);
  return nullptr;
}

}  // namespace

const OrtApi& api() { return tables().main; }

}  // namespace sanderling::ort

const OrtApiBase* sanderling_ort_api_base() {
  static constexpr OrtApiBase kBase{sanderling::ort::api_of_version,
                                    []() noexcept { return ORT_VERSION; }};
  return &kBase;
}
