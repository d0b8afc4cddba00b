// The arithmetic of dimensions.
#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/fail.h"
#include "graph/dim_node.h"

namespace sanderling {
namespace {

using Kind = DimNode::Kind;
using Atoms = DimNode::Atoms;
using Polynomial = DimNode::Polynomial;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
/// A crafted model could otherwise square its way to a polynomial that fills the memory.
constexpr size_t kMaxTerms = 64, kMaxDegree = 32, kMaxText = 200;
/// A sum that grows past this many terms becomes one atom. The offsets of a Concat's parts would
/// otherwise have terms for each pair of them.
constexpr size_t kMaxSummands = 16;

// Shape tensors are int64 tensors like any other, so their arithmetic wraps.
int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
int64_t divide_down(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return wrapping_mul(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t itself(int64_t /*id*/, int64_t a, int64_t /*b*/, int64_t /*c*/) { return a; }

struct Bounds {
  double low, high;
};

Bounds bounds_of(Dim dim) {
  if (const DimNode* node = DimNode::of(dim)) return {node->low, node->high};
  return {static_cast<double>(dim.value()), static_cast<double>(dim.value())};
}

Bounds times(Bounds a, Bounds b) {
  const auto corner = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {corner(a.low, b.low), corner(a.low, b.high), corner(a.high, b.low), corner(a.high, b.high)});
  return {low, high};
}

Bounds bounds_of(const Polynomial& terms) {
  Bounds sum{0, 0};
  for (const auto& [atoms, coefficient] : terms) {
    Bounds term = bounds_of(coefficient);
    for (const DimNode* atom : atoms) term = times(term, {atom->low, atom->high});
    sum = {sum.low + term.low, sum.high + term.high};
  }
  return sum;
}

Bounds bounds_of(const DimNode& node) {
  const Bounds a = bounds_of(node.arguments[0]);
  const Bounds b = bounds_of(node.arguments[1]);
  if (node.function == itself) return a;
  if (node.kind == Kind::Min) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (node.kind == Kind::Max) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (node.kind == Kind::FloorDiv && b.low > 0 && b.low == b.high) {
    return {std::floor(a.low / b.low), std::floor(a.high / b.low)};
  }
  if (node.kind == Kind::FloorDiv && a.low >= 0 && b.low >= 0) return {0, a.high};
  return node.kind == Kind::Polynomial ? bounds_of(node.terms) : Bounds{-kUnbounded, kUnbounded};
}

Dim intern(DimNode node) {
  std::vector<int64_t> key;
  key.reserve(9 + 4 * node.terms.size());
  const auto add = [&](int64_t a, int64_t b) {
    key.push_back(a);
    key.push_back(b);
  };
  key.push_back(static_cast<int64_t>(node.kind));
  if (node.kind != Kind::Polynomial) {
    add(node.function_id, reinterpret_cast<intptr_t>(node.function));
    for (const Dim argument : node.arguments) {
      const DimNode* source = DimNode::of(argument);
      if (source) node.table = source->table;
      add(source != nullptr, source ? source->id : argument.value());
    }
  }
  // The last term first: it is the one in which a growing sum differs from the earlier ones.
  for (const auto& [atoms, coefficient] : std::views::reverse(node.terms)) {
    add(coefficient, std::ssize(atoms));
    for (const DimNode* atom : atoms) key.push_back(atom->id);
    if (!atoms.empty()) node.table = atoms[0]->table;
  }
  if (!node.table) return node.evaluate({});

  const std::lock_guard lock(node.table->mutex);
  DimNode*& entry = node.table->interned[std::move(key)];
  if (!entry) {
    const Bounds bounds = bounds_of(node);
    node.low = bounds.low;
    node.high = bounds.high;
    entry = &node.table->add(std::move(node));
  }
  return entry->dim();
}

Dim atom(Kind kind, Dim a, Dim b) { return simplify(intern({.kind = kind, .arguments = {a, b}})); }

Dim as_one_atom(Dim dim) { return opaque(itself, 0, {dim}); }

Atoms stored(std::vector<DimNode*> atoms) {
  if (atoms.empty()) return {};
  DimNode::Table& table = *atoms[0]->table;
  const std::lock_guard lock(table.mutex);
  return *table.products.insert(std::move(atoms)).first;
}

Atoms times(Atoms a, Atoms b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  std::vector<DimNode*> atoms(a.size() + b.size());
  std::ranges::merge(a, b, atoms.begin(), DimNode::ById());
  return stored(std::move(atoms));
}

void add_term(Polynomial& sum, Atoms atoms, int64_t coefficient) {
  auto term = std::ranges::lower_bound(sum, atoms, DimNode::ById(), &DimNode::Term::atoms);
  if (term == sum.end() || !std::ranges::equal(term->atoms, atoms))
    term = sum.insert(term, {atoms, 0});
  term->coefficient = wrapping_add(term->coefficient, coefficient);
  if (term->coefficient == 0) sum.erase(term);
}

bool is_unwieldy(const Polynomial& terms) {
  return terms.size() > kMaxTerms ||
         std::ranges::any_of(terms, [](auto& term) { return term.atoms.size() > kMaxDegree; });
}

Dim sum_of(Dim a, Dim b) {
  Polynomial sum = polynomial_of(a);
  const Polynomial more = polynomial_of(b);
  const size_t longer = std::max(sum.size(), more.size());
  for (const auto& [atoms, coefficient] : more) add_term(sum, atoms, coefficient);
  // Adding a number keeps a sum open, so that such neighbours can be compared.
  const bool is_long =
      sum.size() > std::max(longer, kMaxSummands) && !a.is_number() && !b.is_number();
  const Dim result = dim_of(std::move(sum));
  return is_long ? as_one_atom(result) : result;
}

Dim product_of(Dim a, Dim b) {
  const auto factor_of = [](Dim dim) {
    Polynomial terms = polynomial_of(dim);
    return is_unwieldy(terms) ? polynomial_of(as_one_atom(dim)) : terms;
  };
  const Polynomial right = factor_of(b);
  Polynomial sum;
  for (const auto& [left_atoms, left_coefficient] : factor_of(a)) {
    for (const auto& [right_atoms, right_coefficient] : right) {
      add_term(sum, times(left_atoms, right_atoms),
               wrapping_mul(left_coefficient, right_coefficient));
    }
  }
  return dim_of(std::move(sum));
}

/// For simplified operands, of which one at least is no number.
Dim remembered(char operation, Dim a, Dim b, Dim (*compute)(Dim, Dim)) {
  DimNode::Table& table = *DimNode::of(a.is_number() ? b : a)->table;
  const std::lock_guard lock(table.mutex);
  auto& results = table.results;
  const DimPair key(operation, a, b);
  const auto known = results.find(key);
  return known == results.end() ? results[key] = compute(a, b) : simplify(known->second);
}

/// The polynomial q with a = q * b, if long division finds one.
std::optional<Dim> exact_quotient(Dim a, Dim b) {
  const Polynomial divisor = polynomial_of(b);
  const auto& [lead_atoms, lead] = *divisor.rbegin();
  Dim quotient = 0;
  for (size_t step = 0; step < kMaxTerms; ++step) {
    const Polynomial rest = polynomial_of(a - quotient * b);
    if (rest.empty()) return quotient;
    const auto& [atoms, coefficient] = *rest.rbegin();
    const int64_t factor = divide_down(coefficient, lead);
    if (wrapping_mul(factor, lead) != coefficient) break;
    if (!std::ranges::includes(atoms, lead_atoms, DimNode::ById())) break;
    std::vector<DimNode*> others;
    std::ranges::set_difference(atoms, lead_atoms, std::back_inserter(others), DimNode::ById());
    quotient = quotient + dim_of({{stored(std::move(others)), factor}});
  }
  return std::nullopt;
}

Dim rebuild(const DimNode& node) {
  const auto& [a, b, c] = node.arguments;
  switch (node.kind) {
    case Kind::Symbol: return node.dim();
    case Kind::FloorDiv: return floor_div(a, b);
    case Kind::Min: return min(a, b);
    case Kind::Max: return max(a, b);
    case Kind::Opaque: return opaque(node.function, node.function_id, node.arguments);
    case Kind::Polynomial: break;
  }
  Polynomial sum;
  for (const auto& [atoms, coefficient] : node.terms) {
    Dim term = coefficient;
    for (const DimNode* factor : atoms) term = term * factor->dim();
    for (const auto& [parts, multiple] : polynomial_of(term)) add_term(sum, parts, multiple);
  }
  return dim_of(std::move(sum));
}

/// In one order, so that min(a, b) and min(b, a) are one node.
Dim symmetric_atom(Kind kind, Dim a, Dim b) {
  const DimNode* first = DimNode::of(a);
  const DimNode* second = DimNode::of(b);
  return !first || (second && second->id < first->id) ? atom(kind, b, a) : atom(kind, a, b);
}

std::string text_of(Dim dim, int depth) {
  const DimNode* node = DimNode::of(dim);
  if (!node) return std::to_string(dim.value());
  if (node->kind == Kind::Symbol) return node->name;
  if (depth > 4) return "...";
  if (node->kind != Kind::Polynomial) {
    static constexpr std::array kNames = {"", "", "div", "min", "max", "f"};
    return text("{}({}, {})", kNames[static_cast<size_t>(node->kind)],
                text_of(node->arguments[0], depth + 1), text_of(node->arguments[1], depth + 1));
  }
  std::string sum;
  for (auto term = node->terms.rbegin(); term != node->terms.rend(); ++term) {
    if (sum.size() > kMaxText) return sum + "...";
    const auto& [atoms, coefficient] = *term;
    std::string factors = std::to_string(coefficient).substr(coefficient < 0);
    if (factors == "1" && !atoms.empty()) factors.clear();
    for (const DimNode* factor : atoms) {
      factors += (factors.empty() ? "" : "*") + text_of(factor->dim(), depth + 1);
    }
    sum += coefficient < 0 ? (sum.empty() ? "-" : " - ") : (sum.empty() ? "" : " + ");
    sum += factors;
  }
  return sum;
}

}  // namespace

// By degree first, which makes it an order that long division can use.
bool DimNode::ById::operator()(Atoms a, Atoms b) const {
  if (a.size() != b.size()) return a.size() < b.size();
  return std::ranges::lexicographical_compare(a, b, *this);
}

int64_t DimNode::evaluate(std::span<const Cell> cells) const {
  const auto argument = [&](int i) {
    return arguments[i].node_ ? cells[arguments[i].node_->id].value : arguments[i].constant_;
  };
  switch (kind) {
    case Kind::FloorDiv: return divide_down(argument(0), argument(1));
    case Kind::Min: return std::min(argument(0), argument(1));
    case Kind::Max: return std::max(argument(0), argument(1));
    case Kind::Opaque: return function(function_id, argument(0), argument(1), argument(2));
    case Kind::Symbol:
    case Kind::Polynomial: break;
  }
  int64_t sum = 0;
  for (const auto& [atoms, coefficient] : terms) {
    int64_t term = coefficient;
    for (const DimNode* factor : atoms) term = wrapping_mul(term, cells[factor->id].value);
    sum = wrapping_add(sum, term);
  }
  return sum;
}

std::string DimNode::written(Dim dim) { return text_of(dim, 0); }

DimPair::DimPair(int operation, Dim a, Dim b)
    : kinds(operation * 4 + a.is_number() * 2 + b.is_number()),
      first(a.is_number() ? a.value() : DimNode::of(a)->id),
      second(b.is_number() ? b.value() : DimNode::of(b)->id) {}

size_t DimPair::Hash::operator()(const DimPair& pair) const {
  const auto mix = [](uint64_t hash, uint64_t part) { return hash * 1000003 + part; };
  return static_cast<size_t>(mix(mix(pair.kinds, pair.first), pair.second));
}

Dim simplify(Dim dim) {
  DimNode* node = DimNode::of(dim);
  if (!node) return dim;
  if (node->state == DimNode::State::Fresh) return node->simplified;
  const std::lock_guard lock(node->table->mutex);
  if (node->state == DimNode::State::Stale) {
    // Set first, so that a rebuild that arrives at this node again stops here.
    node->state.store(DimNode::State::Rebuilding);
    node->simplified = dim;
    node->simplified = node->replacement ? simplify(*node->replacement) : rebuild(*node);
    DimNode* simpler = DimNode::of(node->simplified);
    if (simpler && simpler != node) simpler->dependents.push_back(node);
    node->state.store(DimNode::State::Fresh);
  }
  return node->simplified;
}

Polynomial polynomial_of(Dim dim) {
  dim = simplify(dim);
  DimNode* node = DimNode::of(dim);
  if (!node) return dim.value() == 0 ? Polynomial() : Polynomial{{{}, dim.value()}};
  return node->kind == Kind::Polynomial ? node->terms : Polynomial{{Atoms(&node->self, 1), 1}};
}

Dim dim_of(Polynomial terms) {
  if (terms.size() == 1) {
    const auto& [atoms, coefficient] = *terms.begin();
    if (atoms.size() == 1 && coefficient == 1) return atoms[0]->dim();
  }
  return simplify(intern({.kind = Kind::Polynomial, .terms = std::move(terms)}));
}

bool Dim::is_constant() const { return !node_ || !simplify(*this).node_; }
std::string Dim::text() const { return text_of(simplify(*this), 0); }

bool operator==(Dim a, Dim b) {
  if (a.value() != b.value()) return false;
  return a.node_ == b.node_ || simplify(a).node_ == simplify(b).node_;
}

Dim operator+(Dim a, Dim b) {
  a = simplify(a);
  b = simplify(b);
  if (a.is_number() && b.is_number()) return wrapping_add(a.value(), b.value());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  return remembered('+', a, b, sum_of);
}

Dim operator-(Dim a) { return a * -1; }
Dim operator-(Dim a, Dim b) { return a + -b; }

Dim operator*(Dim a, Dim b) {
  a = simplify(a);
  b = simplify(b);
  if (a.is_number() && b.is_number()) return wrapping_mul(a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  return remembered('*', a, b, product_of);
}

Dim floor_div(Dim a, Dim b) {
  a = simplify(a);
  b = simplify(b);
  if (b == 0) return 0;
  if (a.is_constant() && b.is_constant()) return divide_down(a.value(), b.value());
  if (!b.is_constant() || b.value() < 0) {
    // Where b is zero so is a, and the quotient is the length that a Reshape's -1 stands for.
    const std::optional<Dim> quotient = exact_quotient(a, b);
    return quotient ? *quotient : atom(Kind::FloorDiv, a, b);
  }
  // Whole multiples leave the division, so that equal sizes tend to look the same.
  const int64_t divisor = b.value();
  Polynomial whole;
  Polynomial rest;
  for (const auto& [atoms, coefficient] : polynomial_of(a)) {
    const bool leaves = atoms.empty() || coefficient % divisor == 0;
    const int64_t quotient = leaves ? divide_down(coefficient, divisor) : 0;
    add_term(whole, atoms, quotient);
    add_term(rest, atoms, wrapping_add(coefficient, wrapping_mul(quotient, -divisor)));
  }
  return dim_of(std::move(whole)) + atom(Kind::FloorDiv, dim_of(std::move(rest)), b);
}

Dim ceil_div(Dim a, Dim b) {
  return known_less_equal(0, b) ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}
Dim floor_mod(Dim a, Dim b) { return a - floor_div(a, b) * b; }

Dim min(Dim a, Dim b) {
  if (known_less_equal(a, b)) return simplify(a);
  if (known_less_equal(b, a)) return simplify(b);
  return symmetric_atom(Kind::Min, simplify(a), simplify(b));
}

Dim max(Dim a, Dim b) {
  if (known_less_equal(a, b)) return simplify(b);
  if (known_less_equal(b, a)) return simplify(a);
  return symmetric_atom(Kind::Max, simplify(a), simplify(b));
}

Dim opaque(DimFunction function, int64_t id, std::array<Dim, 3> arguments) {
  for (Dim& argument : arguments) argument = simplify(argument);
  return simplify(intern(
      {.kind = Kind::Opaque, .arguments = arguments, .function = function, .function_id = id}));
}

bool known_less_equal(Dim a, Dim b) {
  if (a.value() > b.value()) return false;
  if (a.is_constant() && b.is_constant()) return true;
  a = simplify(a);
  b = simplify(b);
  if (bounds_of(a).high <= bounds_of(b).low) return true;
  const DimNode* left = DimNode::of(a);
  if (left && left->kind == Kind::Min &&
      std::ranges::count(std::span(left->arguments).first(2), b)) {
    return true;
  }
  // Exporters write "to the end" as a huge constant, from which a difference would wrap.
  constexpr int64_t kHuge = int64_t{1} << 62;
  if (a.value() < -kHuge || b.value() > kHuge) return false;
  Polynomial difference = polynomial_of(b);
  for (const auto& [atoms, coefficient] : polynomial_of(a)) {
    add_term(difference, atoms, wrapping_mul(coefficient, -1));
  }
  return bounds_of(difference).low >= 0;
}

bool known_multiple(Dim a, int64_t factor) { return floor_mod(a, factor) == 0; }

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim dim : dims) result = result * dim;
  return result;
}

Shape to_shape(std::span<const int64_t> lengths) { return {lengths.begin(), lengths.end()}; }

std::vector<int64_t> values_of(std::span<const Dim> dims) {
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim dim : dims) values.push_back(dim.value());
  return values;
}

std::string describe(std::span<const Dim> shape) {
  std::string lengths;
  for (const Dim length : shape) lengths += (lengths.empty() ? "" : ", ") + length.text();
  return "[" + lengths + "]";
}

}  // namespace sanderling
