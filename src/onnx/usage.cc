#include "onnx/usage.h"

#include <algorithm>

#include "onnx/extras.h"

namespace sanderling::onnx {
namespace {

// In the order of the families. A harmless word is of one of three kinds: it only declares a type,
// or hints at speed or at a precision that ours matches; ONNX Runtime ignores it too; or it serves
// a mode or an output that the node need not use, and is read when the node does.
constexpr Usage kUsages[] = {
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", "axis", "broadcast"},
    {"BitShift", "direction"},
    {"Clip", "max min"},
    {"IsInf", "detect_negative detect_positive"},
    {"Mod", "fmod"},

    {"Celu Elu LeakyRelu QLinearLeakyRelu QuickGelu SwiGLU Swish ThresholdedRelu", "alpha"},
    {"Affine HardSigmoid ParametricSoftplus ScaledTanh", "alpha beta"},
    {"GeGLU Gelu", "approximate"},
    {"Selu", "alpha gamma"},
    {"Shrink", "bias lambd"},

    {"BitCast", "to"},
    {"Cast", "to", "round_mode saturate"},
    {"CastLike", "", "round_mode saturate"},

    {"Compress Concat Flatten Gather GatherElements Hardmax LogCumSumExp LogSoftmax OneHot "
     "QLinearConcat Scatter Softmax",
     "axis"},
    {"CenterCropPad Squeeze Unsqueeze", "axes"},
    {"DepthToSpace SpaceToDepth", "blocksize mode"},
    {"Reshape", "allowzero shape"},
    {"Shape", "end start"},
    {"Transpose", "perm"},
    {"Pad", "mode paddings pads value"},
    {"Slice", "axes ends starts"},
    {"Split", "axis num_outputs split"},
    {"Trilu", "upper"},

    {"Constant",
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings"},
    {"ConstantOfShape", "value"},
    {"EyeLike", "dtype k"},
    {"Range", "", "stash_type"},

    {"GatherND", "batch_dims"},
    {"ReverseSequence", "batch_axis time_axis"},
    {"ScatterElements", "axis reduction"},
    {"ScatterND", "reduction"},

    {"ArgMax ArgMin", "axis keepdims select_last_index"},
    {"CumProd CumSum", "exclusive reverse"},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare",
     "axes keepdims", "noop_with_empty_axes"},
    {"TopK", "axis k largest", "sorted"},

    {"Einsum", "equation"},
    {"Gemm", "alpha beta transA transB", "broadcast"},
    {"GroupedMatMul", "transB"},

    {"Col2Im", "dilations pads strides"},
    {"Conv ConvInteger NhwcConv", "auto_pad dilations group kernel_shape pads strides"},
    {"ConvTranspose",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},

    {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"GlobalLpPool", "p"},
    {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads strides", "storage_order"},
    {"MaxUnpool", "", "kernel_shape pads strides"},

    {"BatchNormalization", "epsilon spatial training_mode", "is_test momentum"},
    {"GroupNormalization", "epsilon num_groups", "stash_type"},
    {"InstanceNormalization", "epsilon"},
    {"LRN", "alpha beta bias size"},
    {"LayerNormalization RMSNormalization SimplifiedLayerNormalization", "axis epsilon",
     "stash_type"},
    {"LpNormalization", "axis p"},
    {"MeanVarianceNormalization", "across_channels axes epsilon normalize_variance"},

    {"Resize",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside mode "
     "nearest_mode",
     "extrapolation_value keep_aspect_ratio_policy 1"},
    {"Upsample", "height_scale mode scales width_scale"},

    {"AffineGrid", "align_corners"},
    {"DeformConv", "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", "align_corners mode padding_mode"},
    {"MaxRoiPool", "pooled_shape spatial_scale"},
    {"RoiAlign",
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},

    {"GRU",
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     "output_sequence"},
    {"DynamicQuantizeLSTM LSTM",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     "output_sequence"},
    {"RNN", "activation_alpha activation_beta activations clip direction hidden_size layout",
     "output_sequence"},

    {"BlackmanWindow HannWindow", "output_datatype periodic"},
    {"HammingWindow", "alpha beta output_datatype periodic"},
    {"DFT", "axis inverse onesided"},
    {"MelWeightMatrix", "output_datatype"},
    {"STFT", "onesided"},

    {"Bernoulli", "dtype seed"},
    {"Dropout", "", "is_test ratio seed 1"},
    {"Multinomial", "dtype sample_size seed"},
    {"RandomNormal RandomNormalLike", "dtype mean scale seed shape"},
    {"RandomUniform RandomUniformLike", "dtype high low seed shape"},

    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "ignore_index reduction"},

    {"NonMaxSuppression", "center_point_box"},
    {"Unique", "axis sorted"},

    {"RegexFullMatch", "pattern"},
    {"StringNormalizer", "case_change_action is_case_sensitive stopwords", "locale"},
    {"StringSplit", "delimiter maxsplit"},
    {"TfIdfVectorizer",
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "pool_strings weights"},

    {"If", "else_branch then_branch"},
    {"Loop SequenceMap", "body"},
    {"Scan",
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},

    {"ConcatFromSequence", "axis new_axis"},
    {"Optional", "", "type"},
    {"SequenceEmpty", "", "dtype"},
    {"SplitToSequence", "axis", "keepdims"},

    {"DequantizeLinear", "output_dtype", "axis block_size"},
    {"QLinearConv", "auto_pad channels_last dilations group kernel_shape pads strides"},
    {"QuantizeLinear", "output_dtype precision", "axis block_size saturate"},

    {"DequantizePacked", "format output_dtype shape"},
    {"Pack Unpack", "axis bits group_size output_type radix"},

    {"GatherBlockQuantized", "block_size gather_axis quantize_axis", "bits"},
    {"MatMulBnb4", "K N block_size quant_type transB", "training_mode"},
    {"MatMulNBits", "K N bits block_size", "accuracy_level weight_prepacked=0"},
    {"MatMulNBitsMlp MatMulNBitsQkv", "K N Nkv Nq activation bits block_size epsilon",
     "accuracy_level"},
    {"MoE QMoE",
     "activation_alpha activation_beta activation_type k normalize_routing_weights quant_type "
     "swiglu_fusion swiglu_limit swiglu_limit_after_activation use_sparse_mixer weights_prepacked",
     "accuracy_level block_size expert_weight_bits fc1_expert_weight_bits fc2_expert_weight_bits "
     "fc3_expert_weight_bits"},
    {"EngramGate GatedRMSNorm", "activation epsilon"},
    {"GatedDeltaNet", "beta_activation qk_l2_norm scale state_update_capacity update_rule",
     "chunk_size gate_activation gate_lower_bound 7 8"},
    {"MRotaryEmbedding",
     "interleaved is_packed_batching mrope_layout mrope_section num_heads rotary_embedding_dim "
     "scale"},
    {"NGramHashMapping", "max_ngram_size n_head_per_ngram pad_id reset_on_eos"},
    {"PagedAttention",
     "do_rotary is_causal k_cache_dtype k_quant_type kv_cache_layout kv_num_heads "
     "local_window_size num_heads qk_norm_epsilon rotary_interleaved rotary_offset scale softcap "
     "v_cache_dtype v_head_size v_quant_type"},
    {"SparseAttention",
     "do_rotary kv_num_heads num_heads rotary_interleaved scale sparse_block_size"},

    {"Attention QAttention",
     "do_rotary is_causal left_window_size num_heads past_present_share_buffer qkv_hidden_sizes "
     "right_window_size scale softcap unidirectional",
     "kv_num_heads mask_filter_value q_num_heads qk_matmul_output_mode rotary_embedding_dim "
     "softmax_precision"},
    {"DecoderMaskedMultiHeadAttention", "num_heads past_present_share_buffer scale",
     "mask_filter_value output_qk 7 8"},
    {"DecoderMaskedSelfAttention", "do_rotary num_heads past_present_share_buffer scale",
     "mask_filter_value 7"},
    {"FlexAttention", "prob_mod scale score_mod", "softmax_precision"},
    {"GroupQueryAttention",
     "causal do_rotary k_quant_type kv_num_heads local_window_size num_heads scale "
     "sliding_window_cache smooth_softmax softcap v_quant_type",
     "k_norm_epsilon kv_cache_bit_width q_norm_epsilon qk_norm_epsilon qk_output "
     "rotary_interleaved 7 8 9"},
    {"MultiHeadAttention", "num_heads scale unidirectional", "mask_filter_value 8"},
    {"RelativePositionBias", "is_bidirectional max_distance"},
    {"RotaryEmbedding", "interleaved is_packed_batching rotary_embedding_dim", "num_heads scale"},
    {"TensorScatter", "axis mode"},
    {"CausalConvWithState",
     "activation channels_last dilation input_channel_offset input_channels ndim "
     "state_channels_last "
     "state_length state_update_capacity state_window"},
    {"LinearAttention", "kv_num_heads q_num_heads scale state_window update_rule v_num_heads",
     "chunk_size"},

    {"BeamSearch GreedySearch Sampling WhisperBeamSearch",
     "custom decoder decoder_output_cross_qk eos_token_id model_type no_repeat_ngram_size "
     "pad_token_id temperature top_p vocab_size",
     "beginning_timestamp_token_id decoder_start_token_id early_stopping encoder filter_value "
     "init_decoder min_tokens_to_keep no_speech_token_id no_timestamps_token_id presence_penalty "
     "start_of_lm_token_id transcribe_token_id translate_token_id"},
    {"NGramRepeatBlock", "ngram_size"},

    {"FusedConv", "activation auto_pad dilations group kernel_shape pads strides",
     "activation_params"},
    {"FusedGemm", "activation alpha beta transA transB",
     "activation_alpha activation_beta activation_gamma"},
    {"FusedMatMul TransposeMatMul", "alpha transA transB transBatchA transBatchB"},

    {"EmbedLayerNormalization", "epsilon", "mask_index_type 4"},
    {"GroupNorm SkipGroupNorm", "activation channels_last epsilon groups"},
    {"QEmbedLayerNormalization", "epsilon", "4 10 15"},
    {"SkipLayerNormalization SkipSimplifiedLayerNormalization", "epsilon", "stash_type"},

    {"QGemm", "alpha transA transB"},
    {"QLinearAveragePool",
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"QLinearGlobalAveragePool", "channels_last"},
    {"QLinearSoftmax", "axis opset"},

    {"Adagrad", "decay_factor epsilon norm_coefficient"},
    {"Adam", "alpha beta epsilon norm_coefficient norm_coefficient_post"},
    {"Momentum", "alpha beta mode norm_coefficient"},

    {"Crop", "border scale"},
    {"ImageScaler", "bias scale"},
    {"Scale", "scale"},
};

}  // namespace

Usage usage_of(std::string_view op_type) {
  for (const std::span<const Usage> usages : {std::span<const Usage>(kUsages), extra_usages()}) {
    const auto found = std::ranges::find_if(
        usages, [&](const Usage& usage) { return has_word(usage.operators, op_type); });
    if (found != usages.end()) return *found;
  }
  return {};
}

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const size_t length = std::min(words.find(' '), words.size());
    if (words.substr(0, length) == word) return true;
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return false;
}

}  // namespace sanderling::onnx
