// What a run costs through each interface, with a model that does next to nothing:
// overhead MODEL LIBONNXRUNTIME...
#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "sanderling/session.h"

namespace {

/// Negates the input, and returns the output's first element.
using Run = std::function<float()>;
float input[] = {2};
constexpr int64_t kLength = 1;

Run through_our_own(const char* model) {
  using namespace sanderling;
  const auto session =
      std::make_shared<Session>(model, SessionOptions{.providers = {{"cpu"}}, .threads = 1});
  return [session] {
    const Tensor x = Tensor::view_of(DType::F32, {kLength}, Device(), input);
    return session->run({{"x", x}})[0].elements<float>()[0];
  };
}

Run through_the_c_api(const char* model, const char* library) {
  void* base = dlsym(dlopen(library, RTLD_NOW), "OrtGetApiBase");
  if (!base) throw std::runtime_error(dlerror());
  const OrtApi* ort = reinterpret_cast<decltype(&OrtGetApiBase)>(base)()->GetApi(ORT_API_VERSION);
  const auto check = [ort](OrtStatus* status) {
    if (status) throw std::runtime_error(ort->GetErrorMessage(status));
  };
  OrtEnv* env = nullptr;
  OrtSessionOptions* options = nullptr;
  OrtSession* session = nullptr;
  OrtMemoryInfo* place = nullptr;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "", &env));
  check(ort->CreateSessionOptions(&options));
  check(ort->SetIntraOpNumThreads(options, 1));
  check(ort->CreateSession(env, model, options, &session));
  check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &place));
  return [=] {
    const char *input_name = "x", *output_name = "y";
    OrtValue *x = nullptr, *y = nullptr;
    void* elements = nullptr;
    check(ort->CreateTensorWithDataAsOrtValue(place, input, sizeof input, &kLength, 1,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
    check(ort->Run(session, nullptr, &input_name, &x, 1, &output_name, 1, &y));
    check(ort->GetTensorMutableData(y, &elements));
    const float first = *static_cast<float*>(elements);
    ort->ReleaseValue(x);
    ort->ReleaseValue(y);
    return first;
  };
}

/// In the quickest of some rounds.
double microseconds_of(const Run& run) {
  constexpr int kRounds = 20, kRuns = 5000;
  std::chrono::duration<double, std::micro> least = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kRuns; ++i) {
      if (run() != -input[0]) throw std::runtime_error("the output is wrong");
    }
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count() / kRuns;
}

}  // namespace

int main(int count, char** arguments) {
  std::printf("%5.2f µs  Session::run\n", microseconds_of(through_our_own(arguments[1])));
  for (const char* library : std::span(arguments, count).subspan(2)) {
    std::printf("%5.2f µs  %s\n", microseconds_of(through_the_c_api(arguments[1], library)),
                library);
  }
}
