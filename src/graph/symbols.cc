// Symbols, and the guards on them.
#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

#include "base/buffer.h"
#include "graph/dim_node.h"

namespace sanderling {
namespace {

DimNode::Table& table_of(Dim a, Dim b) { return *DimNode::of(a.is_constant() ? b : a)->table; }

bool mentions(Dim dim, const DimNode* atom, std::set<const DimNode*>& seen) {
  const DimNode* node = DimNode::of(dim);
  if (!node || !seen.insert(node).second) return false;
  if (node == atom) return true;
  for (const auto& term : node->terms) {
    for (const DimNode* factor : term.atoms) {
      if (mentions(factor->dim(), atom, seen)) return true;
    }
  }
  return std::ranges::any_of(node->arguments, [&](Dim part) { return mentions(part, atom, seen); });
}

/// Solves `zero` = 0 for one of its atoms, so that the two sides of the guard become one
/// expression.
void learn(Dim zero) {
  uint64_t common_factor = 0;
  for (const auto& [atoms, coefficient] : polynomial_of(zero)) {
    const auto bits = static_cast<uint64_t>(coefficient);
    common_factor = std::gcd(common_factor, coefficient < 0 ? -bits : bits);
  }
  zero = floor_div(zero, static_cast<int64_t>(common_factor));
  const DimNode::Polynomial terms = polynomial_of(zero);
  DimNode* best = nullptr;
  Dim best_solution;
  // Prefer what is plainly a length (mask = past + seq, not seq = mask - past), then the newest
  // atom.
  std::pair<bool, int> best_rank = {false, -1};
  for (const auto& [atoms, coefficient] : terms) {
    if (atoms.size() != 1 || (coefficient != 1 && coefficient != -1)) continue;
    const Dim solution = atoms[0]->dim() - zero * coefficient;
    std::set<const DimNode*> seen;
    if (mentions(solution, atoms[0], seen)) continue;
    const std::pair rank = {known_less_equal(0, solution), atoms[0]->id};
    if (rank <= best_rank) continue;
    best = atoms[0];
    best_solution = solution;
    best_rank = rank;
  }
  if (best) best->replace_by(best_solution);
}

}  // namespace

void DimNode::replace_by(Dim equal) {
  replacement = equal;
  // Only what has this atom in it is touched, or else many replacements would take quadratic time.
  for (std::vector<DimNode*> pending = {this}; !pending.empty();) {
    DimNode* node = pending.back();
    pending.pop_back();
    if (node->state.exchange(State::Stale) == State::Stale) continue;
    pending.insert(pending.end(), node->dependents.begin(), node->dependents.end());
  }
}

bool DimNode::guard(Table& table, Dim a, Dim b, bool less, bool is_preference) {
  const bool outcome = less ? a.value() < b.value() : a.value() == b.value();
  a = simplify(a);
  b = simplify(b);
  Table::Recording& recording = table.frame().recording ? *table.frame().recording : table.compile;
  if (recording.comparisons.emplace(less + is_preference, a, b).second) {
    recording.guards.guards_.push_back({a, b, less, outcome, is_preference});
  }
  return outcome;
}

bool decide_equal(Dim a, Dim b) {
  if (a == b) return true;
  if (a.is_constant() && b.is_constant()) return false;
  const Dim difference = a - b;
  if (known_less_equal(1, difference) || known_less_equal(difference, -1)) return false;
  DimNode::Table& table = table_of(a, b);
  const bool equal = DimNode::guard(table, a, b, false);
  if (equal && !table.frame().recording) learn(difference);
  return equal;
}

static bool compare(Dim a, Dim b, bool is_preference) {
  if (known_less_equal(b, a)) return false;
  if (a.value() < b.value() && known_less_equal(a + 1, b)) return true;
  return DimNode::guard(table_of(a, b), a, b, true, is_preference);
}

bool decide_less(Dim a, Dim b) { return compare(a, b, false); }
bool prefer_less(Dim a, Dim b) { return compare(a, b, true); }

int64_t typical(Dim length) {
  if (length.is_constant()) return length.value();
  // Of the pixels in a batch, say, only the batch is in doubt.
  if (const DimNode::Polynomial terms = polynomial_of(length); terms.size() == 1) {
    if (const int64_t factor = terms[0].coefficient; factor > 1)
      return factor * typical(floor_div(length, factor));
  }
  int64_t bound = 1;
  while (bound < length.value()) bound *= 4;
  prefer_less(bound, length);
  if (bound > 1) prefer_less(bound / 4, length);
  return bound <= 4 ? bound : bound / 2;
}

int64_t pin(Dim a) {
  decide_equal(a, a.value());
  return a.value();
}

int64_t Dim::value_of_node() const { return node_->table->value_of(*node_); }

bool Guards::Guard::holds() const {
  return (less ? a.value() < b.value() : a.value() == b.value()) == outcome;
}

bool Guards::hold() const { return std::ranges::all_of(guards_, &Guard::holds); }

bool Guards::suffice() const {
  // Further off, a kernel may take longer than it does to compile a better one.
  constexpr int64_t kFarOff = 16;
  return std::ranges::all_of(guards_, [](const Guard& guard) {
    if (guard.holds()) return true;
    const int64_t a = guard.a.value(), b = guard.b.value();
    return guard.is_preference && std::max(a, b) / kFarOff <= std::min(a, b);
  });
}

std::string Guards::Guard::text() const {
  const char* relation = less ? (outcome ? "<" : ">=") : (outcome ? "=" : "!=");
  return sanderling::text("{} {} {}", DimNode::written(a), relation, DimNode::written(b));
}

std::string Guards::first_failure() const {
  const auto failed = std::ranges::find_if_not(guards_, &Guard::holds);
  return failed == guards_.end() ? "" : failed->text();
}

std::string Guards::text() const {
  std::string lines;
  for (const Guard& guard : guards_) lines += guard.text() + '\n';
  return lines;
}

DimNode& Symbols::Table::add(DimNode node) {
  DimNode& added = nodes.emplace_back(std::move(node));
  added.self = &added;
  added.table = this;
  added.id = static_cast<int>(nodes.size()) - 1;
  added.simplified = added.dim();  // as its parts are
  if (added.kind == DimNode::Kind::Symbol) symbols.push_back(&added);
  for (const Dim argument : added.arguments) {
    if (DimNode* part = DimNode::of(argument)) part->dependents.push_back(&added);
  }
  for (const auto& term : added.terms) {
    for (DimNode* atom : term.atoms) atom->dependents.push_back(&added);
  }
  return added;
}

void Symbols::Table::add_cells(Frame& frame) {
  const std::lock_guard lock(mutex);
  while (frame.cells.size() < nodes.size()) {
    const DimNode& node = nodes[frame.cells.size()];
    const bool is_symbol = node.kind == DimNode::Kind::Symbol;
    frame.cells.push_back({&node, is_symbol ? node.first_value : node.evaluate(frame.cells)});
  }
}

void Symbols::Table::evaluate_all() {
  Frame& own = frame();
  for (auto& [node, value] : own.cells) {
    if (node->kind != DimNode::Kind::Symbol) value = node->evaluate(own.cells);
  }
  ++own.epoch;
}

Symbols::Symbols() : table_(std::make_unique<Table>()) {}
Symbols::~Symbols() = default;

Dim Symbols::add_length(std::string name, int64_t value) {
  constexpr auto kLongest = static_cast<double>(kMaxTensorBytes);
  return table_->add({.high = kLongest, .name = std::move(name), .first_value = value}).dim();
}

Dim Symbols::add_scalar(std::string name, int64_t value) {
  constexpr double kAny = std::numeric_limits<double>::infinity();
  return table_->add({.low = -kAny, .high = kAny, .name = std::move(name), .first_value = value})
      .dim();
}

void Symbols::assign(std::span<const int64_t> values) {
  bool changed = false;
  for (size_t i = 0; i < values.size(); ++i) {
    changed |= std::exchange(table_->value_of(*table_->symbols[i]), values[i]) != values[i];
  }
  if (changed) table_->evaluate_all();
}

void Symbols::assign(std::span<const Dim> symbols, std::span<const int64_t> values) {
  bool changed = false;
  for (size_t i = 0; i < values.size(); ++i) {
    changed |= std::exchange(table_->value_of(*DimNode::of(symbols[i])), values[i]) != values[i];
  }
  if (changed) table_->evaluate_all();
}

std::vector<Dim> Symbols::all() const {
  std::vector<Dim> symbols;
  for (const DimNode* symbol : table_->symbols) symbols.push_back(symbol->dim());
  return symbols;
}

uint64_t Symbols::epoch() const { return table_->frame().epoch; }
const Guards& Symbols::guards() const { return table_->compile.guards; }

Guards Symbols::record(const std::function<void()>& choose) {
  Table::Recording recording;
  struct Restore {
    Table::Frame& frame;
    Table::Recording* outer;
    ~Restore() { frame.recording = outer; }
  } restore{table_->frame(), std::exchange(table_->frame().recording, &recording)};
  choose();
  return std::move(recording.guards);
}

}  // namespace sanderling
