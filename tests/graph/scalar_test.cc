#include "base/scalar.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graph/program.h"

namespace sanderling {
namespace {

using enum DType;

double rounded(double value, DType type) {
  return to_real(cast_scalar(from_real(value), F64, type));
}

TEST(Scalar, EveryCodeOfANarrowFloatSurvivesALoadAndAStore) {
  for (const DType type : {F16, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0, F4E2M1}) {
    for (uint32_t code = 0; code < 1U << bits_of(type); ++code) {
      const Scalar value = load_scalar(type, &code);
      uint32_t stored = 0;
      store_scalar(type, value, &stored);
      if (std::isnan(to_real(value))) {
        ASSERT_TRUE(std::isnan(to_real(load_scalar(type, &stored)))) << name_of(type);
      } else {
        ASSERT_EQ(stored, code) << name_of(type);
      }
    }
  }
}

TEST(Scalar, NarrowFloatsHaveTheirPublishedRanges) {
  EXPECT_EQ(to_real(highest_of(F16)), 65504);
  EXPECT_EQ(to_real(highest_of(F8E4M3FN)), 448);
  EXPECT_EQ(to_real(highest_of(F8E4M3FNUZ)), 240);
  EXPECT_EQ(to_real(highest_of(F8E5M2)), 57344);
  EXPECT_EQ(to_real(highest_of(F8E5M2FNUZ)), 57344);
  EXPECT_EQ(to_real(lowest_of(F4E2M1)), -6);
  EXPECT_EQ(lowest_of(I4), -8);
  EXPECT_EQ(highest_of(U2), 3);
}

TEST(Scalar, RoundsToNearestEven) {
  EXPECT_EQ(rounded(2049, F16), 2048);
  EXPECT_EQ(rounded(2051, F16), 2052);
  EXPECT_EQ(rounded(0x1p-25, F16), 0);
  EXPECT_EQ(rounded(0x1.1p-25, F16), 0x1p-24);
  EXPECT_EQ(rounded(65519, F16), 65504);
  EXPECT_EQ(rounded(65520, F16), INFINITY);
  EXPECT_TRUE(std::isnan(rounded(1000, F8E4M3FN)));
  EXPECT_EQ(rounded(1000, F4E2M1), 6);
}

TEST(Scalar, IntegerOpcodesAreDefinedEverywhere) {
  EXPECT_EQ(evaluate(Opcode::Div, I64, I64, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(evaluate(Opcode::Div, I32, I32, -7, 2), -3);
  EXPECT_EQ(evaluate(Opcode::Rem, I32, I32, -7, 0), 0);
  EXPECT_EQ(evaluate(Opcode::Add, U8, U8, 200, 100), 44);
  EXPECT_EQ(evaluate(Opcode::ShiftLeft, U64, U64, 1, 64), 0);
  EXPECT_EQ(evaluate(Opcode::Less, Bool, U64, 1, -1), 1);
  EXPECT_EQ(cast_scalar(from_real(NAN), F32, I32), 0);
  EXPECT_EQ(cast_scalar(from_real(-1e30), F32, I64), INT64_MIN);
}

}  // namespace
}  // namespace sanderling
