// The caller's own operators, which run between two stages.
#include "onnx/native/custom.h"

#include <algorithm>

#include "base/buffer.h"

namespace sanderling::onnx {
namespace {

AttributeValue value_of(const Attribute& attribute, Constants& constants) {
  using Kind = Attribute::Kind;
  const auto single = [](const auto& list) {
    return list.empty() ? std::ranges::range_value_t<decltype(list)>() : list[0];
  };
  switch (attribute.kind) {
    case Kind::Int: return single(attribute.ints);
    case Kind::Float: return single(attribute.floats);
    case Kind::String: return single(attribute.strings);
    case Kind::Ints: return attribute.ints;
    case Kind::Floats: return attribute.floats;
    case Kind::Strings: return attribute.strings;
    case Kind::Tensor:
      if (attribute.tensor) return constants.load(attribute.tensor).get();
      [[fallthrough]];
    default:
      fail(ErrorCode::Unsupported, "a custom operator cannot take the attribute '{}'",
           attribute.name);
  }
}

/// On the CPU, and in memory of their own, as a kernel may give an input or use a result again.
std::vector<AnyValue> checked(std::vector<AnyValue> results, size_t count) {
  require(results.size() == count, "the custom operator gave {} outputs, not {}", results.size(),
          count);
  for (AnyValue& result : results) {
    for (Tensor& tensor : tensors_in(result)) {
      require(tensor && tensor.device() == Device(),
              "the custom operator gave a tensor that is not on the CPU");
      if (tensor.dtype() == DType::String) continue;
      tensor = Tensor::copy_of(tensor.dtype(), tensor.shape(), tensor.bytes());
    }
  }
  return results;
}

class Customs {
 public:
  explicit Customs(std::span<const CustomOperator> operators) {
    for (const CustomOperator& op : operators) operators_[{op.domain, op.name}] = op.create;
  }

  std::function<void(Context&)> operator()(const ModelDef& model, const NodeDef& def,
                                           const Site& site, std::vector<const Constant*> known,
                                           Constants& constants) {
    const auto found = operators_.find({def.domain, def.op_type});
    if (found == operators_.end()) return nullptr;

    CustomNode node{site.origin.name,
                    def.domain,
                    def.op_type,
                    site.opset,
                    declared(model.graph, def, def.inputs),
                    declared(model.graph, def, def.outputs)};
    for (const Site::Binding& binding : site.attributes) {
      node.attributes.emplace(binding.name, value_of(*binding.value, constants));
    }
    node.constant_input = [known = std::move(known), &constants](size_t index) {
      return index < known.size() && known[index] ? constants.load(known[index]).get() : Tensor();
    };
    const auto kernel =
        std::make_shared<CustomKernel>(found->second ? found->second(node) : nullptr);
    require(*kernel != nullptr, "the custom operator gave no kernel");
    return [kernel, count = def.outputs.size()](Context& context) {
      context.compute_later([kernel, count](std::span<AnyValue> inputs) {
        return checked((*kernel)(inputs), count);
      });
      context.call()->reason = "it is a custom operator";
    };
  }

 private:
  /// Only the main graph's names have their types looked up, as a function has others.
  std::vector<ValueInfo> declared(const GraphDef& graph, const NodeDef& node,
                                  std::span<const std::string> names) {
    if (types_.empty()) {
      for (const auto* values : {&graph.inputs, &graph.outputs, &graph.inner_values}) {
        for (const ValueInfo& value : *values) types_.emplace(value.name, &value);
      }
    }
    const std::less<const NodeDef*> is_before;
    const bool is_main = !is_before(&node, graph.nodes.data()) &&
                         is_before(&node, graph.nodes.data() + graph.nodes.size());
    std::vector<ValueInfo> values;
    for (const std::string& name : names) {
      values.push_back(is_main && types_.contains(name) ? *types_[name] : ValueInfo{name});
    }
    return values;
  }

  std::map<std::pair<std::string, std::string>, decltype(CustomOperator::create)> operators_;
  std::map<std::string, const ValueInfo*> types_;
};

}  // namespace

CustomLowering lowering_of(std::span<const CustomOperator> operators) {
  return operators.empty() ? CustomLowering() : Customs(operators);
}

}  // namespace sanderling::onnx
