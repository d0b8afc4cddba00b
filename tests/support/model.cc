#include "support/model.h"

#include <gtest/gtest.h>
#include <fstream>

#include <cmath>
#include <random>

#include "providers/cpu/provider.h"
#include "providers/cuda/provider.h"
#include "providers/webgpu/native/devices.h"
#include "runtime/engine.h"
#include "support/cuda_compiled.h"
#include "support/reference.h"

namespace sanderling::test {
namespace {

/// The same when a test runs alone, and different between settings, so that a recycled buffer never
/// happens to hold the right answer.
uint64_t next_seed() {
  static std::string current_test;
  static uint64_t seed = 0;
  const auto* info = testing::UnitTest::GetInstance()->current_test_info();
  const std::string test = text("{}.{}", info->test_suite_name(), info->name());
  if (std::exchange(current_test, test) != test) {
    seed = 0;
    for (char letter : test) seed = seed * 131 + letter;
  }
  return ++seed;
}

/// With SANDERLING_SAVE_SHADERS, each WGSL shader that is compiled goes into that folder.
Log log_for(Setting setting) {
  const char* folder = std::getenv("SANDERLING_SAVE_SHADERS");
  if (!folder || setting == Setting::Cuda || setting == Setting::CudaCompiled) return {};
  const auto save = [folder](LogLevel, const std::string& line) {
    if (!line.starts_with("compiling")) return;
    const std::string code = line.substr(line.find('\n') + 1);
    std::ofstream(text("{}/{:016x}.wgsl", folder, std::hash<std::string>()(code))) << code;
  };
  return {LogLevel::Verbose, save};
}

std::unique_ptr<Provider> make_gpu(Setting setting, const ProviderContext& context,
                                   const ModelOptions& how) {
  if (setting == Setting::CudaCompiled) return make_cuda_compiler(context);
  if (setting == Setting::Cuda) return cuda::start_provider(context, {});
  std::map<std::string, std::string> options;
  if (setting == Setting::WebGpuDefaultLimits) options["limits"] = "default";
  if (how.drafts) options["kernels"] = "drafts";
  options["tuning"] = how.tunes ? "1" : "0";
  std::unique_ptr<Provider> provider = webgpu::start_provider(context, options);
  // Keeps the device and its pipelines from one test to the next. Never destroyed, since the driver
  // may be gone by the time that statics are.
  static auto* devices = new std::map<Setting, std::shared_ptr<DeviceMemory>>;
  devices->emplace(setting, provider->memory());
  return provider;
}

/// A graph of fixed shapes in which every argument is an input, so that nothing is folded.
struct PlainGraph {
  PlainGraph(const Args& args, const std::vector<Tensor>& tensors, const Build& build) {
    Values arguments;
    for (int i = 0; i < std::ssize(args); ++i) {
      const TensorType type = {tensors[i].dtype(), to_shape(tensors[i].shape())};
      arguments.push_back(args[i].view_of(graph.add(op::Input{i, type}, {})));
    }
    graph.outputs = build(graph, arguments);
  }

