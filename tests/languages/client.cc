// Uses ONNX Runtime's C++ header, and prints what a model makes of a diagonal line: client MODEL
#include <onnxruntime_cxx_api.h>

#include <iostream>

int main(int, char** arguments) {
  Ort::Env env;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  Ort::Session session(env, arguments[1], options);
  const std::string input = session.GetInputNames()[0], output = session.GetOutputNames()[0];
  std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  shape[0] = 1;

  std::vector<float> pixels(32 * 32);
  for (size_t i = 0; i < 32; ++i) pixels[33 * i] = 1;
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::IoBinding binding(session);
  binding.BindInput(input.c_str(), Ort::Value::CreateTensor(memory, pixels.data(), pixels.size(),
                                                            shape.data(), shape.size()));
  binding.BindOutput(output.c_str(), memory);
  session.Run(Ort::RunOptions(), binding);

  const Ort::Value scores = std::move(binding.GetOutputValues()[0]);
  std::cout << Ort::GetBuildInfoString() << "\n";
  for (size_t i = 0; i < scores.GetTensorTypeAndShapeInfo().GetElementCount(); ++i) {
    std::cout << scores.GetTensorData<float>()[i] << " ";
  }
}
