// What a file tells of the PyTorch module that it was exported from.
#pragma once

#include "training/editing.h"

namespace sanderling::training {

class Provenance {
 public:
  enum class Kind {
    Unknown,
    Parameter,  // one of the module's, or folded from one
    Fixed,      // a buffer, or folded from no parameter
    Stored,     // a parameter or a buffer: the older exporter does not say which
  };

  static Task<Provenance> read(const ModelDef& model, const Source& source);

  bool from_pytorch() const { return exporter_ != Exporter::Other; }
  Kind kind_of(const std::string& constant) const;
  /// Whether the file lists a parameter or a buffer of that name.
  bool lists(const std::string& name) const { return is_parameter_.contains(name); }
  /// The listed names that a constant has, or was folded from.
  std::vector<std::string> sources_of(const std::string& constant) const;
  /// Such as "blocks.0.qkv". Empty for the root, and if nothing tells.
  std::string module_of(const NodeDef& node) const;

 private:
  enum class Exporter { Other, TorchScript, Dynamo };

  void read_signature(std::string_view signature);

  Exporter exporter_ = Exporter::Other;
  std::map<std::string, bool> is_parameter_;
  std::map<std::string, std::vector<std::string>> folded_from_;
  std::map<std::string, std::string> modules_;  // by a node's first output
};

}  // namespace sanderling::training
