#include <filesystem>
#include <fstream>
#include <future>

#include "ort/client.h"

namespace client {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class Table>
void expect_no_null(const Table* table) {
  ASSERT_NE(table, nullptr);
  const std::span slots(reinterpret_cast<void* const*>(table), sizeof(Table) / sizeof(void*));
  EXPECT_THAT(slots, testing::Each(testing::NotNull()));
}

TEST(Tables, ServeEachVersionAndHaveNoNullSlot) {
  for (uint32_t version = 1; version <= ORT_API_VERSION + 1; ++version) {
    expect_no_null(OrtGetApiBase()->GetApi(version));
  }
  EXPECT_EQ(OrtGetApiBase()->GetApi(ORT_API_VERSION + 2), nullptr);
  expect_no_null(ort().GetModelEditorApi());
  expect_no_null(ort().GetCompileApi());
  expect_no_null(ort().GetEpApi());
  expect_no_null(ort().GetInteropApi());
  expect_no_null(ort().GetModelPackageApi());
  EXPECT_THAT(OrtGetApiBase()->GetVersionString(),
              testing::StartsWith("1." + std::to_string(ORT_API_VERSION) + "."));
}

TEST(Tables, NameWhatTheyLackAndRefuseNulls) {
  expect_status(ORT_NOT_IMPLEMENTED, "UseCooIndices", ort().UseCooIndices(nullptr, nullptr, 0));
  expect_status(ORT_NOT_IMPLEMENTED, "FinalizeModelEditorSession",
                editor().FinalizeModelEditorSession(nullptr, nullptr, nullptr));
  size_t count = 0;
  expect_status(ORT_INVALID_ARGUMENT, "null", ort().SessionGetInputCount(nullptr, &count));
  ort().ReleaseSession(nullptr);
  ort().ReleaseStatus(nullptr);
}

TEST_F(Client, ErrorsHaveOnnxRuntimesCodes) {
  OrtSession* session = nullptr;
  expect_status(ORT_NO_SUCHFILE, "absent", ort().CreateSession(env, "absent", options, &session));
  for (const std::string_view bytes : {"<html>", "\x3a\x7f"}) {
    expect_status(ORT_INVALID_PROTOBUF, "",
                  ort().CreateSessionFromArray(env, bytes.data(), bytes.size(), nullptr, &session));
  }
  expect_status(ORT_INVALID_GRAPH, "absent", try_to_open({"Add", {"x", "absent"}}, &session));
  expect_status(ORT_NOT_IMPLEMENTED, "Nothing", try_to_open({"Nothing"}, &session));
  EXPECT_EQ(session, nullptr);

  const Session negation = open({"Neg"});
  OrtValue* y = nullptr;
  expect_status(ORT_INVALID_ARGUMENT, "'x'", try_to_run(negation, strings({"a"}), &y));
  ok(ort().RunOptionsSetTerminate(run_options));
  expect_status(ORT_FAIL, "cancelled", try_to_run(negation, floats({1}), &y));
  EXPECT_EQ(y, nullptr);
  ok(ort().RunOptionsUnsetTerminate(run_options));
  EXPECT_THAT(elements<float>(run(negation, floats({1}))), testing::SizeIs(1));
}

TEST_F(Client, ReadsAndWritesTheCallersMemory) {
  const Session session = open({"Add", {"x", "w"}});
  const Owned place(get(ort().CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault),
                    ort().ReleaseMemoryInfo);
  float in[] = {1, 2}, out[] = {0, 0};
  const int64_t length = 2;
  const Value x = own(get(ort().CreateTensorWithDataAsOrtValue, place, in, 8, &length, 1, kFloat));
  const Value y = own(get(ort().CreateTensorWithDataAsOrtValue, place, out, 8, &length, 1, kFloat));
  in[1] = 5;
  OrtValue* target = y;
  ok(try_to_run(session, x, &target));
  EXPECT_EQ(target, y);
  EXPECT_THAT(out, ElementsAre(11, 15));

  const Value too_long = floats({0, 0, 0});
  target = too_long;
  expect_status(ORT_INVALID_ARGUMENT, "'y'", try_to_run(session, x, &target));
  expect_status(ORT_INVALID_ARGUMENT, "has 7",
                ort().CreateTensorWithDataAsOrtValue(place, in, 7, &length, 1, kFloat, &target));
}

TEST_F(Client, DescribesAModel) {
  const Session session = open({.op_type = "SequenceConstruct", .gives_sequence = true});
  EXPECT_EQ(get(ort().SessionGetInputCount, session), 1);
  EXPECT_EQ(take_text(get(ort().SessionGetOutputName, session, 0, allocator())), "y");
  const Owned output(get(ort().SessionGetOutputTypeInfo, session, 0), ort().ReleaseTypeInfo);
  EXPECT_EQ(get(ort().GetOnnxTypeFromTypeInfo, output), ONNX_TYPE_SEQUENCE);
  EXPECT_EQ(get(ort().CastTypeInfoToTensorInfo, output), nullptr);
  const Owned element(
      get(ort().GetSequenceElementType, get(ort().CastTypeInfoToSequenceTypeInfo, output)),
      ort().ReleaseTypeInfo);
  const auto* shape = get(ort().CastTypeInfoToTensorInfo, element);
  int64_t length = 0;
  const char* name = nullptr;
  ok(ort().GetDimensions(shape, &length, 1));
  ok(ort().GetSymbolicDimensions(shape, &name, 1));
  EXPECT_EQ(length, -1);
  EXPECT_STREQ(name, "length");

  const Value sequence = run(session, floats({3, 4}));
  ASSERT_EQ(get(ort().GetValueCount, sequence), 1);
  const Value first = own(get(ort().GetValue, sequence, 0, allocator()));
  EXPECT_THAT(elements<float>(first), ElementsAre(3, 4));
}

TEST_F(Client, PassesStrings) {
  const Session session = open({.op_type = "Identity", .from = kString, .to = kString});
  const Value y = run(session, strings({"été", "", "b"}));
  std::string all(get(ort().GetStringTensorDataLength, y), ' ');
  size_t offsets[3];
  ok(ort().GetStringTensorContent(y, all.data(), all.size(), offsets, 3));
  EXPECT_EQ(all, "étéb");
  EXPECT_THAT(offsets, ElementsAre(0, 5, 5));
  expect_status(ORT_FAIL, "6 bytes", ort().GetStringTensorContent(y, all.data(), 5, offsets, 3));
}

TEST_F(Client, PacksElementsNarrowerThanAByte) {
  constexpr auto kInt4 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4;
  const int64_t to_int4 = 22, to_float = 1;
  const Session narrow =
      open({"Cast", {"x"}, {attribute("to", ORT_OP_ATTR_INT, &to_int4)}, "", kFloat, kInt4});
  const Session widen =
      open({"Cast", {"x"}, {attribute("to", ORT_OP_ATTR_INT, &to_float)}, "", kInt4, kFloat});
  const Value packed = run(narrow, floats({1, -2, 7}));
  EXPECT_THAT(elements<uint8_t>(packed), ElementsAre(0xe1, 0x07));
  const Value unpacked = run(widen, packed);
  EXPECT_THAT(elements<float>(unpacked), ElementsAre(1, -2, 7));
}

TEST_F(Client, AMapHasEachKeyOnceAndInOrder) {
  const Value keys = strings({"b", "a", "b"}), values = floats({1, 2, 3});
  const OrtValue* parts[] = {keys, values};
  const Value map = own(get(ort().CreateValue, parts, 2, ONNX_TYPE_MAP));
  EXPECT_EQ(string_at(own(get(ort().GetValue, map, 0, allocator())), 0), "a");
  const Value sorted = own(get(ort().GetValue, map, 1, allocator()));
  EXPECT_THAT(elements<float>(sorted), ElementsAre(2, 1));
}

TEST_F(Client, GivesASequenceOfMaps) {
  const int64_t labels[] = {7, 3};
  const Session session =
      open({.op_type = "ZipMap",
            .attributes = {attribute("classlabels_int64s", ORT_OP_ATTR_INTS, labels, 2)},
            .domain = "ai.onnx.ml",
            .shape = {-1, 2}});
  const Value maps = run(session, floats({1, 2, 3, 4}, {2, 2}));
  const Value second = own(get(ort().GetValue, maps, 1, allocator()));
  EXPECT_EQ(get(ort().GetValueType, second), ONNX_TYPE_MAP);
  const Value keys = own(get(ort().GetValue, second, 0, allocator()));
  const Value values = own(get(ort().GetValue, second, 1, allocator()));
  EXPECT_THAT(elements<int64_t>(keys), ElementsAre(3, 7));
  EXPECT_THAT(elements<float>(values), ElementsAre(4, 3));
}

TEST_F(Client, ExternalInitializersAreCopied) {
  const char* name = "w";
  const Value w = floats({100, 200});
  const OrtValue* value = w;
  ok(ort().AddExternalInitializers(options, &name, &value, 1));
  const Session session = open({"Add", {"x", "w"}});
  elements<float>(w)[0] = 0;
  const Value y = run(session, floats({1, 2}));
  EXPECT_THAT(elements<float>(y), ElementsAre(101, 202));
}

TEST_F(Client, RunsOnAnotherThreadAfterItsSessionIsReleased) {
  std::promise<OrtStatus*> outcome;
  const RunAsyncCallbackFn report = [](void* outcome, OrtValue**, size_t, OrtStatus* status) {
    static_cast<std::promise<OrtStatus*>*>(outcome)->set_value(status);
  };
  OrtValue* y = nullptr;
  const Value x = floats({1, 2});
  const OrtValue* input = x;
  ok(ort().RunAsync(open({"Neg"}), nullptr, &kInput, &input, 1, &kOutput, 1, &y, report, &outcome));
  ok(outcome.get_future().get());
  const Value owned = own(y);
  EXPECT_THAT(elements<float>(owned), ElementsAre(-1, -2));
}

TEST_F(Client, LogsAndProfiles) {
  std::string log;
  const OrtLoggingFunction sink = [](void* log, OrtLoggingLevel, const char*, const char* id,
                                     const char*, const char* message) {
    *static_cast<std::string*>(log) += std::string(id) + ": " + message;
  };
  ok(ort().SetUserLoggingFunction(options, sink, &log));
  ok(ort().SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_INFO));
  ok(ort().EnableProfiling(options, (testing::TempDir() + "trace").c_str()));
  const Session session = open({"Neg"});
  run(session, floats({1}));
  EXPECT_THAT(log, HasSubstr("test: running on"));

