# The cases of ONNX 1.22 that the reference interpreter does not pass.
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
