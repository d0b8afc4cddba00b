// ONNX Runtime's tables of functions. Each file fills the slots of one subject.
#pragma once

#include "ort/slots.h"

namespace sanderling::ort {

const OrtApi& api();

void add_statuses(OrtApi& api);
void add_environment(OrtApi& api);
void add_pairs(OrtApi& api);
void add_memory(OrtApi& api);
void add_devices(OrtApi& api);
void add_providers(OrtApi& api);
void add_options(OrtApi& api);
void add_types(OrtApi& api);
void add_tensors(OrtApi& api);
void add_strings(OrtApi& api);
void add_containers(OrtApi& api);
void add_sessions(OrtApi& api);
void add_model_information(OrtApi& api);
void add_bindings(OrtApi& api);
void add_custom_operators(OrtApi& api);
void add_kernel_information(OrtApi& api);
void add_model_builder(OrtApi& api, OrtModelEditorApi& editor);

}  // namespace sanderling::ort
