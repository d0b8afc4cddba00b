#include "training/roles.h"

#include <algorithm>
#include <ranges>

#include "onnx/file/sort.h"

namespace sanderling::training {
namespace {

/// From this input on, an operator's inputs have this role. Of its rows, the last that applies.
constexpr struct {
  std::string_view op_type;
  size_t first;
  unsigned roles;
} kOperands[] = {
    {"Attention", 3, kScores | kOther},
    {"BatchNormalization", 1, kAffine},
    {"BatchNormalization", 3, kSetting},
    {"Clip", 1, kSetting},
    {"Conv", 1, kMatrix},
    {"ConvInteger", 1, kMatrix},
    {"ConvTranspose", 1, kMatrix},
    {"Cos", 0, kAngle},
    {"DequantizeLinear", 1, kSetting},
    {"Dropout", 1, kSetting},
    {"GRU", 1, kMatrix},
    {"GRU", 5, kState},
    {"GatherBlockQuantized", 2, kSetting},
    {"Gemm", 0, kMatrix},
    {"GroupNormalization", 1, kAffine},
    {"GroupQueryAttention", 7, kSetting},
    {"InstanceNormalization", 1, kAffine},
    {"LSTM", 1, kMatrix},
    {"LSTM", 5, kState},
    {"LSTM", 7, kOther},
    {"LayerNormalization", 1, kAffine},
    {"MatMul", 0, kMatrix},
    {"MatMulBnb4", 1, kMatrix | kSetting},
    {"MatMulInteger", 1, kMatrix},
    {"MatMulNBits", 1, kMatrix | kSetting},
    {"NegativeLogLikelihoodLoss", 2, kSetting},
    {"OneHot", 1, kSetting},
    {"Pad", 1, kSetting},
    {"Pow", 1, kSetting},
    {"QuantizeLinear", 1, kSetting},
    {"RMSNormalization", 1, kAffine},
    {"RNN", 1, kMatrix},
    {"RNN", 5, kState},
    {"Resize", 1, kSetting},
    {"RotaryEmbedding", 1, kSetting},
    {"Softmax", 0, kScores},
    {"SoftmaxCrossEntropyLoss", 2, kSetting},
    {"Upsample", 1, kSetting},
    {"Where", 1, kArithmetic | kChoice},
};

bool is_one_of(const NodeDef& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::count(op_types, node.op_type) > 0;
}

/// Whether its results have the elements of its first input.
bool is_view(const NodeDef& node) {
  return is_one_of(node, {"Cast", "CastLike", "Expand", "Flatten", "Identity", "Reshape", "Slice",
                          "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze"});
}

bool is_arithmetic(const NodeDef& node) {
  return is_one_of(node, {"Add", "Div", "Max", "Min", "Mul", "Sub", "Sum"});
}

bool stops_gradients(const NodeDef& node) {
  return is_one_of(node, {"ConstantOfShape", "Equal", "Greater", "GreaterOrEqual", "Less",
                          "LessOrEqual", "Not", "Range", "Shape", "Size"});
}

/// What each value is made of.
class Sources {
 public:
  enum Source { Activation, Constants, Input, Product };

  explicit Sources(const GraphDef& graph) : graph_(graph) {
    sources_[""] = Constants;
    for (const ValueInfo& input : graph.inputs) sources_[input.name] = Input;
    for (const auto& [name, constant] : graph.initializers) sources_[name] = Constants;
    for (const NodeDef& node : graph.nodes) {
      const Source source = of(node);
      for (const std::string& name : node.outputs) sources_.emplace(name, source);
    }
  }

  Source of(std::string_view name) const {
    const auto found = sources_.find(name);
    return found == sources_.end() ? Activation : found->second;
  }

 private:
  Source of(const NodeDef& node) const {
    const std::vector<std::string_view> read = onnx::names_read_by(node);
    const auto count = [&](Source source) {
      return std::ranges::count(read, source, [&](std::string_view name) { return of(name); });
    };
    const int64_t others = std::ssize(read) - count(Constants);
    if (others == 0) return Constants;
    if (is_view(node)) return of(read[0]);
    if (is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul"})) return Product;
    if (is_one_of(node, {"Clip", "Gather", "Pad", "Resize"}) && of(read[0]) == Input) return Input;
    if (node.op_type == "Concat" && count(Input) == std::ssize(read)) return Input;
    // With a table of positions the layers have begun.
    const auto is_table = [&](const std::string& name) {
      const auto found = graph_.initializers.find(name);
      return found != graph_.initializers.end() && long_axes(*found->second) > 1;
    };
    if (node.op_type == "Add" && std::ranges::any_of(node.inputs, is_table)) return Activation;
    return is_arithmetic(node) && others == 1 && count(Input) == 1 ? Input : Activation;
  }

  const GraphDef& graph_;
  std::map<std::string_view, Source> sources_;
};

unsigned arithmetic_roles(const NodeDef& node, Sources::Source partner, unsigned of_result) {
  const bool adds = node.op_type == "Add";
  unsigned roles = kArithmetic;
  if (adds) roles |= of_result & kScores;
  if (adds && partner == Sources::Product) roles |= kBias;
  if (partner == Sources::Input) roles |= adds ? kOffset : kOnInput;
  return roles;
}

unsigned roles_of_operand(const NodeDef& node, size_t index, unsigned of_result,
                          const Sources& sources) {
  if (stops_gradients(node)) return 0;
  if (is_view(node)) return index == 0 ? of_result : 0;
  if (node.op_type == "Concat") return of_result & ~(kOnInput | kOffset);
  unsigned roles = kOther;
  for (const auto& row : kOperands) {
    if (index >= row.first && node.op_type == row.op_type) roles = row.roles;
  }
  if (is_arithmetic(node)) {
    roles = arithmetic_roles(node, sources.of(node.inputs[index == 0 ? node.inputs.size() - 1 : 0]),
                             of_result);
  }
  if ((of_result & kAngle) && is_one_of(node, {"Einsum", "MatMul", "Mul"})) roles |= kFrequency;
  const bool folds = !node.outputs.empty() && sources.of(node.outputs[0]) == Sources::Constants;
  return folds ? roles | of_result : roles;
}

}  // namespace

std::map<std::string, unsigned> roles_in(const GraphDef& graph) {
  const Sources sources(graph);
  std::map<std::string, unsigned> roles;
  for (const ValueInfo& output : graph.outputs) roles[output.name] = kOther;
  for (const NodeDef& node : std::views::reverse(graph.nodes)) {
    unsigned of_result = 0;
    for (const std::string& name : node.outputs) of_result |= name.empty() ? 0 : roles[name];
    // Past its inputs come the names that its subgraphs read.
    const std::vector<std::string_view> read = onnx::names_read_by(node);
    for (size_t i = 0; i < read.size(); ++i) {
      roles[std::string(read[i])] |=
          i < node.inputs.size() ? roles_of_operand(node, i, of_result, sources) : kOther;
    }
  }
  return roles;
}

int64_t long_axes(const Constant& constant) {
  return std::ranges::count_if(constant.shape, [](int64_t length) { return length > 1; });
}

}  // namespace sanderling::training