  const std::string path = take_text(get(ort().SessionEndProfiling, session, allocator()));
  std::string trace;
  std::getline(std::ifstream(path), trace);
  EXPECT_THAT(trace, testing::AllOf(HasSubstr("model_run"), HasSubstr(R"("name":"only")")));
  std::filesystem::remove(path);
  EXPECT_EQ(take_text(get(ort().SessionEndProfiling, session, allocator())), "");
}

class Devices : public Client {
 protected:
  void SetUp() override {
    ok(ort().AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
  }
  void TearDown() override { unsetenv("SANDERLING_PROVIDERS"); }

  static std::string place_of(OrtSession* session) {
    const OrtMemoryInfo* place = nullptr;
    ok(ort().SessionGetMemoryInfoForInputs(session, &place, 1));
    return get(ort().MemoryInfoGetName, place);
  }
  void copy(const OrtValue* from, OrtValue* to) {
    ok(ort().CopyTensors(env, &from, &to, nullptr, 1));
  }

  Owned<OrtMemoryInfo> gpu{
      get(ort().CreateMemoryInfo, "WebGPU_Buf", OrtDeviceAllocator, 0, OrtMemTypeDefault),
      ort().ReleaseMemoryInfo};
};

TEST_F(Devices, TheCpuUnlessTheEnvironmentNamesAnother) {
  EXPECT_EQ(place_of(open({"Neg"})), "Cpu");
  setenv("SANDERLING_PROVIDERS", "webgpu", 1);
  EXPECT_EQ(place_of(open({"Neg"})), "WebGPU_Buf");
  expect_status(ORT_INVALID_ARGUMENT, "Tensorrt",
                OrtSessionOptionsAppendExecutionProvider_Tensorrt(options, 0));
}

TEST_F(Devices, OneFromTheList) {
  const OrtEpDevice* const* devices = nullptr;
  const size_t count = get(ort().GetEpDevices, env, &devices);
  EXPECT_STREQ(ort().EpDevice_EpName(devices[0]), "CPUExecutionProvider");
  ok(ort().SessionOptionsAppendExecutionProvider_V2(options, env, &devices[count - 1], 1, nullptr,
                                                    nullptr, 0));
  EXPECT_EQ(place_of(open({"Neg"})), "WebGPU_Buf");
}

TEST_F(Devices, ABindingKeepsTensorsOnTheGpu) {
  ok(ort().SessionOptionsAppendExecutionProvider(options, "WebGPU", nullptr, nullptr, 0));
  const Session session = open({"Neg"});
  const Owned on_gpu(get(ort().CreateAllocator, session, gpu), ort().ReleaseAllocator);
  const Value whole = blank(kFloat, {4}, on_gpu);
  copy(floats({1, 2, 3, 4}), whole);
  // As ONNX Runtime GenAI does, it takes the start of a buffer for a tensor.
  const int64_t length = 2;
  const Value start = own(get(ort().CreateTensorWithDataAsOrtValue, gpu,
                              get(ort().GetTensorMutableData, whole), 8, &length, 1, kFloat));

  const Owned binding(get(ort().CreateIoBinding, session), ort().ReleaseIoBinding);
  ok(ort().BindInput(binding, "x", start));
  ok(ort().BindOutputToDevice(binding, "y", gpu));
  ok(ort().RunWithBinding(session, nullptr, binding));
  OrtValue** results = nullptr;
  ASSERT_EQ(get(ort().GetBoundOutputValues, binding, allocator(), &results), 1);
  const Value y = own(results[0]);
  ok(ort().AllocatorFree(allocator(), static_cast<void*>(results)));
  EXPECT_STREQ(get(ort().MemoryInfoGetName, get(ort().GetTensorMemoryInfo, y)), "WebGPU_Buf");

  ok(ort().BindInput(binding, "x", floats({-8, -9})));
  ok(ort().BindOutput(binding, "y", start));
  ok(ort().RunWithBinding(session, nullptr, binding));
  const Value two = floats({0, 0}), four = floats({0, 0, 0, 0});
  copy(y, two);
  copy(whole, four);
  EXPECT_THAT(elements<float>(two), ElementsAre(-1, -2));
  EXPECT_THAT(elements<float>(four), ElementsAre(8, 9, 3, 4));
}

class CustomOperators : public Client {
 protected:
  void SetUp() override { ok(ort().RegisterCustomOpsLibrary_V2(options, TEST_OPERATORS)); }

