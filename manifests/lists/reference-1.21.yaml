# The cases of ONNX 1.19 to 1.21 that the reference interpreter does not pass.
format: 1
entries:
  - tests:
      - test_bernoulli
      - test_bernoulli_double
      - test_bernoulli_double_expanded
      - test_bernoulli_expanded
      - test_bernoulli_seed
      - test_bernoulli_seed_expanded
    status: disabled
    expect: mismatch
    reason: the stored outputs are one generator's random draws, and ONNX names no generator
  - tests: [test_dft_inverse, test_dft_inverse_opset19]
    status: disabled
    expect: mismatch
    reason: the stored outputs hold float32 rounding noise of 1.9e-7 where the exact value is 0, and atol is 1e-7
  - tests:
      - test_resize_downsample_scales_cubic_align_corners
      - test_resize_downsample_scales_linear_align_corners
    status: disabled
    expect: mismatch
    reason: >-
      the stored outputs align the corners with the length before it is rounded down, against the text; ONNX 1.24
      replaces them with the values that we give
  - tests: [test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True]
    status: disabled
    expect: mismatch
    reason: >-
      the stored output leaves the overhang of ceil_mode out of the divisor, on which the text is silent; ONNX 1.24
      replaces it with the values that we give
  - tests: [test_adam_multiple]
    status: disabled
    expect: mismatch
    reason: the stored outputs were made with an epsilon that the model lacks; ONNX 1.22 adds it
  - tests:
      - test_attention_3d_with_past_and_present_qk_matmul_bias
      - test_attention_3d_with_past_and_present_qk_matmul_softcap
      - test_attention_4d_with_past_and_present_qk_matmul_bias
      - test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask
      - test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal
      - test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask
      - test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask_causal
      - test_attention_4d_with_qk_matmul_bias
      - test_attention_4d_with_qk_matmul_softcap
    status: disabled
    expect: mismatch
    reason: they add the mask before softcap, and number the output modes so; ONNX 1.22 corrects these cases
  - tests: ["test_qlinearmatmul_*_int8_*"]
    status: disabled
    expect: mismatch
    reason: the stored outputs wrap where the text saturates; ONNX 1.22 corrects them
  - tests: [test_l2normalization_axis_0]
    status: disabled
    expect: mismatch
    reason: up to ONNX 1.20 the stored output holds NaN where the norm is zero, for which the text now gives 0
