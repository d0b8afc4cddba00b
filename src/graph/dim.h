// Symbolic dimensions. A Dim is an integer expression over symbols, and always has a value: the one
// it takes for the inputs at hand. What the expression does not settle is decided from that value,
// and the decision is recorded as a guard that later inputs must pass.
//
// Each seat (base/seat.h) has values of its own, so the runs of a session share one compiled stage.
// They may all make new expressions. Only a compile may decide outside Symbols::record.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace sanderling {

struct DimNode;

class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)

  /// The value now. It records no guard, so only sizes, messages and kernels at run time use it.
  int64_t value() const { return node_ ? value_of_node() : constant_; }
  /// Whether the guards so far leave it only one value.
  bool is_constant() const;
  /// Whether it has no symbol in it at all.
  bool is_number() const { return !node_; }
  /// As an expression, such as "2*seq + 1".
  std::string text() const;

  /// Whether the two are the same for all inputs that pass the guards so far.
  friend bool operator==(Dim a, Dim b);

 private:
  friend struct DimNode;
  int64_t value_of_node() const;

  DimNode* node_ = nullptr;
  int64_t constant_ = 0;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);
/// Division by zero gives zero.
Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
Dim floor_mod(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
/// Any other function of up to three dimensions. Equal `id`s mean equal functions.
using DimFunction = int64_t (*)(int64_t id, int64_t a, int64_t b, int64_t c);
Dim opaque(DimFunction function, int64_t id, std::array<Dim, 3> arguments);

/// True only if the expressions prove it. No guard.
bool known_less_equal(Dim a, Dim b);
bool known_multiple(Dim a, int64_t factor);

/// Each answers for the inputs at hand, and records a guard unless the expressions settle it.
bool decide_equal(Dim a, Dim b);
bool decide_less(Dim a, Dim b);
inline bool decide_less_equal(Dim a, Dim b) { return !decide_less(b, a); }
inline bool decide_multiple(Dim a, Dim factor) { return decide_equal(floor_mod(a, factor), 0); }
/// As decide_less, for a choice that bears only on speed. See Guards::suffice.
bool prefer_less(Dim a, Dim b);
/// The value, guarded. The last resort: every new value costs a compile or a bind.
int64_t pin(Dim a);
/// A length to choose a kernel by: a constant itself, else one that stands for all the lengths
/// from above one power of four up to the next, times any fixed factor. That range is only
/// preferred.
int64_t typical(Dim length);

using Shape = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
Shape to_shape(std::span<const int64_t> lengths);
std::vector<int64_t> values_of(std::span<const Dim> dims);
/// "[batch, 384]"
std::string describe(std::span<const Dim> shape);

/// Decisions that must come out the same for compiled or bound work to be used again.
class Guards {
 public:
  bool hold() const;
  /// Whether they hold but for preferences, and none of those is far off.
  bool suffice() const;
  /// The first that does not hold, for logs.
  std::string first_failure() const;
  std::string text() const;

 private:
  friend struct DimNode;
  struct Guard {
    Dim a, b;
    bool less;  // else equal
    bool outcome;
    bool is_preference;
    bool holds() const;
    std::string text() const;
  };
  std::vector<Guard> guards_;
};

/// Owns the symbols and expressions of one compiled stage.
class Symbols {
 public:
  Symbols();
  ~Symbols();

  /// A length is never negative; any other symbol may have any 64 bits.
  Dim add_length(std::string name, int64_t value);
  Dim add_scalar(std::string name, int64_t value);
  /// Gives the symbols new values in this seat, in the order they were added.
  void assign(std::span<const int64_t> values);
  /// The same for symbols by name, such as those that a plan adds to a stage's.
  void assign(std::span<const Dim> symbols, std::span<const int64_t> values);
  /// All of them, in that order.
  std::vector<Dim> all() const;
  /// Changes whenever the values do, so that what was derived from them can be kept until then.
  uint64_t epoch() const;

  /// Where decisions go by default. Equalities among these also simplify expressions.
  const Guards& guards() const;
  /// Runs `choose` and returns the guards for its decisions, which stay out of guards(). A kernel
  /// is chosen this way: if they fail, it is chosen again and nothing is compiled.
  Guards record(const std::function<void()>& choose);

 private:
  friend struct DimNode;
  struct Table;
  std::unique_ptr<Table> table_;
};

}  // namespace sanderling
