format: 1
entries:
  - types: [string]
    status: unsupported
    reason: "No conversion rule found for operations: StringNormalizer-10"
  - types: [float8_e4m3fnuz]
    status: unsupported
    reason: "Unsupported type"
  - types: [float8_e5m2fnuz]
    status: unsupported
    reason: "Unsupported type"
  - types: [int2]
    status: unsupported
    reason: "Unsupported type"
  - types: [uint2]
    status: unsupported
    reason: "Unsupported type"
  - ops: [LinearAttention]
    status: unsupported
    reason: "No conversion rule found for operations: LinearAttention-27"
  - ops: [CausalConvWithState]
    status: unsupported
    reason: "No conversion rule found for operations: CausalConvWithState-27"
  - ops: [ai.onnx.preview.FlexAttention]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.preview.FlexAttention"
  - types: [int32]
    opsets: [26]
    status: unsupported
    reason: "No conversion rule found for operations: CumProd-26"
  - ops: [ImageDecoder]
    status: unsupported
    reason: "No conversion rule found for operations: ImageDecoder-20"
  - ops: [OptionalHasElement]
    status: unsupported
    reason: "No conversion rule found for operations: OptionalHasElement-18"
  - ops: [TfIdfVectorizer]
    status: unsupported
    reason: "No conversion rule found for operations: TfIdfVectorizer-9"
  - ops: [Unsqueeze]
    opsets: [25]
    status: unsupported
    reason: "Unexpected: CPU plug-in doesn't support Unsqueeze operation with dynamic rank"
  - ops: [Identity]
    opsets: [17]
    status: unsupported
    reason: "NotImplementedError: OpenVINO's inputs and outputs are tensors only"
  - ops: [BitCast]
    status: unsupported
    reason: "No conversion rule found for operations: BitCast-26"
  - ops: [OptionalGetElement]
    status: unsupported
    reason: "NotImplementedError: OpenVINO's inputs and outputs are tensors only"
  - ops: [Bernoulli]
    status: unsupported
    reason: "No conversion rule found for operations: Bernoulli-22"
  - ops: [SequenceMap]
    status: unsupported
    reason: "NotImplementedError: OpenVINO's inputs and outputs are tensors only"
  - ops: [SplitToSequence]
    opsets: [24]
    status: unsupported
    reason: "NotImplementedError: OpenVINO's inputs and outputs are tensors only"
  - ops: [ai.onnx.preview.training.Momentum]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.preview.training.Momentum"
  - ops: [Det]
    status: unsupported
    reason: "No conversion rule found for operations: Det-22"
  - ops: [SequenceConstruct]
    types: [bool]
    status: unsupported
    reason: "NotImplementedError: OpenVINO's inputs and outputs are tensors only"
  - ops: [SequenceInsert]
    opsets: [11]
    status: unsupported
    reason: "NotImplementedError: OpenVINO's inputs and outputs are tensors only"
  - ops: [ai.onnx.ml.TreeEnsemble]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.ml.TreeEnsemble"
  - ops: [ai.onnx.preview.training.Adagrad]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.preview.training.Adagrad"
  - ops: [ai.onnx.preview.training.Adam]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.preview.training.Adam"
  - ops: [ai.onnx.preview.training.Gradient]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.preview.training.Gradient"
  - tests:
      - test_bernoulli_double_expanded
      - test_bernoulli_seed_expanded
    status: disabled
    reason: its outputs are random draws
    expect: [mismatch]
  - tests:
      - test_dft_inverse
      - test_dft_inverse_opset19
    status: disabled
    reason: "its stored data disagrees with the reference: output 0 'y': 10 of 200 elements differ; the worst is at [0, 5, 0, 1]: got 0, expected 1.90734866e-07 (877448397 ULP)"
    expect: [mismatch]
  - tests:
      - test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal
      - test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask_causal
      - test_dft_axis
      - test_maxunpool_export_with_output_shape
      - test_resize_downsample_scales_cubic_A_n0p5_exclude_outside
      - test_resize_downsample_scales_cubic_align_corners
      - test_resize_downsample_scales_cubic_antialias
      - test_resize_downsample_scales_linear_align_corners
      - test_resize_downsample_scales_linear_antialias
      - test_resize_downsample_sizes_cubic_antialias
      - test_resize_downsample_sizes_linear_antialias
      - test_resize_upsample_scales_cubic_A_n0p5_exclude_outside
      - test_roialign_mode_max
      - test_squeezenet
      - test_tile
    status: disabled
    reason: "as in test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal: output 0 'Y': 190 of 192 elements differ; the worst is at [1, 1, 0, 6]: got 0.318537295, expected 0.270380944 (1615859 ULP)"
    expect: [mismatch]
  - tests: [test_lstm_with_peepholes]
    status: disabled
    reason: "output 0 'Y_h': 6 of 6 elements differ; the worst is at [0, 0, 0]: got 0.369606376, expected 0.375069112 (183299 ULP)"
    expect: [mismatch]
  - tests: [test_top_k_same_values_2d]
    status: disabled
    reason: "output 1 'indices': 8 of 9 elements differ; the worst is at [0, 2]: got 0, expected 2"
    expect: [mismatch]
  - tests:
      - test_cast_FLOAT16_to_FLOAT4E2M1
      - test_cast_FLOAT_to_FLOAT4E2M1
      - test_cast_e8m0_FLOAT16_to_FLOAT8E8M0
      - test_cast_e8m0_FLOAT_to_FLOAT8E8M0
      - test_castlike_FLOAT16_to_FLOAT4E2M1
      - test_castlike_FLOAT16_to_FLOAT4E2M1_expanded
      - test_castlike_FLOAT_to_FLOAT4E2M1
      - test_castlike_FLOAT_to_FLOAT4E2M1_expanded
      - test_operator_add_broadcast
      - test_operator_add_size1_right_broadcast
      - test_operator_add_size1_singleton_broadcast
      - test_operator_addconstant
    status: disabled
    reason: "as in test_cast_FLOAT16_to_FLOAT4E2M1: output 0 'output': 1 of 15 elements differ; the worst is at [1, 3]: got 6, expected -0 (7 ULP)"
    expect: [mismatch]
  - tests:
      - test_cast_FLOAT16_to_FLOAT8E5M2
      - test_cast_FLOAT_to_FLOAT8E5M2
      - test_castlike_FLOAT16_to_FLOAT8E5M2
      - test_castlike_FLOAT16_to_FLOAT8E5M2_expanded
      - test_castlike_FLOAT_to_FLOAT8E5M2
      - test_castlike_FLOAT_to_FLOAT8E5M2_expanded
    status: disabled
    reason: "output 0 'output': 5 of 15 elements differ; the worst is at [1, 1]: got inf, expected 57344 (1 ULP)"
    expect: [mismatch]
  - tests:
      - test_cast_FLOAT16_to_FLOAT8E4M3FN
      - test_cast_FLOAT_to_FLOAT8E4M3FN
      - test_castlike_FLOAT16_to_FLOAT8E4M3FN
      - test_castlike_FLOAT16_to_FLOAT8E4M3FN_expanded
      - test_castlike_FLOAT_to_FLOAT8E4M3FN
      - test_castlike_FLOAT_to_FLOAT8E4M3FN_expanded
    status: disabled
    reason: "output 0 'output': 5 of 15 elements differ; the worst is at [1, 1]: got nan, expected 448 (inf ULP)"
    expect: [mismatch]
  - tests:
      - test_dynamicquantizelinear
      - test_dynamicquantizelinear_expanded
      - test_quantizelinear_uint16
      - test_top_k_same_values
      - test_top_k_same_values_largest
    status: disabled
    reason: "as in test_dynamicquantizelinear: output 0 'y': 1 of 6 elements differ; the worst is at [3]: got 25, expected 26"
    expect: [mismatch]
  - tests:
      - test_dft_rfft
      - test_dft_rfft_opset19
    status: disabled
    reason: "output 0 'y': the shape is [1, 6, 10, 1, 2], expected [1, 6, 10, 2]"
    expect: [mismatch]
  - tests:
      - test_maxpool_2d_ceil_output_size_reduce_by_one
      - test_resize_downsample_sizes_nearest_not_larger
      - test_resize_downsample_sizes_nearest_not_smaller
      - test_resize_upsample_sizes_nearest_not_larger
      - test_resize_upsample_sizes_nearest_not_smaller
    status: disabled
    reason: "as in test_maxpool_2d_ceil_output_size_reduce_by_one: output 0 'y': the shape is [1, 1, 2, 2], expected [1, 1, 1, 1]"
    expect: [mismatch]
  - tests:
      - test_dft_irfft
      - test_dft_irfft_opset19
    status: disabled
    reason: "output 0 'y': the shape is [1, 10, 10], expected [1, 10, 10, 1]"
    expect: [mismatch]
  - tests: [test_nonmaxsuppression_iou_threshold_boundary]
    status: disabled
    reason: "output 0 'selected_indices': the shape is [1, 3], expected [2, 3]"
    expect: [mismatch]
  - tests:
      - test_cast_DOUBLE_to_FLOAT
      - test_cast_FLOAT16_to_DOUBLE
      - test_cast_FLOAT_to_DOUBLE
      - test_castlike_DOUBLE_to_FLOAT
      - test_castlike_DOUBLE_to_FLOAT_expanded
      - test_castlike_FLOAT16_to_DOUBLE
      - test_castlike_FLOAT16_to_DOUBLE_expanded
      - test_castlike_FLOAT_to_DOUBLE
      - test_castlike_FLOAT_to_DOUBLE_expanded
      - test_dft
      - test_dft_axis_opset19
      - test_dft_opset19
      - test_reduce_max_empty_set
    status: disabled
    reason: the difference is rounding-sized
    expect: [mismatch]
  - tests:
      - test_identity_opt
      - test_identity_sequence
      - test_loop13_seq
    status: unsupported
    reason: "NotImplementedError: OpenVINO's inputs and outputs are tensors only"
    expect: [refused]
  - tests: [test_melweightmatrix]
    status: unsupported
    reason: "No conversion rule found for operations: MelWeightMatrix-17"
    expect: [refused]
  - tests: [test_ai_onnx_ml_array_feature_extractor]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.ml.ArrayFeatureExtractor"
    expect: [refused]
  - tests: [test_ai_onnx_ml_binarizer]
    status: unsupported
    reason: "No conversion rule found for operations: ai.onnx.ml.Binarizer"
    expect: [refused]
  - tests: [test_linear_attention_explicit_scale_expanded]
    status: unsupported
    reason: "Cannot fallback on ngraph reference implementation. Ngraph::Node::evaluate() is not implemented for op: opset1::Convert"
    expect: [refused]
  - tests:
      - test_training_dropout
      - test_training_dropout_default
      - test_training_dropout_default_mask
      - test_training_dropout_mask
      - test_training_dropout_zero_ratio
      - test_training_dropout_zero_ratio_mask
    status: unsupported
    reason: "Non-constant training_mode input is not supported."
    expect: [refused]
  - tests: [test_reduce_log_sum_asc_axes_expanded]
    status: unsupported
    reason: "Unexpected: CPU plug-in doesn't support ReduceSum operation with dynamic rank"
    expect: [refused]
  - tests: [test_reduce_log_sum_desc_axes_expanded]
    status: unsupported
    reason: "Unexpected: CPU plug-in doesn't support ReduceSum operation with dynamic rank"
    expect: [refused]
  - tests:
      - test_reduce_log_sum_asc_axes
      - test_reduce_log_sum_desc_axes
    status: unsupported
    reason: "Unexpected: CPU plug-in doesn't support ReduceSum operation with dynamic rank"
    expect: [refused]
  - tests:
      - test_resize_downsample_scales_linear_half_pixel_symmetric
      - test_resize_upsample_scales_linear_half_pixel_symmetric
    status: unsupported
    reason: "half_pixel_symmetric - this type of coordinate transformation mode is not supported"
    expect: [refused]
  - tests:
      - test_resize_tf_crop_and_resize
      - test_resize_tf_crop_and_resize_axes_2_3
      - test_resize_tf_crop_and_resize_axes_3_2
      - test_resize_tf_crop_and_resize_extrapolation_value
    status: unsupported
    reason: "tf_crop_and_resize - this type of coordinate transformation mode is not supported"
    expect: [refused]
  - tests: [test_col2im_5d]
    status: disabled
    reason: "Conversion is failed for: Col2Im-18: output_size must be a 1D input of shape [2]. Got: [3]"
    expect: [error]
  - tests:
      - test_affine_grid_3d_align_corners_expanded
      - test_affine_grid_3d_expanded
    status: disabled
    reason: "Conversion is failed for: GatherElements-20, Split-20: Total length of splits: 7 must match the length of the chosen axis: 5"
    expect: [error]
  - tests:
      - test_gridsample_volumetric_bilinear_align_corners_0
      - test_gridsample_volumetric_bilinear_align_corners_1
      - test_gridsample_volumetric_nearest_align_corners_0
      - test_gridsample_volumetric_nearest_align_corners_1
    status: unsupported
    reason: "Conversion is failed for: GridSample-22: GridSample is only supported for 4D input tensors. Got rank: 5"
  - tests: [test_wrap_pad]
    status: unsupported
    reason: "Conversion is failed for: Pad-25: Unsupported padding mode: [wrap]"
  - tests:
      - test_quantizelinear_blocked_symmetric
      - test_quantizelinear_float4e2m1
    status: disabled
    reason: "Conversion is failed for: QuantizeLinear-25: Requested output shape [3,2,1] is incompatible with input shape"
    expect: [error]
  - tests:
      - test_linear_attention_decode_step_expanded
      - test_linear_attention_delta_expanded
      - test_linear_attention_fp16_expanded
      - test_linear_attention_gated_delta_beta_scalar_expanded
      - test_linear_attention_gated_delta_expanded
      - test_linear_attention_gated_delta_gqa_expanded
      - test_linear_attention_gated_delta_mqa_expanded
      - test_linear_attention_gated_expanded
      - test_linear_attention_gated_per_head_decay_expanded
      - test_linear_attention_linear_expanded
      - test_linear_attention_linear_t1_no_past_expanded
      - test_linear_attention_no_past_explicit_zeros_expanded
      - test_linear_attention_prefill_with_past_expanded
    status: disabled
    reason: "Conversion is failed for: Scan-27: Number of Scan node inputs (6) is less than required (7)"
    expect: [error]
  - tests:
      - test_affine_grid_2d_align_corners_expanded
      - test_affine_grid_2d_expanded
    status: disabled
    reason: "Conversion is failed for: Split-20: The split number is invalid"
    expect: [error]
  - tests:
      - test_equal_string
      - test_equal_string_broadcast
    status: disabled
    reason: "unsupported src_prc: string"
    expect: [error]
  - tests: [test_bernoulli_expanded]
    status: disabled
    reason: its outputs are random draws
    expect: [error]
