#include "training/weights.h"

#include <algorithm>

#include "onnx/file/sort.h"
#include "training/contents.h"
#include "training/roles.h"

namespace sanderling::training {
namespace {

using Kind = Provenance::Kind;

/// A doubtful constant is a weight only in a model that has no layers, such as y = w * x + b.
enum Verdict { Weight, Doubtful, NoWeight };

/// For a constant of which the file does not say that it is a parameter.
Verdict judge(const std::string& name, const Constant& constant, unsigned roles,
              const Contents& contents, bool stored, bool from_pytorch) {
  const auto has = [&](unsigned some) { return (roles & some) != 0; };
  const bool is_vector = long_axes(constant) <= 1;
  const bool is_statistic = name.ends_with("running_mean") || name.ends_with("running_var");
  if (has(kSetting) || is_statistic || contents.sinusoids) return NoWeight;
  if (has(kFrequency) && is_vector) return NoWeight;
  if (constant.shape.empty() && !stored) return NoWeight;

  // Zeros or ones that stand in for an operand which the model does not have.
  const bool optional =
      has(kState) || (from_pytorch && (has(kAffine) || (has(kScores) && !is_vector)));
  if (optional && contents.uniform && !stored) return NoWeight;

  if (name.ends_with(".weight") || name.ends_with(".bias")) return Weight;
  if (has(kOnInput) || (has(kOffset) && is_vector)) return Doubtful;
  const bool is_number = constant.size() == 1 && has(kArithmetic) && !has(kBias);
  return is_number && (!stored || has(kChoice)) ? Doubtful : Weight;
}

Task<Verdict> examine(const Candidates& candidates, const std::string& name, unsigned roles) {
  const Constant* constant = candidates.graph.initializers.at(name);
  const Provenance& provenance = candidates.provenance;
  const Kind kind = candidates.from_nodes.contains(name) ? Kind::Unknown : provenance.kind_of(name);
  const bool can_learn = is_float(constant->dtype) && bits_of(constant->dtype) >= 16;
  if (!can_learn || roles == 0 || kind == Kind::Fixed) co_return NoWeight;
  Contents contents;
  if (roles != kMatrix && !provenance.lists(name)) {
    contents = contents_of(co_await candidates.constants.load(constant), roles & kScores);
  }
  if (contents.mask) co_return NoWeight;
  if (kind == Kind::Parameter) co_return Weight;
  co_return judge(name, *constant, roles, contents, kind == Kind::Stored,
                  provenance.from_pytorch());
}

/// What the node's own module would call the parameter or buffer that it reads there.
std::string own_name(const NodeDef& node, size_t input, const Provenance& provenance) {
  constexpr const char* kNormInputs[] = {"", "weight", "bias", "running_mean", "running_var"};
  const std::vector<std::string> sources = provenance.sources_of(node.inputs[input]);
  if (sources.size() != 1) return "";
  const bool is_norm = is_standard(node, "BatchNormalization") && input < std::size(kNormInputs);
  const std::string module = provenance.module_of(node);
  return (module.empty() ? "" : module + '.') +
         (is_norm ? kNormInputs[input] : sources[0].substr(sources[0].rfind('.') + 1));
}

}  // namespace

std::set<std::string> expose_weights(GraphDef& graph) {
  std::map<std::string, int> readers;
  for (const NodeDef& node : graph.nodes) {
    for (const std::string_view name : onnx::names_read_by(node)) ++readers[std::string(name)];
  }
  std::set<std::string> from_nodes;
  std::vector<NodeDef> others;
  for (NodeDef& node : graph.nodes) {
    const Constant* weight = nullptr;
    const onnx::Attribute* value = attribute_of(node, "value");
    if (is_standard(node, "Constant") && value) weight = value->tensor;
    const bool copies = is_standard(node, "Identity") && node.inputs.size() == 1 &&
                        graph.initializers.contains(node.inputs[0]) && readers[node.inputs[0]] > 1;
    if (copies) weight = graph.initializers.at(node.inputs[0]);

    if (!weight || !is_float(weight->dtype) || node.outputs.size() != 1 ||
        !graph.initializers.emplace(node.outputs[0], weight).second) {
      others.push_back(std::move(node));
      continue;
    }
    graph.initializer_order.push_back(node.outputs[0]);
    if (!copies || from_nodes.contains(node.inputs[0])) from_nodes.insert(node.outputs[0]);
  }
  graph.nodes = std::move(others);
  return from_nodes;
}

Task<std::map<std::string, std::string>> untie(const Candidates& candidates,
                                               const std::map<std::string, Parameter>& saved) {
  constexpr int64_t kLargestMerged = 1024;
  GraphDef& graph = candidates.graph;
  const Provenance& provenance = candidates.provenance;
  std::set<std::string> present;
  for (const NodeDef& node : graph.nodes) present.insert(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, constant] : graph.initializers) {
    for (std::string& source : provenance.sources_of(name)) present.insert(std::move(source));
  }
  std::map<std::string, std::string> originals;
  for (NodeDef& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto found = graph.initializers.find(node.inputs[i]);
      if (found == graph.initializers.end()) continue;
      const std::string& merged = found->first;
      const Constant* constant = found->second;
      if (!is_float(constant->dtype) || constant->size() > kLargestMerged) continue;
      const std::string own = own_name(node, i, provenance);
      if (!provenance.lists(own) || present.contains(own)) continue;
      if (saved.contains(merged) && !saved.contains(own)) continue;
      // Learnt values are equal because their modules do share them.
      if (!contents_of(co_await candidates.constants.load(constant)).uniform) continue;
      if (originals.emplace(own, merged).first->second != merged) continue;
      if (graph.initializers.emplace(own, constant).second) graph.initializer_order.push_back(own);
      node.inputs[i] = own;
    }
  }
  co_return originals;
}

Task<std::set<std::string>> default_weights(const Candidates& candidates) {
  std::map<std::string, unsigned> roles = roles_in(candidates.graph);
  bool has_layers = false;
  // Constant nodes count only where the initializers have no weight.
  std::set<std::string> by_preference[2][NoWeight];
  for (const auto& entry : candidates.graph.initializers) {
    const std::string& name = entry.first;
    has_layers = has_layers || (roles[name] & kMatrix);
    const Verdict verdict = co_await examine(candidates, name, roles[name]);
    if (verdict != NoWeight) by_preference[candidates.from_nodes.count(name)][verdict].insert(name);
  }
  for (auto& found : by_preference) {
    if (!found[Weight].empty()) co_return std::move(found[Weight]);
    if (!found[Doubtful].empty() && !has_layers) co_return std::move(found[Doubtful]);
  }
  co_return std::set<std::string>();
}

}  // namespace sanderling::training
