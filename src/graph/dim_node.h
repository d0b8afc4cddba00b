// How a Dim is stored. Only the files that implement dim.h include this.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "base/seat.h"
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

  /// A node and its value in one seat.
  struct Cell {
    const DimNode* node;
    int64_t value;
  };

  /// Whether `simplified` is up to date. It is read without the table's lock.
  enum class State : uint8_t { Fresh, Stale, Rebuilding };
  struct AtomicState : std::atomic<State> {
    AtomicState() : atomic(State::Fresh) {}
    AtomicState(const AtomicState& other) : atomic(other.load()) {}
  };

  Table* table = nullptr;
  int id = 0;  // its place in the table
  Kind kind = Kind::Symbol;
  /// Bounds on the value, as doubles so that working them out cannot overflow.
  double low = 0, high = 0;

  std::string name;              // Symbol
  int64_t first_value = 0;       // Symbol: what it has in a seat until it is assigned
  Polynomial terms;              // Polynomial
  std::array<Dim, 3> arguments;  // the other kinds
  DimFunction function = nullptr;
  int64_t function_id = 0;

  /// What a guard has shown this atom to equal.
  std::optional<Dim> replacement;
  /// This node with all replacements made, unless a later one has made that stale.
  Dim simplified;
  AtomicState state;
  DimNode* self = nullptr;  // for Atoms to point to
  /// The nodes that go stale with this one: those that read it, or were simplified to it.
  std::vector<DimNode*> dependents;

  static DimNode* of(Dim dim) { return dim.node_; }
  Dim dim() const {
    Dim result;
    result.node_ = self;
    return result;
  }
  /// From the cells of the nodes that it reads. Not for a Symbol.
  int64_t evaluate(std::span<const Cell> cells) const;
  void replace_by(Dim equal);

  /// The expression as it stands, with no replacement made.
  static std::string written(Dim dim);
  /// Answers a comparison and records its guard in `table`.
  static bool guard(Table& table, Dim a, Dim b, bool less, bool is_preference = false);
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
  struct Recording {
    Guards guards;
    std::set<DimPair> comparisons;  // that those have
  };
  /// What one seat has of its own.
  struct alignas(64) Frame {
    /// For the first so many nodes. The rest are added when one of them is asked for.
    std::vector<DimNode::Cell> cells;
    uint64_t epoch = 1;
    Recording* recording = nullptr;  // in place of `compile`
  };

  std::array<Frame, kBackgroundSeat + 1> frames;
  // Only the compile changes these two.
  std::vector<DimNode*> symbols;
  Recording compile;

  /// Guards all that follows.
  std::recursive_mutex mutex;
  std::deque<DimNode> nodes;  // each after those that it reads
  std::map<std::vector<int64_t>, DimNode*> interned;
  std::set<std::vector<DimNode*>, DimNode::ById> products;  // what terms' atoms point into
  /// Sums and products. Each pass over a graph asks for the same ones again.
  std::unordered_map<DimPair, Dim, DimPair::Hash> results;

  Frame& frame() { return frames[current_seat()]; }
  int64_t& value_of(const DimNode& node) {
    Frame& own = frame();
    if (node.id >= std::ssize(own.cells)) add_cells(own);
    return own.cells[node.id].value;
  }
  DimNode& add(DimNode node);
  void add_cells(Frame& frame);
  void evaluate_all();
};

Dim simplify(Dim dim);
DimNode::Polynomial polynomial_of(Dim dim);
Dim dim_of(DimNode::Polynomial terms);

}  // namespace sanderling
