// Takes a kernel's result a part at a time, while it is in cache, through the epilogue to its
// place.
#pragma once

#include "providers/cpu/kernel.h"
#include "providers/cpu/pointwise.h"
#include "providers/cpu/program_front.h"
#include "providers/cpu/simd/rescale.h"
#include "providers/cpu/simd/tiles.h"

namespace sanderling::cpu {

class Epilogue {
 public:
  /// What the kernel can do by itself.
  enum Ability : uint8_t {
    OnlyScratch,  // it writes whole vectors or dense rows, so never into the result
    WritesRows,
    Finishes,  // it also applies a Finish
  };

  /// Where a kernel is to put a part, and what it is to do on the way.
  struct Target {
    std::byte* data;
    int64_t stride;  // in elements
    Finish finish;
    /// A kernel of bytes may leave `zero` times these in each row of its sums.
    int32_t zero = 0;
    const int32_t* column_sums = nullptr;
  };

  /// The result's `column_axes` are the columns, and the others number the rows.
  static bool fits(const Spec& spec, std::span<const int> column_axes);
  Epilogue(const Spec& spec, std::span<const int> column_axes, DType computed, Ability ability);
  /// With the last axis as the columns.
  Epilogue(const Spec& spec, DType computed, Ability ability);

  /// Whether parts go straight into the result, with nothing left to do.
  bool is_direct() const { return !rest_ && !rescaling_; }
  int64_t scratch_bytes() const { return rest_ ? rest_->scratch_bytes() : 0; }

  /// `buffer` has room for the part in rows of `width` elements, unless is_direct().
  Target target(const Call& call, const Rectangle& part, std::byte* buffer, int64_t width) const;
  void complete(const Call& call, const Rectangle& part, const Target& target,
                std::byte* scratch) const;

 private:
  void take_finish(Front& front);
  void take_rescaling(Front& front);
  void take_residual(Front& front);
  Plane result_plane(const Call& call, const Rectangle& part) const;

  int last_own_;  // the operand before the epilogue's input 1
  int64_t computed_bytes_;
  int64_t rest_bytes_;  // of an element that the rest starts from
  int64_t result_stride_ = 0;
  Finish finish_;
  std::vector<int> term_operands_;
  std::optional<Rescaling> rescaling_;
  /// A scale and a bias, each from an operand or else a number.
  std::array<std::optional<int>, 2> factor_operands_;
  std::array<float, 2> factor_numbers_ = {1, 0};
  std::optional<int> integer_bias_operand_;
  int residual_operand_ = 0;
  Rescale rescale_ = rescale_kernel();
  std::optional<Pointwise> rest_;
};

}  // namespace sanderling::cpu
