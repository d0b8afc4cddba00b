// Tests that run in every setting. Each is named Suite.Case/setting, so that
// --gtest_filter='Conv.*/webgpu*' picks one op on one provider. A missing GPU fails them.
#pragma once

#include <gtest/gtest.h>

#include "support/model.h"

namespace sanderling::test {

using enum DType;

class SettingTest : public testing::TestWithParam<Setting> {
 protected:
  static bool on_gpu() { return GetParam() != Setting::Cpu; }

  /// The types that this setting must compute in without help from another provider.
  static std::vector<DType> float_types();
  static std::vector<DType> integer_types();
  static std::vector<DType> number_types();
  /// One of each width and of each way of being stored, for ops that only move elements.
  static std::vector<DType> storage_types();

  /// Holds one run of a new engine against the reference.
  static void check(const Args& args, const Build& build, const Tolerance& tolerance = {},
                    Caller caller = Caller::current());
  /// The same with an op among neighbours: reading each kind of view, followed by pointwise work,
  /// as a part of a Concat, and unoptimised.
  static void check_in_context(const Args& args, const Build& build,
                               Caller caller = Caller::current());
  /// Holds each run of one engine against the reference. It must compile only once.
  static void check_runs(const std::vector<Args>& runs, const Build& build,
                         Caller caller = Caller::current());
};

std::string setting_name(const testing::TestParamInfo<Setting>& info);
void PrintTo(Setting setting, std::ostream* stream);

/// These, and Cuda if SANDERLING_TEST_CUDA is set, as it is by `make test-cuda`.
std::vector<Setting> and_cuda(std::vector<Setting> settings);
std::vector<Setting> every_setting();

/// Declares a suite for TEST_P.
#define SUITE_IN_EVERY_SETTING(Suite)  \
  class Suite : public SettingTest {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(every_setting()), setting_name)

}  // namespace sanderling::test
