#pragma once

#include "providers/cpu/product.h"

namespace sanderling::cpu {

/// A Product whose rows are those of operand 0.
class MatMul : public Product {
 public:
  explicit MatMul(const Spec& spec) : MatMul(spec, describe(spec)) {}

 protected:
  MatMul(const Spec& spec, const Problem& problem)
      : Product(spec, problem), a_(with_merged_rows(spec.operands[0])), rows_(problem.rows) {}

 private:
  static Problem describe(const Spec& spec);
  void locate(const Call& call, int64_t matrix, int64_t first_row, int64_t rows,
              const std::byte** table, std::byte* scratch) const final;

  View a_;
  int64_t rows_;
};

}  // namespace sanderling::cpu
