// What a custom operator's kernel can learn of its node.
#include "ort/custom_operators.h"
#include "ort/tables.h"

namespace sanderling::ort {
namespace {

using Info = const OrtKernelInfo&;

template <class T>
const T& attribute(Info info, Text name) {
  const auto found = info.node.attributes.find(name);
  if (found == info.node.attributes.end()) fail(ORT_FAIL, "there is no attribute '{}'", name);
  const T* value = std::get_if<T>(&found->second);
  if (!value) fail(ORT_FAIL, "the attribute '{}' has another type", name);
  return *value;
}

template <class T>
void add_numbers(auto& single, auto& list) {
  single = Guarded([](Info info, Text name, T& out) { out = attribute<T>(info, name); });
  list = Guarded([](Info info, Text name, T* out, size_t& size) {
    const auto& numbers = attribute<std::vector<T>>(info, name);
    copy_out(numbers.data(), numbers.size(), sizeof(T), out, size);
  });
}

void add_attributes(OrtApi& api) {
  add_numbers<float>(api.KernelInfoGetAttribute_float, api.KernelInfoGetAttributeArray_float);
  add_numbers<int64_t>(api.KernelInfoGetAttribute_int64, api.KernelInfoGetAttributeArray_int64);
  api.KernelInfoGetAttribute_string = Guarded([](Info info, Text name, char* out, size_t& size) {
    copy_out(attribute<std::string>(info, name), out, size);
  });
  api.KernelInfoGetAttributeArray_string =
      Guarded([](Info info, Text name, OrtAllocator* allocator, char*** out, size_t& size) {
        const auto& texts = attribute<std::vector<std::string>>(info, name);
        if (out) *out = copy_of(texts, *given(allocator));
        size = texts.size();
      });
  api.KernelInfoGetAttribute_tensor =
      Guarded([](Info info, Text name, OrtAllocator& allocator, OrtValue*& out) {
        out = new OrtValue(copy_of(value_of(attribute<Tensor>(info, name)), allocator));
      });
}

const ValueInfo& one_of(const std::vector<ValueInfo>& values, size_t index) {
  require(index < values.size(), "the node has {}, and no number {}", values.size(), index);
  return values[index];
}

template <std::vector<ValueInfo> CustomNode::* list, DType (OrtKernelInfo::*dtype)(size_t) const>
void add_list(auto& count, auto& name, auto& type) {
  count = Guarded([](Info info, size_t& out) { out = (info.node.*list).size(); });
  name = Guarded([](Info info, size_t index, char* out, size_t& size) {
    copy_out(one_of(info.node.*list, index).name, out, size);
  });
  type = Guarded([](Info info, size_t index, OrtTypeInfo*& out) {
    ValueInfo value = one_of(info.node.*list, index);
    value.dtype = (info.*dtype)(index);
    out = new OrtTypeInfo(type_of(value));
  });
}

const OrtValue* constant_input(Info info, size_t index) {
  one_of(info.node.inputs, index);
  auto& [mutex, values] = *info.constants;
  const std::lock_guard lock(mutex);
  if (!values.contains(index)) {
    Tensor tensor = info.node.constant_input(index);
    if (!tensor) return nullptr;
    values.emplace(index, value_of(std::move(tensor)));
  }
  return &values.at(index);
}

}  // namespace

void add_kernel_information(OrtApi& api) {
  add_attributes(api);
  add_list<&CustomNode::inputs, &OrtKernelInfo::input_type>(
      api.KernelInfo_GetInputCount, api.KernelInfo_GetInputName, api.KernelInfo_GetInputTypeInfo);
  add_list<&CustomNode::outputs, &OrtKernelInfo::output_type>(api.KernelInfo_GetOutputCount,
                                                              api.KernelInfo_GetOutputName,
                                                              api.KernelInfo_GetOutputTypeInfo);
  api.KernelInfoGetConstantInput_tensor =
      Guarded([](Info info, size_t index, int& is_constant, const OrtValue*& out) {
        out = constant_input(info, index);
        is_constant = out != nullptr;
      });
  api.KernelInfo_GetNodeName =
      Guarded([](Info info, char* out, size_t& size) { copy_out(info.node.name, out, size); });
  api.KernelInfo_GetOperatorDomain =
      Guarded([](Info info, char* out, size_t& size) { copy_out(info.node.domain, out, size); });
  api.KernelInfo_GetOperatorType =
      Guarded([](Info info, char* out, size_t& size) { copy_out(info.node.op_type, out, size); });
  api.KernelInfo_GetOperatorSinceVersion =
      Guarded([](Info info, int& out) { out = static_cast<int>(info.node.opset); });
  api.KernelInfo_GetLogger = Guarded([](Info info, const OrtLogger*& out) { out = &info.logger; });
  api.KernelInfo_GetConfigEntries =
      Guarded([](Info info, OrtKeyValuePairs*& out) { out = new OrtKeyValuePairs(info.config); });
  api.KernelInfoGetAllocator =
      Guarded([](Info, OrtMemType, OrtAllocator*& out) { out = &allocator_of({}); });
  api.CopyKernelInfo =
      Guarded([](Info info, OrtKernelInfo*& out) { out = new OrtKernelInfo(info); });
  api.ReleaseKernelInfo = kDelete;
}

}  // namespace sanderling::ort