  static Single keep_over(float least, std::vector<const char*> inputs = {"x"}) {
    return {"KeepOver", std::move(inputs), {attribute("least", ORT_OP_ATTR_FLOAT, &least)}, "test"};
  }
};

TEST_F(CustomOperators, GiveShapesThatTheDataDecides) {
  const Value kept = run(open(keep_over(1)), floats({3, 0, 2}));
  EXPECT_THAT(elements<float>(kept), ElementsAre(3, 2));
  const Value shifted = run(open(keep_over(1, {"x", "w"})), floats({0, 2}));
  EXPECT_THAT(elements<float>(shifted), ElementsAre(12));
}

TEST_F(CustomOperators, AreChosenByTheirInputsTypes) {
  Single node = keep_over(0);
  node.from = node.to = kInt64;
  const Value x = blank(kInt64, {1});
  elements<int64_t>(x)[0] = int64_t{1} << 40;
  const Value y = run(open(node), x);
  EXPECT_THAT(elements<int64_t>(y), ElementsAre(int64_t{1} << 40));

  node = keep_over(0);
  node.from = kString;
  OrtValue* none = nullptr;
  expect_status(ORT_INVALID_ARGUMENT, "these types", try_to_run(open(node), strings({"a"}), &none));
}

TEST_F(CustomOperators, FailWithTheirNodesName) {
  OrtValue* y = nullptr;
  expect_status(ORT_INVALID_ARGUMENT, "'only' (KeepOver): nothing is left",
                try_to_run(open(keep_over(5)), floats({1}), &y));
  OrtSession* none = nullptr;
  expect_status(ORT_INVALID_GRAPH, "3 inputs", try_to_open(keep_over(0, {"x", "w", "w"}), &none));
  expect_status(ORT_RUNTIME_EXCEPTION, "suffix", try_to_open({"Append", {"x"}, {}, "test"}, &none));

  const Session session = open(
      {"Append", {"x"}, {attribute("suffix", ORT_OP_ATTR_STRING, "!")}, "test", kString, kString});
  expect_status(ORT_RUNTIME_EXCEPTION, "'only' (Append): a string is empty",
                try_to_run(session, strings({""}), &y));
  EXPECT_EQ(string_at(run(session, strings({"a", "b"})), 1), "b!");
}

}  // namespace
}  // namespace client
