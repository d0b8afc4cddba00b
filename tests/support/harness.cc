#include "support/harness.h"

namespace sanderling::test {
namespace {

/// A graph that passes the first output of `build`, and `extras` more arguments, to `rest`.
Build followed_by(const Build& build, size_t extras, const Build& rest) {
  return [=](const Values& arguments) {
    Graph& graph = arguments[0].graph();
    const auto first_extra = arguments.end() - static_cast<ptrdiff_t>(extras);
    Values outputs = build(graph, {arguments.begin(), first_extra});
    Values passed = {outputs[0]};
    passed.insert(passed.end(), first_extra, arguments.end());
    outputs[0] = rest(graph, passed)[0];
    return outputs;
  };
}

Args extended(Args args, const Args& more) {
  args.insert(args.end(), more.begin(), more.end());
  return args;
}

}  // namespace

std::vector<DType> SettingTest::float_types() {
  if (on_gpu()) return {F32, F16, BF16};
  return {F32, F16, BF16, F64};
}

std::vector<DType> SettingTest::integer_types() {
  if (on_gpu()) return {I8, U8, I32, U32, I64};
  return {I8, U8, I16, U16, I32, U32, I64, U64};
}

std::vector<DType> SettingTest::number_types() {
  std::vector<DType> types = float_types();
  for (DType type : integer_types()) types.push_back(type);
  return types;
}

std::vector<DType> SettingTest::storage_types() { return {F32, F16, BF16, Bool, I8, I32, I64}; }

void SettingTest::check(const Args& args, const Build& build, const Tolerance& tolerance,
                        Caller caller) {
  Model(GetParam(), build, {.tolerance = tolerance}).check(args, caller);
}

void SettingTest::check_in_context(const Args& args, const Build& build, Caller caller) {
  using enum View;
  for (View view : {Transposed, Rotated, Aligned, Misaligned, Backwards, Repeated}) {
    Args viewed;
    for (const Arg& arg : args) viewed.push_back(arg.viewed(view));
    check(viewed, build, {}, caller);
  }

  const TensorType result = result_types(args, build)[0];
  const Index shape = values_of(result.shape);
  const Build pointwise = followed_by(build, 2, [](Value y, Value scale, Value residual) {
    return maximum(y * scale, -1) + residual;
  });
  const Args pointwise_args =
      extended(args, {Arg(result.dtype, {shape.back()}).constant(), Arg(result.dtype, shape)});
  check(pointwise_args, pointwise, {}, caller);
  Model(GetParam(), pointwise, {.optimize = false}).check(pointwise_args, caller);
  if (GetParam() == Setting::WebGpu)
    Model(GetParam(), pointwise, {.drafts = true}).check(pointwise_args, caller);

  const DType other_type = result.dtype == F32 ? F16 : F32;
  const Build retyped = followed_by(build, 0, [=](Value y) { return cast(y, other_type); });
  check(args, retyped, {.relative = 2e-3}, caller);

  const int last = static_cast<int>(shape.size()) - 1;
  for (const auto& [axis, neighbour] : {std::pair(0, 1), std::pair(last, 3), std::pair(last, 4)}) {
    const Build joined = followed_by(
        build, 1, [axis](Value y, Value other) { return concat({other, y, other}, axis); });
    check(extended(args, {Arg(result.dtype, with(shape, axis, neighbour))}), joined, {}, caller);
  }
}

void SettingTest::check_runs(const std::vector<Args>& runs, const Build& build, Caller caller) {
  Model model(GetParam(), build);
  for (const Args& args : runs) model.check(args, caller);
  if (model.statistics().compiles != 1) {
    ADD_FAILURE_AT(caller.file_name(), static_cast<int>(caller.line()))
        << "compiled " << model.statistics().compiles << " times";
  }
}

std::vector<Setting> and_cuda(std::vector<Setting> settings) {
  if (std::getenv("SANDERLING_TEST_CUDA")) settings.push_back(Setting::Cuda);
  return settings;
}

std::vector<Setting> every_setting() {
  using enum Setting;
  return and_cuda({Cpu, WebGpu, WebGpuDefaultLimits, CudaCompiled});
}

std::string setting_name(const testing::TestParamInfo<Setting>& info) {
  return name_of(info.param);
}

void PrintTo(Setting setting, std::ostream* stream) { *stream << name_of(setting); }

}  // namespace sanderling::test
