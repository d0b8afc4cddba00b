// How a Dim is stored. Only the files that implement dim.h include this.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "graph/dim.h"

namespace sanderling {

/// An interned expression: an atom, or a polynomial over atoms.
struct DimNode {
  enum class Kind : uint8_t { Symbol, Polynomial, FloorDiv, Min, Max, Opaque };
  using Table = Symbols::Table;

  struct ById {
    bool operator()(const DimNode* a, const DimNode* b) const { return a->id < b->id; }
    bool operator()(const std::vector<DimNode*>& a, const std::vector<DimNode*>& b) const;
  };
  /// From a sorted product of atoms (none for the constant term) to its coefficient, never zero.
  using Polynomial = std::map<std::vector<DimNode*>, int64_t, ById>;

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
  /// This node with all replacements made, good while the table's `replacements` stays the same.
  Dim simplified;
  int simplified_at = -1;

  static DimNode* of(Dim dim) {
    return dim.current_ ? reinterpret_cast<const Cell*>(dim.current_)->node : nullptr;
  }
  Dim dim() const {
    Dim result;
    result.current_ = &cell.value;
    return result;
  }
  int64_t evaluate() const;

  /// The expression as it stands, with no replacement made.
  static std::string written(Dim dim);
  /// Answers a comparison and records its guard in `table`.
  static bool guard(Table& table, Dim a, Dim b, bool less);
};

struct Symbols::Table {
  std::deque<DimNode> nodes;  // each after those that it reads
  std::vector<DimNode*> symbols;
  std::map<std::vector<int64_t>, DimNode*> interned;
  int replacements = 0;
  uint64_t epoch = 1;
  Guards compile_guards;
  Guards* recording = &compile_guards;

  DimNode& add(DimNode node);
  void evaluate_all();
};

Dim simplify(Dim dim);
DimNode::Polynomial polynomial_of(Dim dim);
Dim dim_of(DimNode::Polynomial terms);

}  // namespace sanderling
