// Runs a graph that a lambda builds on a provider, and holds it against the reference:
//
//   Model model(Setting::WebGpu, [](Value x, Value w) { return matmul(x, w); });
//   model.check({Arg(F32, {5, 3}).dynamic({0}), Arg(F32, {3, 7}).constant()});
//   model.check({Arg(F32, {9, 3}).dynamic({0}), Arg(F32, {3, 7}).constant()});
//   EXPECT_EQ(model.statistics().compiles, 1);
#pragma once

#include <memory>
#include <source_location>

#include "graph/build.h"
#include "sanderling/info.h"
#include "support/arg.h"
#include "support/compare.h"

namespace sanderling::test {

/// CudaCompiled needs no GPU: it plans and compiles as the CUDA provider does, and takes its
/// results from the CPU.
enum class Setting { Cpu, WebGpu, WebGpuDefaultLimits, CudaCompiled, Cuda };

/// "cpu", "webgpu", "webgpu_default", "nvrtc" or "cuda".
const char* name_of(Setting setting);

using Values = std::vector<Value>;

/// Makes a graph's outputs, a Value or Values, from its arguments: one to four Values each by
/// itself, a `const Values&`, or for a graph that has none the `Graph&`.
class Build {
 public:
  template <class F>
  Build(F f)  // NOLINT(google-explicit-constructor)
      : function_([f]([[maybe_unused]] Graph& graph, [[maybe_unused]] const Values& x) {
          if constexpr (std::is_invocable_v<F, Graph&>) {
            return Values{f(graph)};
          } else if constexpr (std::is_invocable_v<F, Value>) {
            return Values{f(x.at(0))};
          } else if constexpr (std::is_invocable_v<F, Value, Value>) {
            return Values{f(x.at(0), x.at(1))};
          } else if constexpr (std::is_invocable_v<F, Value, Value, Value>) {
            return Values{f(x.at(0), x.at(1), x.at(2))};
          } else if constexpr (std::is_invocable_v<F, Value, Value, Value, Value>) {
            return Values{f(x.at(0), x.at(1), x.at(2), x.at(3))};
          } else {
            return Values{f(x)};
          }
        }) {}

  Values operator()(Graph& graph, const Values& arguments) const {
    return function_(graph, arguments);
  }

 private:
  std::function<Values(Graph&, const Values&)> function_;
};

struct ModelOptions {
  Tolerance tolerance;
  bool optimize = true;
  bool cpu_fallback = false;
  /// Whether `check` also runs with an outlier, an infinity and a NaN among the random inputs.
  bool disturb = true;
  /// On WebGPU, the kernels that stand in while a browser compiles the usual ones.
  bool drafts = false;
  /// On WebGPU, whether kernels are raced.
  bool tunes = false;
};

/// The line of the test that failures are reported at.
using Caller = std::source_location;

/// One engine. Its first run settles the constants, and which arguments are constants or views.
/// Every run draws new inputs, from a seed that depends only on the test and the run's place in it.
class Model {
 public:
  Model(Setting setting, Build build, ModelOptions options = {});
  ~Model();

  /// Runs the graph, and fails the test if it throws or departs from the reference. That computes
  /// the graph as it was built, so every pass and kernel is held to what the plain form does with
  /// infinities and NaN, and to what each output depends on.
  void check(const Args& args, Caller caller = Caller::current());
  /// Only runs it.
  std::vector<Tensor> run(const Args& args);

  std::vector<StepInfo> steps() const;
  /// StepInfo::op of each step.
  std::vector<std::string> ops() const;
  Statistics statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The types of a graph's outputs.
std::vector<TensorType> result_types(const Args& args, const Build& build);

}  // namespace sanderling::test
