"""The cases of ONNX's test data that do not pass: each reason, with patterns for their names."""

EVERYWHERE = {
    "ImageDecoder is not supported": "image_decoder_*",
    "Gradient is not supported": "gradient_of_*",
    "it expects the very numbers that NumPy drew": """
        bernoulli* training_dropout training_dropout_default* training_dropout_mask
    """,
    "it expects a rounding error of 2e-7 where the answer is zero": "dft_inverse*",
    "it expects zero from a cast out of range, which ONNX leaves undefined": """
        cast*_FLOAT_to_*INT[24]* cast*_FLOAT16_to_*INT[24]*
    """,
    "it counts what ceil_mode adds as padding, unlike ONNX Runtime and PyTorch": """
        averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True
    """,
    "the expansions for older opsets round away what it expects": """
        logsoftmax_small_log_probability_float[36]*_expanded
        logsoftmax_small_log_probability_float[36]*_expanded_ver18
    """,
}

NOT_RUN_ON_WEBNN = {
    "float16 rounds away what it expects, unless the sum keeps more bits than WebNN promises": """
        logsoftmax_small_log_probability_float16_*_expanded*
    """,
}

# With fallback off, these are refused.
NEED_THE_CPU = {
    "the GPU providers have no float64": """
        *float64* cast*DOUBLE* cumprod_1d cumprod_1d_[er]* cumprod_2d_*axis* cumsum_1d
        cumsum_1d_[er]* cumsum_2d_*axis* einsum_batch_diagonal einsum_batch_matmul
        einsum_inner_prod einsum_sum einsum_transpose flexattention_double* geglu_double*
        logcumsumexp_axis_* *_tied_maxima* mvn_epsilon* reduce_log_sum_exp_*keepdims*
        sequence_model7
    """,
    "the expansion computes in float64": """
        attention_local_window_gqa_rank4_mask_expanded mish_expanded_ver29 selu_*_ver29
        softplus_*_ver29 reduce_log_sum_exp_empty_set_expanded*
        reduce_log_sum_exp_float16_large_sum_expanded*
    """,
    "an integer to the power of a float is computed in float64": "pow_types_int*_float32",
    "the GPU providers have no floats of 8 or 4 bits": """
        cast*FLOAT[48]* *quantizelinear_e[45]m* *quantizelinear_float4e2m1
    """,
    "strings stay on the CPU": "equal_string* regex_* string_* strnorm* tfidfvectorizer_*",
    "trees and string labels stay on the CPU": "ai_onnx_ml_tree_* ai_onnx_ml_label_encoder_*",
    "Det runs on the CPU": "det_*",
    "the data decides the result's shape": "compress_* nonmaxsuppression_* nonzero_* unique_*",
    "a loop's scan outputs are stacked on the CPU": """
        linear_attention_*[!0]_expanded logcumsumexp_[bdfs]*_expanded loop11
        range_*_expanded scan9_* scan_sum
    """,
}