  Constants constants{reference_evaluator()};
  Graph graph{constants};
};

std::vector<Tensor> generate(const Args& args) {
  std::vector<Tensor> tensors;
  for (const Arg& arg : args) tensors.push_back(arg.generate(next_seed()));
  return tensors;
}

/// The arguments that are fed, and hold random floats.
std::vector<size_t> disturbable(const Args& args, const std::vector<Tensor>& tensors) {
  std::vector<size_t> found;
  for (size_t i = 0; i < args.size(); ++i) {
    const Arg& arg = args[i];
    if (is_float(arg.dtype) && bits_of(arg.dtype) >= 16 && !arg.is_constant &&
        arg.pattern.empty() && tensors[i].size() > 0) {
      found.push_back(i);
    }
  }
  return found;
}

Tensor with_element(const Tensor& tensor, size_t index, double value) {
  Array array(tensor);
  array.elements[index] = from_real(value);
  return array.tensor();
}

/// One stage, with a register for each argument that is not a constant and then for each output.
class LambdaFrontEnd : public FrontEnd {
 public:
  LambdaFrontEnd(Args args, std::vector<Tensor> tensors, Build build)
      : args_(std::move(args)), first_tensors_(std::move(tensors)), build_(std::move(build)) {
    for (const Arg& arg : args_) {
      if (!arg.is_constant) info_.inputs.push_back({text("x{}", info_.inputs.size()), arg.dtype});
    }
    const PlainGraph plain(args_, first_tensors_, build_);
    for (Value output : plain.graph.outputs) {
      outputs_.push_back(static_cast<int>(info_.inputs.size() + outputs_.size()));
      info_.outputs.push_back({text("y{}", info_.outputs.size()), output.dtype()});
    }
  }

  const ModelInfo& info() const override { return info_; }
  std::vector<Register> registers() const override {
    return std::vector<Register>(info_.inputs.size() + outputs_.size());
  }
  const std::vector<int>& output_registers() const override { return outputs_; }

  Task<Stage> trace(Tracer& tracer, int /*entry*/) const override {
    Graph& graph = tracer.graph();
    graph.origins = {&origin_};
    Values arguments;
    int input = 0;
    for (size_t i = 0; i < args_.size(); ++i) {
      const Arg& arg = args_[i];
      const Value fed = arg.is_constant ? constant(graph, weight(i)) : tracer.read(input++);
      arguments.push_back(arg.view_of(fed));
    }
    const Values outputs = build_(graph, arguments);
    for (size_t i = 0; i < outputs.size(); ++i) tracer.write(outputs_[i], outputs[i]);
    co_return tracer.finish(Stage::kEnd);
  }

  const Tensor& weight(size_t argument) const { return first_tensors_[argument]; }

 private:
  Args args_;
  std::vector<Tensor> first_tensors_;
  Build build_;
  Origin origin_ = {"test", "Test"};
  ModelInfo info_;
  std::vector<int> outputs_;
};

}  // namespace

const char* name_of(Setting setting) {
  constexpr const char* kNames[] = {"cpu", "webgpu", "webgpu_default", "nvrtc", "cuda"};
  return kNames[static_cast<int>(setting)];
}

struct Model::State {
  Setting setting;
  Build build;
  ModelOptions options;

  Counters statistics, stand_in_statistics;
  Constants constants{cpu::make_evaluator()};
  ProviderContext context = {.constants = &constants,
                             .log = log_for(setting),
                             .threads = 3,
                             .statistics = &statistics,
                             .optimize = options.optimize};
  ProviderContext stand_in_context = {.constants = &constants, .statistics = &stand_in_statistics};
  std::unique_ptr<Provider> cpu, gpu;
  std::optional<LambdaFrontEnd> front_end;
  std::optional<Engine> engine;
  std::optional<Engine> stand_in;  // that computes where `engine` only compiles
  std::vector<Tensor> tensors;     // of the latest run, one for each argument

  void start(const Args& args) {
    cpu = cpu::make_provider(context);
    if (setting != Setting::Cpu) gpu = make_gpu(setting, context, options);
    front_end.emplace(args, tensors, build);
    engine.emplace(*front_end, context,
                   EngineOptions{.primary = gpu ? gpu.get() : cpu.get(),
                                 .cpu = cpu.get(),
                                 .optimize = options.optimize,
                                 .cpu_fallback = options.cpu_fallback || !gpu});
    if (setting != Setting::CudaCompiled) return;
    stand_in.emplace(*front_end, stand_in_context,
                     EngineOptions{cpu.get(), cpu.get(), options.optimize, true});
  }

