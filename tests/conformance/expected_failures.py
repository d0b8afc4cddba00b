"""The cases of ONNX's test data that do not pass: each reason, with patterns for their names."""

EVERYWHERE = {
    "ImageDecoder is not supported": "image_decoder_*",
    "Gradient is not supported": "gradient_of_*",
    "it expects the very numbers that NumPy drew": """
        bernoulli* training_dropout training_dropout_default* training_dropout_mask
    """,
    "it expects a rounding error of 2e-7 where the answer is zero": "dft_inverse*",
    "its indices count in a smaller shape than the output's, unlike MaxPool's": """
        maxunpool_export_with_output_shape
    """,
    "it aligns corners with a fractional length, unlike ONNX Runtime and PyTorch": """
        resize_downsample_scales_*_align_corners
    """,
}

# With fallback off, these are refused.
NEED_THE_CPU = {
    "the GPU providers have no float64": """
        *float64* cast*DOUBLE* cumprod_1d cumprod_1d_[er]* cumprod_2d_*axis* cumsum_1d
        cumsum_1d_[er]* cumsum_2d_*axis* einsum_batch_* einsum_inner_prod einsum_sum
        einsum_transpose flexattention_double* operator_add_* operator_addconstant
        reduce_log_sum_exp_*keepdims* reduce_log_sum_exp_empty_set_expanded sequence_model7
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
        linear_attention_*_expanded loop11 range_*_expanded scan9_* scan_sum
    """,
}
