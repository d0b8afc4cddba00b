// A library of custom operators in the domain "test", written against ONNX Runtime's C header.
#include <onnxruntime_c_api.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace {

const OrtApi* ort;

void ok(OrtStatus* status) {
  if (!status) return;
  const std::string message = ort->GetErrorMessage(status);
  ort->ReleaseStatus(status);
  throw std::runtime_error(message);
}

const OrtValue* input(OrtKernelContext* context, size_t index) {
  const OrtValue* value;
  ok(ort->KernelContext_GetInput(context, index, &value));
  return value;
}

template <class T>
T* elements(const OrtValue* value) {
  void* address;
  ok(ort->GetTensorMutableData(const_cast<OrtValue*>(value), &address));
  return static_cast<T*>(address);
}

int64_t length_of(const OrtValue* value) {
  ONNXTensorElementDataType type;
  const int64_t* shape;
  size_t rank;
  ok(ort->GetTensorElementTypeAndShapeDataReference(value, &type, &shape, &rank));
  return shape[0];
}

OrtValue* output(OrtKernelContext* context, int64_t length) {
  OrtValue* value;
  ok(ort->KernelContext_GetOutput(context, 0, &length, 1, &value));
  return value;
}

OrtCustomOp with_one_output() {
  OrtCustomOp op{ORT_API_VERSION};
  op.GetExecutionProviderType = [](const OrtCustomOp*) -> const char* { return nullptr; };
  op.GetInputTypeCount = op.GetOutputTypeCount = [](const OrtCustomOp*) { return size_t{1}; };
  op.GetInputCharacteristic = op.GetOutputCharacteristic = [](const OrtCustomOp*, size_t index) {
    return index == 0 ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
  };
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  op.KernelDestroy = [](void* kernel) { delete static_cast<float*>(kernel); };
  return op;
}

/// The elements over the attribute `least`, each plus its element of an optional second input.
template <class T, ONNXTensorElementDataType type>
OrtCustomOp keep_over() {
  OrtCustomOp op = with_one_output();
  op.GetName = [](const OrtCustomOp*) { return "KeepOver"; };
  op.GetInputTypeCount = [](const OrtCustomOp*) { return size_t{2}; };
  op.GetInputType = op.GetOutputType = [](const OrtCustomOp*, size_t) { return type; };
  op.CreateKernelV2 = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo* info,
                         void** kernel) {
    float least;
    OrtStatus* status = ort->KernelInfoGetAttribute_float(info, "least", &least);
    if (!status) *kernel = new float(least);
    return status;
  };
  op.KernelComputeV2 = [](void* kernel, OrtKernelContext* context) -> OrtStatus* {
    const OrtValue *x = input(context, 0), *shift = input(context, 1);
    std::vector<T> kept;
    for (int64_t i = 0; i < length_of(x); ++i) {
      const T element = elements<T>(x)[i];
      if (element > *static_cast<float*>(kernel))
        kept.push_back(element + (shift ? elements<T>(shift)[i] : 0));
    }
    if (kept.empty()) return ort->CreateStatus(ORT_INVALID_ARGUMENT, "nothing is left");
    std::copy(kept.begin(), kept.end(), elements<T>(output(context, std::ssize(kept))));
    return nullptr;
  };
  return op;
}

/// Each string and the attribute `suffix`. It is of the old kind, which reports by throwing.
OrtCustomOp append() {
  OrtCustomOp op = with_one_output();
  op.version = 7;
  op.GetName = [](const OrtCustomOp*) { return "Append"; };
  op.GetInputType = op.GetOutputType = [](const OrtCustomOp*, size_t) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
  };
  op.CreateKernel = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo* info) -> void* {
    size_t size;
    ok(ort->KernelInfoGetAttribute_string(info, "suffix", nullptr, &size));
    std::vector<char> suffix(size);
    ok(ort->KernelInfoGetAttribute_string(info, "suffix", suffix.data(), &size));
    return new std::string(suffix.data());
  };
  op.KernelDestroy = [](void* kernel) { delete static_cast<std::string*>(kernel); };
  op.KernelCompute = [](void* kernel, OrtKernelContext* context) {
    const OrtValue* x = input(context, 0);
    OrtValue* y = output(context, length_of(x));
    for (int64_t i = 0; i < length_of(x); ++i) {
      size_t size;
      ok(ort->GetStringTensorElementLength(x, i, &size));
      if (size == 0) throw std::runtime_error("a string is empty");
      std::string text(size, ' ');
      ok(ort->GetStringTensorElement(x, size, i, text.data()));
      ok(ort->FillStringTensorElement(y, (text + *static_cast<std::string*>(kernel)).c_str(), i));
    }
  };
  return op;
}

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  ort = base->GetApi(ORT_API_VERSION);
  static const OrtCustomOp kOperators[] = {
      keep_over<float, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT>(),
      keep_over<int64_t, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64>(), append()};
  static OrtCustomOpDomain* domain = [] {
    OrtCustomOpDomain* made;
    ok(ort->CreateCustomOpDomain("test", &made));
    for (const OrtCustomOp& op : kOperators) ok(ort->CustomOpDomain_Add(made, &op));
    return made;
  }();
  return ort->AddCustomOpDomain(options, domain);
}
