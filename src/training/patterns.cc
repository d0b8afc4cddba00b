#include "training/patterns.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "onnx/file/sort.h"

namespace sanderling::training {
namespace {

constexpr const char* kSeparators = "./";

/// What PyTorch calls this input in the layer that the node came from. Null if that is not known.
const char* parameter_at(const NodeDef& node, size_t input) {
  constexpr std::string_view kLayers[] = {"Conv", "ConvTranspose", "Gemm", "MatMul", "PRelu"};
  if (!std::ranges::count(kLayers, node.op_type)) return nullptr;
  return input == 1 ? ".weight" : input == 2 ? ".bias" : nullptr;
}

std::vector<Alias> aliases_of(const std::set<std::string>& weights, const GraphDef& graph,
                              const Provenance& provenance) {
  std::vector<Alias> aliases;
  for (const std::string& weight : weights) {
    aliases.push_back({weight, &weight});
    for (std::string& source : provenance.sources_of(weight))
      aliases.push_back({std::move(source), &weight});
  }
  for (const NodeDef& node : graph.nodes) {
    const std::string module = provenance.module_of(node);
    if (std::max(node.name.size(), module.size()) > kLongestName) continue;
    const std::vector<std::string_view> read = onnx::names_read_by(node);
    for (size_t i = 0; i < read.size(); ++i) {
      const auto weight = weights.find(std::string(read[i]));
      if (weight == weights.end()) continue;
      aliases.push_back({node.name, &*weight, false});
      const char* parameter = parameter_at(node, i);
      if (!module.empty()) aliases.push_back({module + (parameter ? parameter : ""), &*weight});
    }
  }
  return aliases;
}

/// Whether the pattern matches the name, or the name of a module around it.
bool picks(std::string_view pattern, std::string_view name) {
  size_t at = 0, star = pattern.npos, after_star = 0;
  for (size_t i = 0; i < name.size();) {
    if (at == pattern.size() && (name[i] == '.' || name[i] == '/')) return true;
    if (at < pattern.size() && pattern[at] == '*') {
      star = at++;
      after_star = i;
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == name[i])) {
      ++at;
      ++i;
    } else if (star != pattern.npos) {
      at = star + 1;
      i = ++after_star;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == pattern.npos;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

[[noreturn]] void refuse(const std::string& pattern, const std::vector<Alias>& aliases,
                         const char* kind) {
  constexpr size_t kListed = 12;
  // A name, each module around it, and all the modules that end alike.
  std::set<std::string> names, endings;
  for (const Alias& alias : aliases) {
    if (!alias.is_suggested || alias.name.size() > kLongestName) continue;
    for (std::string name = alias.name; !name.empty() && names.insert(name).second;) {
      const size_t dot = name.rfind('.');
      if (dot != name.npos) endings.insert(name.substr(dot + 1));
      name.resize(dot == name.npos ? 0 : dot);
    }
  }
  const std::string_view typed = std::string_view(pattern).substr(0, kLongestName);
  const std::string_view ending =
      typed.substr(std::min(typed.find_first_not_of("*."), typed.size()));
  std::multimap<size_t, std::string> nearest;
  for (const std::string& name : names) nearest.emplace(edit_distance(typed, name), name);
  for (const std::string& name : endings) {
    const size_t distance = edit_distance(ending, name);
    if (2 * distance <= ending.size()) nearest.emplace(distance, "*." + name);
  }
  if (!nearest.empty() && 2 * nearest.begin()->first <= typed.size()) {
    fail(ErrorCode::InvalidArgument, "the model has no {} '{}'; did you mean '{}'?", kind, pattern,
         nearest.begin()->second);
  }
  std::string list;
  size_t count = 0;
  for (const auto& [distance, name] : nearest) {
    if (count++ < kListed) list += text("{}'{}'", list.empty() ? "" : ", ", name);
  }
  fail(ErrorCode::InvalidArgument, "the model has no {} '{}'; it has {}{}", kind, pattern, list,
       count > kListed ? " and more" : "");
}

}  // namespace

std::set<std::string> picked_by(std::span<const std::string> patterns,
                                const std::vector<Alias>& aliases, const char* kind) {
  std::set<std::string> picked;
  for (const std::string& pattern : patterns) {
    const std::string stem = pattern.substr(0, pattern.find_last_not_of(kSeparators) + 1);
    bool found = false;
    for (const Alias& alias : aliases) {
      if (stem.empty() || !picks(stem, alias.name)) continue;
      picked.insert(*alias.subject);
      found = true;
    }
    if (!found) refuse(pattern, aliases, kind);
  }
  return picked;
}

std::set<std::string> matching(std::span<const std::string> patterns,
                               const std::set<std::string>& weights, const GraphDef& graph,
                               const Provenance& provenance) {
  return picked_by(patterns, aliases_of(weights, graph, provenance), "weight");
}

}  // namespace sanderling::training
