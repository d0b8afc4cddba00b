#include "onnx/assembler.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "onnx/leftovers.h"
#include "onnx/table.h"

namespace sanderling::onnx {

/// The names of one graph, or of one call of a function.
struct Scope {
  const Scope* outer = nullptr;
  const Opsets* opsets = nullptr;
  const Site* call = nullptr;  // of the function around it
  std::unordered_map<std::string_view, int> variables;

  std::optional<int> find(std::string_view name) const {
    const auto found = variables.find(name);
    if (found != variables.end()) return found->second;
    return outer ? outer->find(name) : std::nullopt;
  }
};

class Assembler {
 public:
  Assembler(const ModelDef& model, Constants& constants, const Family* more,
            const CustomLowering& custom)
      : constants(constants), model_(model), more_(more), custom_(custom) {
    for (const FunctionDef& function : model.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  void add_model(std::span<const ValueInfo> inputs, std::span<const ValueInfo> outputs) {
    Scope scope{.opsets = &model_.info.opsets};
    for (const ValueInfo& input : inputs) {
      if (!scope.variables.emplace(input.name, script.add_variable()).second) {
        fail(ErrorCode::InvalidModel, "the input '{}' is listed twice", input.name);
      }
    }
    script.input_count = static_cast<int>(inputs.size());
    add_nodes(model_.graph, scope);
    reject_unsupported();

    // Each output needs a register of its own, which inputs and constants do not provide.
    Step copies{.kind = Step::Move};
    std::set<int> taken;
    for (int index : find_outputs(outputs, scope)) {
      const bool shared = index < script.input_count || !taken.insert(index).second;
      if (shared || script.variables[index].constant) {
        copies.inputs.push_back(index);
        index = copies.outputs.emplace_back(script.add_variable());
      }
      script.outputs.push_back(index);
    }
    if (!copies.inputs.empty()) script.steps.push_back(std::move(copies));
  }

  /// `scope` has the graph's inputs. Returns its outputs.
  std::vector<int> add_graph(const GraphDef& graph, Scope scope) {
    if (++depth_ > kMaxDepth) {
      fail(ErrorCode::InvalidModel, "functions are recursive, or nested over {} deep", kMaxDepth);
    }
    add_nodes(graph, scope);
    --depth_;
    return find_outputs(graph.outputs, scope);
  }

  Script script;
  Constants& constants;

 private:
  static constexpr int kMaxDepth = 64;
  /// Functions that call each other can stand for any number of nodes.
  static constexpr size_t kMaxWork = size_t{1} << 22;
  static constexpr size_t kMaxPrefix = 256;

  void spend(size_t work) {
    work_ += work;
    if (work_ > kMaxWork) {
      fail(ErrorCode::Unsupported, "the model has too many nodes once its functions are inlined");
    }
  }

  void add_nodes(const GraphDef& graph, Scope& scope) {
    spend(graph.inputs.size() + graph.initializers.size() + graph.outputs.size());
    for (const auto& [name, constant] : graph.initializers) {
      if (scope.variables.contains(name)) continue;
      scope.variables[name] = script.add_variable({.constant = constant});
    }
    for (const NodeDef& node : graph.nodes) {
      spend(4 + node.inputs.size() + node.outputs.size() + node.attributes.size());
      Site& site = add_site(node, scope);
      try {
        const std::vector<int> outputs = add_node(node, site, scope);
        for (size_t i = 0; i < node.outputs.size(); ++i) {
          if (node.outputs[i].empty()) continue;
          if (i >= outputs.size()) fail(ErrorCode::InvalidModel, "it has no output {}", i);
          if (!scope.variables.emplace(node.outputs[i], outputs[i]).second) {
            fail(ErrorCode::InvalidModel, "the value '{}' is defined twice", node.outputs[i]);
          }
        }
      } catch (const Error& error) {
        // Only the innermost node adds its name.
        if (std::exchange(error_has_site_, true)) throw;
        fail(error.code(), "{}: {}", describe_site(site), error.what());
      }
    }
  }

  Site& add_site(const NodeDef& node, const Scope& scope) {
    Site& site = script.sites.emplace_back(Site{.origin = {node.name, node.op_type}});
    if (scope.call && scope.call->origin.name.size() < kMaxPrefix) {
      site.origin.name = scope.call->origin.name + "/" + node.name;
    }
    for (const Attribute& attribute : node.attributes) {
      if (attribute.reference.empty()) {
        site.attributes.push_back({attribute.name, &attribute, &scope});
      } else if (const auto* given = scope.call ? scope.call->find(attribute.reference) : nullptr) {
        site.attributes.push_back({attribute.name, given->value, given->scope});
      }
    }
    return site;
  }

  // Returns the node's outputs.
  std::vector<int> add_node(const NodeDef& node, Site& site, const Scope& scope) {
    std::vector<int> inputs;
    for (const std::string& name : node.inputs) {
      const std::optional<int> index = name.empty() ? kAbsent : scope.find(name);
      if (!index) fail(ErrorCode::InvalidModel, "nothing defines its input '{}'", name);
      inputs.push_back(*index);
    }
    if (auto lower = custom_lowering(node, site, scope, inputs)) {
      return script.steps.emplace_back(Step{Step::Compute, &site, inputs, add_outputs(node), lower})
          .outputs;
    }
    const Operator* row = more_ && more_->domain == node.domain
                              ? more_->find(node.op_type)
                              : find_operator(node.domain, node.op_type);
    const auto function = functions_.find({node.domain, node.op_type, node.overload});
    if (!row && function != functions_.end()) return add_call(*function->second, site, inputs);

    if (row) {
      site.opset = opset_of(node.domain, scope);
      if (!more_ || more_->domain != node.domain) site.node = &node;
      refuse_unknown(site, row->inputs.most);
      check_counts(*row, node);
    }
    if (row && row->lowering.expand) {
      Expansion expansion(site, *this, inputs, static_cast<int>(node.outputs.size()));
      row->lowering.expand(expansion);
      expansion.refuse_leftovers();
      return expansion.outputs;
    }
    std::vector<int> outputs = add_outputs(node);
    if (!row) {
      unsupported_.emplace(node.domain.empty() ? node.op_type : node.domain + "." + node.op_type,
                           site.origin.name);
      return outputs;
    }
    script.steps.push_back({Step::Compute, &site, inputs, outputs, [row](Context& context) {
                              if (row->lowering.give_outputs) {
                                row->lowering.give_outputs(context);
                              } else {
                                context.give(0, row->lowering.return_output(context));
                              }
                              context.refuse_leftovers();
                            }});
    return outputs;
  }

  std::vector<int> add_outputs(const NodeDef& node) {
    std::vector<int> outputs;
    for (const std::string& name : node.outputs) {
      outputs.push_back(name.empty() ? kAbsent : script.add_variable());
    }
    return outputs;
  }

  std::function<void(Context&)> custom_lowering(const NodeDef& node, Site& site, const Scope& scope,
                                                std::span<const int> inputs) {
    if (!custom_) return nullptr;
    std::vector<const Constant*> known;
    for (const int index : inputs) {
      known.push_back(index == kAbsent ? nullptr : script.variables[index].constant);
    }
    site.opset = opset_of(node.domain, scope);
    return custom_(model_, node, site, std::move(known), constants);
  }

  std::vector<int> add_call(const FunctionDef& function, Site& site, std::vector<int> arguments) {
    const std::vector<ValueInfo>& formals = function.body.inputs;
    if (arguments.size() > formals.size()) {
      fail(ErrorCode::InvalidModel, "the function takes {} inputs, but the node has {}",
           formals.size(), arguments.size());
    }
    arguments.resize(formals.size(), kAbsent);
    const Scope around{.opsets = &function.opsets, .call = &site};
    Scope scope = around;
    for (size_t i = 0; i < formals.size(); ++i) scope.variables[formals[i].name] = arguments[i];
    // The caller's attributes are found first.
    spend(function.defaults.size());
    for (const Attribute& attribute : function.defaults) {
      site.attributes.push_back({attribute.name, &attribute, &around});
    }
    return add_graph(function.body, std::move(scope));
  }

  int64_t opset_of(const std::string& domain, const Scope& scope) const {
    const Opsets& opsets = scope.opsets->contains(domain) ? *scope.opsets : model_.info.opsets;
    const auto found = opsets.find(domain);
    if (!domain.empty()) return found == opsets.end() ? 1 : found->second;
    if (found == opsets.end()) fail(ErrorCode::InvalidModel, "the model names no opset for it");
    if (found->second > kNewestOpset) {
      fail(ErrorCode::Unsupported, "the model uses opset {}, and the newest supported is {}",
           found->second, kNewestOpset);
    }
    return found->second;
  }

  static void check_counts(const Operator& row, const NodeDef& node) {
    const auto count = [](const std::vector<std::string>& names) {
      int64_t size = std::ssize(names);
      while (size > 0 && names[size - 1].empty()) --size;
      return size;
    };
    const int64_t inputs = count(node.inputs);
    if (inputs < row.inputs.least || inputs > row.inputs.most) {
      const bool few = inputs < row.inputs.least;
      fail(ErrorCode::InvalidModel, "it takes at {} {} inputs, but has {}", few ? "least" : "most",
           few ? row.inputs.least : row.inputs.most, inputs);
    }
    if (count(node.outputs) > row.max_outputs) {
      fail(ErrorCode::InvalidModel, "it gives at most {} outputs, but has {}", row.max_outputs,
           count(node.outputs));
    }
  }

  static std::vector<int> find_outputs(std::span<const ValueInfo> outputs, const Scope& scope) {
    std::vector<int> indices;
    for (const ValueInfo& output : outputs) {
      const std::optional<int> index = scope.find(output.name);
      if (!index) fail(ErrorCode::InvalidModel, "nothing defines the output '{}'", output.name);
      indices.push_back(*index);
    }
    return indices;
  }

  void reject_unsupported() const {
    std::string list;
    for (const auto& [name, node] : unsupported_) {
      list += text("{}{} (node '{}')", list.empty() ? "" : ", ", name, node);
    }
    if (!list.empty()) fail(ErrorCode::Unsupported, "unsupported operators: {}", list);
  }

  const ModelDef& model_;
  const Family* more_;
  const CustomLowering& custom_;
  std::map<std::array<std::string_view, 3>, const FunctionDef*> functions_;
  std::map<std::string, std::string> unsupported_;  // each with the first node that uses it
  int depth_ = 0;
  size_t work_ = 0;
  bool error_has_site_ = false;
};

Script assemble(const ModelDef& model, Constants& constants, std::span<const ValueInfo> inputs,
                std::span<const ValueInfo> outputs, const Family* more,
                const CustomLowering& custom) {
  Assembler assembler(model, constants, more, custom);
  assembler.add_model(inputs, outputs);
  assembler.script.allocate_registers();
  return std::move(assembler.script);
}

Variables operator+(Variables a, const Variables& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Variables part_of(const Variables& all, size_t from, size_t to) {
  if (from > all.size() || (to != SIZE_MAX && to > all.size())) {
    fail(ErrorCode::InvalidModel, "the node or its body has too few inputs or outputs");
  }
  const auto span = std::span(all).subspan(from, std::min(to, all.size()) - from);
  return {span.begin(), span.end()};
}

Expansion::Expansion(const Site& site, Assembler& assembler, std::vector<int> inputs,
                     int output_count)
    : Attributes(site),
      inputs(std::move(inputs)),
      output_count(output_count),
      assembler_(assembler),
      script_(assembler.script) {}

bool Expansion::wants(int index) const {
  return index < output_count && (!site_.node || !site_.node->outputs[index].empty());
}

Constants& Expansion::constants() const { return assembler_.constants; }

int Expansion::constant(const Constant* constant) {
  return script_.add_variable({.constant = constant});
}

std::vector<int> Expansion::variables(size_t count, bool varies) {
  std::vector<int> indices(count);
  for (int& index : indices) index = script_.add_variable({.varies = varies});
  return indices;
}

void Expansion::refuse_leftovers() {
  refuse_unread_inputs(site_,
                       [&](int i) { return inputs[i] == kAbsent || used_.contains(inputs[i]); });
  // Its steps read the rest as they are traced, so a last step looks at what they left.
  if (!has_unread_attributes(site_)) return;
  compute({}, 0, [&site = site_](Context&) { refuse_unread_attributes(site); });
}

int Expansion::here() const { return static_cast<int>(script_.steps.size()); }

int Expansion::add(Step step) {
  step.site = &site_;
  used_.insert(step.inputs.begin(), step.inputs.end());
  script_.steps.push_back(std::move(step));
  return here() - 1;
}

std::vector<int> Expansion::compute(std::vector<int> arguments, size_t results,
                                    std::function<void(Context&)> lower) {
  std::vector<int> indices = variables(results);
  compute_into(indices, std::move(arguments), std::move(lower));
  return indices;
}

void Expansion::compute_into(std::vector<int> results, std::vector<int> arguments,
                             std::function<void(Context&)> lower) {
  add({Step::Compute, nullptr, std::move(arguments), std::move(results), std::move(lower)});
}

void Expansion::move(std::vector<int> to, std::vector<int> from) {
  if (to.size() != from.size()) {
    fail(ErrorCode::InvalidModel, "a subgraph should give {} values, but gives {}", to.size(),
         from.size());
  }
  add({.kind = Step::Move, .inputs = std::move(from), .outputs = std::move(to)});
}

std::vector<int> Expansion::inline_graph(std::string_view attribute,
                                         const std::vector<int>& arguments) {
  const GraphDef& graph = subgraph(attribute);
  used_.insert(arguments.begin(), arguments.end());
  const Scope* outer = site_.find(attribute)->scope;
  Scope scope{outer, outer->opsets, outer->call};
  // Old files list a graph's initializers among its inputs.
  const bool has_extra = graph.inputs.size() > arguments.size();
  size_t count = 0;
  for (const ValueInfo& input : graph.inputs) {
    if (has_extra && graph.initializers.contains(input.name)) continue;
    if (count < arguments.size()) scope.variables[input.name] = arguments[count];
    ++count;
  }
  if (count != arguments.size()) {
    fail(ErrorCode::InvalidModel, "'{}' should take {} inputs, but takes {}", attribute,
         arguments.size(), count);
  }
  return assembler_.add_graph(graph, std::move(scope));
}

void Expansion::if_else(int condition, const std::function<void()>& then,
                        const std::function<void()>& otherwise) {
  const int branch = add({.kind = Step::Branch, .inputs = {condition}});
  then();
  const int jump = add({.kind = Step::Jump});
  script_.steps[branch].target = here();
  otherwise();
  script_.steps[jump].target = here();
}

int Expansion::loop_while(const std::function<int()>& condition,
                          const std::function<void()>& body) {
  const int header = add({.kind = Step::Header});
  const int branch = add({.kind = Step::Branch, .inputs = {condition()}});
  body();
  const int jump = add({.kind = Step::Jump, .target = header});
  script_.steps[header].target = jump;
  script_.steps[branch].target = here();
  return header;
}

std::vector<int> Expansion::rehearse(int loop, std::vector<int> results) {
  std::vector<int> samples = variables(results.size());
  add({.kind = Step::Rehearse, .inputs = std::move(results), .outputs = samples, .target = loop});
  return samples;
}

}  // namespace sanderling::onnx
