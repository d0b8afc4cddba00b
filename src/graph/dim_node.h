// How a Dim is stored. Only the files that implement dim.h include this.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "graph/dim.h"

namespace sanderling {

/// An interned expression: an atom, or a polynomial over atoms.
struct DimNode {
  enum class Kind : uint8_t { Symbol, Polynomial, FloorDiv, Min, Max, Opaque };
  using Table = Symbols::Table;

  /// A sorted product of atoms, which their table holds. The constant term has none.
  using Atoms = std::span<DimNode* const>;
  struct ById {
    bool operator()(const DimNode* a, const DimNode* b) const { return a->id < b->id; }
    bool operator()(Atoms a, Atoms b) const;
  };
  struct Term {
    Atoms atoms;
    int64_t coefficient;  // never zero
  };
  /// Sorted by their atoms.
  using Polynomial = std::vector<Term>;

  /// What Dim::current_ points to.
  struct Cell {
    int64_t value = 0;
    DimNode* node = nullptr;
  } cell;
  Table* table = nullptr;
  int id = 0;
  Kind kind = Kind::Symbol;
  /// Bounds on the value, as doubles so that working them out cannot overflow.
  double low = 0, high = 0;

  std::string name;              // Symbol
  Polynomial terms;              // Polynomial
  std::array<Dim, 3> arguments;  // the other kinds
  DimFunction function = nullptr;
  int64_t function_id = 0;

  /// What a guard has shown this atom to equal.
  std::optional<Dim> replacement;
  /// This node with all replacements made, unless a later one has made that stale.
  Dim simplified;
  bool is_stale = false;
  /// The nodes that go stale with this one: those that read it, or were simplified to it.
  std::vector<DimNode*> dependents;

  static DimNode* of(Dim dim) {
    return dim.current_ ? reinterpret_cast<const Cell*>(dim.current_)->node : nullptr;
  }
  Dim dim() const {
    Dim result;
    result.current_ = &cell.value;
    return result;
  }
  int64_t evaluate() const;
  void replace_by(Dim equal);

  /// The expression as it stands, with no replacement made.
  static std::string written(Dim dim);
  /// Answers a comparison and records its guard in `table`.
  static bool guard(Table& table, Dim a, Dim b, bool less);
};

/// Tells apart pairs of expressions as they stand, and what is done with them.
struct DimPair {
  DimPair(int operation, Dim a, Dim b);
  auto operator<=>(const DimPair&) const = default;
  struct Hash {
    size_t operator()(const DimPair& pair) const;
  };

  int64_t kinds, first, second;
};

struct Symbols::Table {
  std::deque<DimNode> nodes;  // each after those that it reads
  std::vector<DimNode*> symbols;
  std::map<std::vector<int64_t>, DimNode*> interned;
  std::set<std::vector<DimNode*>, DimNode::ById> products;  // what terms' atoms point into
  /// Sums and products. Each pass over a graph asks for the same ones again.
  std::unordered_map<DimPair, Dim, DimPair::Hash> results;
  uint64_t epoch = 1;
  Guards compile_guards;
  Guards* recording = &compile_guards;
  std::set<DimPair> recorded;  // the comparisons that `recording` has

  DimNode& add(DimNode node);
  void evaluate_all();
};

Dim simplify(Dim dim);
DimNode::Polynomial polynomial_of(Dim dim);
Dim dim_of(DimNode::Polynomial terms);

}  // namespace sanderling
