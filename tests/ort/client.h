// What the tests need of a client of ONNX Runtime's C API.
#pragma once

#include <gmock/gmock.h>
#include <onnxruntime_c_api.h>

#include <memory>
#include <span>

namespace client {

inline const OrtApi& ort() { return *OrtGetApiBase()->GetApi(ORT_API_VERSION); }
inline const OrtModelEditorApi& editor() { return *ort().GetModelEditorApi(); }

inline void ok(OrtStatus* status) {
  if (!status) return;
  const std::string message = ort().GetErrorMessage(status);
  ort().ReleaseStatus(status);
  throw std::runtime_error(message);
}

inline void expect_status(OrtErrorCode code, const char* words, OrtStatus* status) {
  EXPECT_EQ(ort().GetErrorCode(status), code) << ort().GetErrorMessage(status);
  EXPECT_THAT(ort().GetErrorMessage(status), testing::HasSubstr(words));
  ort().ReleaseStatus(status);
}

/// What a function gives through its last parameter.
template <class... Parameters, class... Args>
auto get(OrtStatus* (*function)(Parameters...) noexcept, Args... args) {
  using Last = std::tuple_element_t<sizeof...(Args), std::tuple<Parameters...>>;
  std::remove_pointer_t<Last> out{};
  ok(function(args..., &out));
  return out;
}

/// Releases an object, and stands for its pointer.
template <class T>
struct Owned {
  Owned(T* object, void (*release)(T*)) : held(object, release) {}
  operator T*() const { return held.get(); }  // NOLINT(google-explicit-constructor)
  std::shared_ptr<T> held;
};

using Value = Owned<OrtValue>;
using Shape = std::vector<int64_t>;
constexpr auto kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
constexpr auto kInt64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
constexpr auto kString = ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;

inline Value own(OrtValue* value) { return {value, ort().ReleaseValue}; }
inline OrtAllocator* allocator() { return get(ort().GetAllocatorWithDefaultOptions); }

inline std::string take_text(char* text) {
  const std::string copy = text;
  ok(ort().AllocatorFree(allocator(), text));
  return copy;
}

inline Value blank(ONNXTensorElementDataType type, Shape shape, OrtAllocator* from = allocator()) {
  return own(get(ort().CreateTensorAsOrtValue, from, shape.data(), shape.size(), type));
}

template <class T>
std::span<T> elements(OrtValue* value) {
  return {static_cast<T*>(get(ort().GetTensorMutableData, value)),
          get(ort().GetTensorSizeInBytes, value) / sizeof(T)};
}

inline Value floats(const std::vector<float>& all, Shape shape = {}) {
  Value value = blank(kFloat, shape.empty() ? Shape{std::ssize(all)} : shape);
  std::ranges::copy(all, elements<float>(value).begin());
  return value;
}

inline Value strings(const std::vector<const char*>& all) {
  Value value = blank(kString, {std::ssize(all)});
  ok(ort().FillStringTensor(value, all.data(), all.size()));
  return value;
}

inline std::string string_at(OrtValue* value, size_t index) {
  std::string text(get(ort().GetStringTensorElementLength, value, index), ' ');
  ok(ort().GetStringTensorElement(value, text.size(), index, text.data()));
  return text;
}

inline OrtOpAttr* attribute(const char* name, OrtOpAttrType type, const void* data,
                            int length = 1) {
  return get(ort().CreateOpAttr, name, data, length, type);
}

/// A model of one node, from "x" to "y". Any further input is the initializer "w", of two floats.
struct Single {
  const char* op_type;
  std::vector<const char*> inputs = {"x"};
  std::vector<OrtOpAttr*> attributes = {};
  const char* domain = "";
  ONNXTensorElementDataType from = kFloat, to = kFloat;
  Shape shape = {-1};
  bool gives_sequence = false;
};

class Client : public testing::Test {
 protected:
  using Session = Owned<OrtSession>;

  OrtStatus* try_to_open(Single node, OrtSession** session) {
    const auto declare = [&](const char* name, ONNXTensorElementDataType element,
                             bool is_sequence) {
      const Owned shape(get(ort().CreateTensorTypeAndShapeInfo),
                        ort().ReleaseTensorTypeAndShapeInfo);
      const char* axis = "length";
      ok(ort().SetTensorElementType(shape, element));
      ok(ort().SetDimensions(shape, node.shape.data(), node.shape.size()));
      ok(ort().SetSymbolicDimensions(shape, &axis, 1));
      Owned type(get(editor().CreateTensorTypeInfo, shape), ort().ReleaseTypeInfo);
      if (is_sequence) type = {get(editor().CreateSequenceTypeInfo, type), ort().ReleaseTypeInfo};
      return get(editor().CreateValueInfo, name, type);
    };
    OrtGraph* graph = get(editor().CreateGraph);
    OrtValueInfo *x = declare("x", node.from, false),
                 *y = declare("y", node.to, node.gives_sequence);
    ok(editor().SetGraphInputs(graph, &x, 1));
    ok(editor().SetGraphOutputs(graph, &y, 1));
    const int64_t two = 2;
    OrtValue* w = get(ort().CreateTensorAsOrtValue, allocator(), &two, 1, kFloat);
    std::ranges::fill(elements<float>(w), 10);
    ok(editor().AddInitializerToGraph(graph, "w", w, false));
    ok(editor().AddNodeToGraph(graph, get(editor().CreateNode, node.op_type, node.domain, "only",
                                          node.inputs.data(), node.inputs.size(), &kOutput, 1,
                                          node.attributes.data(), node.attributes.size())));
    const char* domains[] = {"", "ai.onnx.ml", "test"};
    const int versions[] = {21, 3, 1};
    const Owned model(get(editor().CreateModel, domains, versions, 3), ort().ReleaseModel);
    ok(editor().AddGraphToModel(model, graph));
    return editor().CreateSessionFromModel(env, model, options, session);
  }

  Session open(Single node) {
    OrtSession* session = nullptr;
    ok(try_to_open(std::move(node), &session));
    return {session, ort().ReleaseSession};
  }

  OrtStatus* try_to_run(OrtSession* session, const OrtValue* x, OrtValue** y) {
    return ort().Run(session, run_options, &kInput, &x, 1, &kOutput, 1, y);
  }

  Value run(OrtSession* session, const OrtValue* x) {
    OrtValue* y = nullptr;
    ok(try_to_run(session, x, &y));
    return own(y);
  }

  static constexpr const char *kInput = "x", *kOutput = "y";
  Owned<OrtEnv> env{get(ort().CreateEnv, ORT_LOGGING_LEVEL_WARNING, "test"), ort().ReleaseEnv};
  Owned<OrtSessionOptions> options{get(ort().CreateSessionOptions), ort().ReleaseSessionOptions};
  Owned<OrtRunOptions> run_options{get(ort().CreateRunOptions), ort().ReleaseRunOptions};
};

}  // namespace client
