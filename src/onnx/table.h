// The table of operators. Each file in ops/ has the rows of one family.
#pragma once

#include <climits>
#include <span>

#include "onnx/context.h"

namespace sanderling::onnx {

class Expansion;

/// The newest opset of the default domain that the table knows.
constexpr int64_t kNewestOpset = 29;
constexpr int kMany = INT_MAX;

struct Arity {
  constexpr Arity(int count) : least(count), most(count) {}  // NOLINT(google-explicit-constructor)
  constexpr Arity(int least, int most) : least(least), most(most) {}
  int least, most;
};

/// What an operator means, as a function in one of three forms.
struct Lowering {
  template <class F>
  constexpr Lowering(F function) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_invocable_v<F, Expansion&>) {
      expand = function;
    } else if constexpr (std::is_void_v<std::invoke_result_t<F, Context&>>) {
      give_outputs = function;
    } else {
      return_output = function;
    }
  }
  Value (*return_output)(Context&) = nullptr;
  void (*give_outputs)(Context&) = nullptr;
  /// Runs once, as the model is loaded. For operators with subgraphs.
  void (*expand)(Expansion&) = nullptr;
};

/// One row serves all opsets.
struct Operator {
  std::string_view name;
  Arity inputs;
  Lowering lowering;
  int max_outputs = 1;
  /// For docs/operators.md: limits, and whether it runs on the CPU in any session.
  const char* note = "";
};

struct Family {
  const char* title;
  std::string_view domain;
  std::span<const Operator> operators;

  /// Null if there is none.
  const Operator* find(std::string_view name) const;
};

std::span<const Family* const> families();
/// Null if there is none.
const Operator* find_operator(std::string_view domain, std::string_view name);

}  // namespace sanderling::onnx
