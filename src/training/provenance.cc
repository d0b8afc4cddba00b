#include "training/provenance.h"

#include <algorithm>

#include "onnx/file/notes.h"

namespace sanderling::training {
namespace {

/// The items of a Python list of names: "['a', 'b']".
std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  for (size_t open = list.find('\''); open != list.npos;) {
    const size_t close = list.find('\'', open + 1);
    if (close == list.npos) break;
    items.emplace_back(list.substr(open + 1, close - open - 1));
    open = list.find('\'', close + 1);
  }
  return items;
}

/// The module in a node's name. A container's name comes again in those of its items:
/// "/layers/layers.0/fc/MatMul" is in "layers.0.fc".
std::string module_in(std::string_view path) {
  std::string module;
  std::string_view previous;
  for (size_t end = 0; (end = path.find('/')) != path.npos; path.remove_prefix(end + 1)) {
    const std::string_view scope = path.substr(0, end);
    const bool is_item = !previous.empty() && scope.starts_with(previous) &&
                         scope.substr(previous.size()).starts_with('.');
    if (!is_item && !module.empty()) module += '.';
    module += is_item ? scope.substr(previous.size()) : scope;
    previous = scope;
  }
  return module;
}

}  // namespace

Task<Provenance> Provenance::read(const ModelDef& model, const Source& source) {
  Provenance found;
  // Tools that convert a model put their own name in place of the producer's, but keep the nodes'.
  const bool dynamo = std::ranges::any_of(
      model.graph.nodes, [](const NodeDef& node) { return node.name.starts_with("node_"); });
  const bool pytorch = model.info.producer == "pytorch";
  if (pytorch) found.exporter_ = dynamo ? Exporter::Dynamo : Exporter::TorchScript;
  if (!pytorch && !dynamo) co_return found;
  co_await onnx::read_notes(source, [&](const onnx::Note& note) {
    if (note.key == "pkg.torch.export.ExportedProgram.graph_signature") {
      found.read_signature(note.text);
    } else if (note.key == "pkg.onnxscript.optimizer.folded_from" && !found.is_parameter_.empty()) {
      found.folded_from_[note.subject] = items_of(note.text);
    } else if (note.key == "pkg.torch.onnx.name_scopes") {
      // The modules from the root down, and then the operation.
      const std::vector<std::string> scopes = items_of(note.text);
      if (scopes.size() >= 2) found.modules_[note.subject] = scopes[scopes.size() - 2];
    }
  });
  co_return found;
}

/// An entry reads "p_fc_bias: PARAMETER target='fc.bias'".
void Provenance::read_signature(std::string_view signature) {
  constexpr std::string_view kTarget = "target='";
  exporter_ = Exporter::Dynamo;
  for (size_t at = 0; (at = signature.find(kTarget)) != signature.npos;) {
    const bool parameter = signature.substr(0, at).find("PARAMETER") != signature.npos;
    signature.remove_prefix(at + kTarget.size());
    is_parameter_.emplace(signature.substr(0, signature.find('\'')), parameter);
  }
}

std::vector<std::string> Provenance::sources_of(const std::string& constant) const {
  if (lists(constant)) return {constant};
  std::vector<std::string> sources;
  if (const auto folded = folded_from_.find(constant); folded != folded_from_.end()) {
    for (const std::string& name : folded->second) {
      if (lists(name)) sources.push_back(name);
    }
  }
  return sources;
}

Provenance::Kind Provenance::kind_of(const std::string& constant) const {
  for (const std::string& source : sources_of(constant)) {
    if (is_parameter_.at(source)) return Kind::Parameter;
  }
  if (lists(constant) || folded_from_.contains(constant)) return Kind::Fixed;
  if (!from_pytorch()) return Kind::Unknown;
  // The exporters make up names such as "onnx::Mul_12", "/fc/Constant_output_0", "12" and "val_12".
  const bool is_path = constant.find_first_of(":/") == constant.npos &&
                       constant.find_first_not_of("0123456789") != constant.npos;
  const bool stored =
      is_path && (exporter_ != Exporter::Dynamo || constant.find('.') != constant.npos);
  return stored ? Kind::Stored : Kind::Unknown;
}

std::string Provenance::module_of(const NodeDef& node) const {
  const auto noted = node.outputs.empty() ? modules_.end() : modules_.find(node.outputs[0]);
  return noted == modules_.end() ? module_in(node.name) : noted->second;
}

}  // namespace sanderling::training
