#include "onnx/extras.h"

#include <algorithm>

#include "onnx/file/ort_format.h"
#include "onnx/ops/ml/common.h"

namespace sanderling::onnx {

extern const Family kTreeEnsembles;
extern const Family kLinearModels;
extern const Family kSupportVectors;
extern const Family kFeatures;
extern const Family kEncoders;
extern const Family kMaps;
extern const Family kConverterTools;
extern const Family kChannelsLast;
extern const Family kPacking;
extern const Family kSearch;
extern const Family kRareLayers;

namespace {

constexpr Usage kUsages[] = {
    {"TreeEnsemble",
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
     "nodes_falsenodeids nodes_featureids nodes_missing_value_tracks_true nodes_modes nodes_splits "
     "nodes_trueleafs nodes_truenodeids post_transform tree_roots",
     "nodes_hitrates"},
    {"TreeEnsembleClassifier TreeEnsembleRegressor",
     "aggregate_function base_values base_values_as_tensor class_ids class_nodeids class_treeids "
     "class_weights class_weights_as_tensor classlabels_int64s classlabels_strings n_targets "
     "nodes_falsenodeids nodes_featureids nodes_missing_value_tracks_true nodes_modes "
     "nodes_nodeids nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor "
     "post_transform target_ids target_nodeids target_treeids target_weights "
     "target_weights_as_tensor",
     "nodes_hitrates nodes_hitrates_as_tensor"},

    {"LinearClassifier",
     "classlabels_ints classlabels_strings coefficients intercepts post_transform", "multi_class"},
    {"LinearRegressor", "coefficients intercepts post_transform targets"},
    {"SVMClassifier",
     "classlabels_ints classlabels_strings coefficients post_transform prob_a prob_b rho "
     "vectors_per_class",
     "kernel_params kernel_type support_vectors"},
    {"SVMRegressor", "coefficients n_supports one_class rho",
     "kernel_params kernel_type post_transform support_vectors"},

    {"Binarizer", "threshold"},
    {"FeatureVectorizer", "inputdimensions"},
    {"Imputer", "imputed_value_floats imputed_value_int64s",
     "replaced_value_float replaced_value_int64"},
    {"Normalizer", "norm"},
    {"Scaler", "offset scale"},

    {"CategoryMapper LabelEncoder",
     "cats_int64s cats_strings classes_strings default_tensor keys_floats keys_int64s keys_strings "
     "keys_tensor values_floats values_int64s values_strings values_tensor",
     "default_float default_int64 default_string"},
    {"OneHotEncoder", "cats_int64s cats_strings zeros"},

    {"CastMap", "cast_to map_form", "max_map"},
    {"DictVectorizer", "int64_vocabulary string_vocabulary"},
    {"ZipMap", "classlabels_int64s classlabels_strings"},

    {"CDist", "metric"},
    {"MurmurHash3", "positive seed"},
    {"Tokenizer", "mark mincharnum pad_value separators tokenexp"},

    {"NhwcFusedConv", "activation auto_pad dilations group kernel_shape pads strides",
     "activation_params"},
    {"NhwcMaxPool", "auto_pad ceil_mode dilations kernel_shape pads strides"},
};

/// The fronts need to know which outputs are maps, and a model need not declare it.
void declare_maps(GraphDef& graph, const NodeDef& zip_map) {
  const bool by_strings = std::ranges::any_of(zip_map.attributes, [](const Attribute& labels) {
    return labels.name == "classlabels_strings" && !labels.strings.empty();
  });
  for (ValueInfo& output : graph.outputs) {
    if (!std::ranges::count(zip_map.outputs, output.name)) continue;
    output = {.name = output.name,
              .dtype = DType::F32,
              .sequence = true,
              .key_dtype = by_strings ? DType::String : DType::I64};
  }
}

}  // namespace

std::span<const Family* const> extra_families() {
  static constexpr const Family* kAll[] = {
      &kTreeEnsembles,  &kLinearModels, &kSupportVectors, &kFeatures, &kEncoders,   &kMaps,
      &kConverterTools, &kChannelsLast, &kPacking,        &kSearch,   &kRareLayers,
  };
  return kAll;
}

std::span<const Usage> extra_usages() { return kUsages; }

Task<ModelDef> read_ort_format(const Source& source, Weights& weights) {
  if (source.size() > kMostOrtBytes) fail(ErrorCode::InvalidModel, "a .ort file is under 2 GB");
  const Bytes bytes = co_await source.read(0, source.size());
  co_return parse_ort_format(bytes.span, weights);
}

Task<> prepare_extras(ModelDef& model, Constants& constants) {
  for (const NodeDef* node : all_nodes_of(model)) {
    if (node->domain == "com.microsoft.nchwc") {
      fail(ErrorCode::Unsupported,
           "node '{}' is laid out for one kind of processor, and the file does not say which; "
           "convert the model again without `--target_platform amd64`, or save it at ONNX "
           "Runtime's `extended` level of optimisation",
           node->name);
    }
    if (node->domain != ml::kDomain) continue;
    // Trees are read as the model is assembled, which cannot wait for a file.
    for (const Attribute& attribute : node->attributes) {
      if (attribute.tensor) co_await constants.make_resident(attribute.tensor);
    }
    if (node->op_type == "ZipMap") declare_maps(model.graph, *node);
  }
}

}  // namespace sanderling::onnx