  std::vector<Tensor> run(const Args& args, const std::vector<Tensor>& fed) {
    RunRequest request = {.registers = front_end->registers()};
    request.stays_on_device.resize(front_end->output_registers().size());
    size_t input = 0;
    for (size_t i = 0; i < args.size(); ++i) {
      if (args[i].is_constant) continue;
      request.registers[input++] = {.value = fed[i], .dynamic_axes = args[i].dynamic_axes};
    }
    if (stand_in) engine->run(request).get();
    std::vector<Tensor> outputs;
    for (const AnyValue& output : (stand_in ? stand_in : engine)->run(std::move(request)).get()) {
      outputs.push_back(std::get<Tensor>(output));
    }
    return outputs;
  }

  std::string differences(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                          const std::vector<Tensor>& undisturbed) const {
    std::string problems;
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto problem = difference(actual.at(i), expected[i], options.tolerance, undisturbed[i]);
      if (problem) problems += text("output {} {}\n", i, *problem);
    }
    return problems;
  }

  /// Runs again, each time with one element of one input replaced.
  std::string differences_when_disturbed(const Args& args, const Graph& plain,
                                         const std::vector<Tensor>& undisturbed) {
    const std::vector<size_t> candidates = disturbable(args, tensors);
    if (!options.disturb || stand_in || candidates.empty()) return "";
    std::mt19937_64 random(next_seed());
    for (double value : {1e6, double{INFINITY}, double{NAN}}) {
      const size_t which = candidates[random() % candidates.size()];
      const size_t index = random() % tensors[which].size();
      // The reference rounds 16-bit floats after each op, and so makes errors of its own.
      if (std::isfinite(value) ? bits_of(args[which].dtype) == 16 : args[which].is_finite) continue;
      if (random() % 2 == 0) value = -value;
      std::vector<Tensor> fed = tensors;
      fed[which] = with_element(fed[which], index, value);
      const std::string problems =
          differences(run(args, fed), run_reference(plain, fed), undisturbed);
      if (problems.empty()) continue;
      return text("with {} as element {} of argument {}, {}", value, index, which, problems);
    }
    return "";
  }
};

Model::Model(Setting setting, Build build, ModelOptions options)
    : state_(new State{setting, std::move(build), options}) {}

Model::~Model() = default;

std::vector<Tensor> Model::run(const Args& args) {
  State& state = *state_;
  state.tensors = generate(args);
  if (!state.engine) state.start(args);
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].is_constant) state.tensors[i] = state.front_end->weight(i);
  }
  return state.run(args, state.tensors);
}

void Model::check(const Args& args, Caller caller) {
  std::string problems;
  try {
    const std::vector<Tensor> actual = run(args);
    const PlainGraph plain(args, state_->tensors, state_->build);
    const std::vector<Tensor> expected = run_reference(plain.graph, state_->tensors);
    problems = state_->differences(actual, expected, expected);
    if (problems.empty())
      problems = state_->differences_when_disturbed(args, plain.graph, expected);
    if (problems.empty()) return;
    for (const StepInfo& step : steps()) {
      problems += text("step: {} by {} gives {}\n", step.op, step.kernel, step.type);
    }
  } catch (const Error& error) {
    problems = text("{}: {}\n", name_of(error.code()), error.what());
  }
  for (const Arg& arg : args) problems += text("argument: {}\n", arg.text());
  ADD_FAILURE_AT(caller.file_name(), static_cast<int>(caller.line())) << problems;
}

std::vector<StepInfo> Model::steps() const { return state_->engine.value().steps(); }

std::vector<std::string> Model::ops() const {
  std::vector<std::string> names;
  for (const StepInfo& step : steps()) names.push_back(step.op);
  return names;
}

Statistics Model::statistics() const { return state_->statistics.now(); }

std::vector<TensorType> result_types(const Args& args, const Build& build) {
  const PlainGraph plain(args, generate(args), build);
  std::vector<TensorType> types;
  for (Value output : plain.graph.outputs) types.push_back(output.type());
  return types;
}

}  // namespace sanderling::test
