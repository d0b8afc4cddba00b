// The arguments and the graph of one BlockMatMul or ExpertMatMul.
#pragma once

#include <cmath>
#include <random>

#include "support/model.h"

namespace sanderling::test {

/// The integer tiles may be off by one in the sum for a strip, which is some hundreds or more.
constexpr Tolerance kOneInEachStrip = {3e-3};

struct BlockProduct {
  int64_t rows, depth, columns;
  int bits = 4;
  int64_t block = 32;
  DType zero_type = DType::Undefined;
  bool may_round = false;

  Args args(DType type) const {
    const int64_t blocks = (depth + block - 1) / block;
    Args all = {Arg(type, {rows, depth}),
                Arg(DType::U8, {columns, blocks, block * bits / 8}).constant(),
                Arg(type, {columns, blocks}).between(-0.1, 0.1).constant()};
    if (may_round) all[0] = all[0].values(unchanged_by_rounding());
    if (zero_type != DType::Undefined) {
      all.push_back(Arg(zero_type, {columns, blocks}).between(0, (1 << bits) - 1).constant());
    }
    return all;
  }

  /// Each strip of 32 has 8-bit integers, 127 among them, times a power of two of its own.
  std::vector<double> unchanged_by_rounding() const {
    std::minstd_rand random(1);
    std::vector<double> elements;
    for (int64_t i = 0; i < rows * depth; ++i) {
      const int64_t k = i % depth;
      const int integer = k % 32 == 0 ? 127 : static_cast<int>(random() % 255) - 127;
      elements.push_back(std::ldexp(integer, -5 - static_cast<int>((i / depth + k / 32) % 5)));
    }
    return elements;
  }

  Build build() const {
    const op::BlockMatMul product{bits, block, zero_type != DType::Undefined, may_round};
    return [product](const Values& in) { return in[0].graph().add(product, in); };
  }
};

/// With 0 bits, the weights are floats.
struct ExpertProduct {
  BlockProduct each;
  int64_t experts;
  bool biased = true;

  Args args(DType type) const {
    Args all = each.args(type);
    if (each.bits == 0) all = {all[0], Arg(type, {each.columns, each.depth}).constant()};
    for (Arg& weights : std::span(all).subspan(1)) weights.shape = join({experts}, weights.shape);
    all.push_back(Arg(DType::I64, {each.rows}).between(0, static_cast<double>(experts - 1)));
    if (biased) all.push_back(Arg(type, {experts, each.columns}).constant());
    return all;
  }

  Build build() const {
    const op::ExpertMatMul product{
        {each.bits, each.block, each.zero_type != DType::Undefined, each.may_round}, biased};
    return [product](const Values& in) { return in[0].graph().add(product, in); };
  }
};

}  // namespace sanderling::test
