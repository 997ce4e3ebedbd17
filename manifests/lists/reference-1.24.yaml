# The cases of ONNX 1.24, as `assay suite export` writes them, that the reference interpreter does not pass.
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
      - test_cast*_FLOAT_to_*INT2*
      - test_cast*_FLOAT_to_*INT4*
      - test_cast*_FLOAT16_to_*INT2*
      - test_cast*_FLOAT16_to_*INT4*
    status: disabled
    expect: mismatch
    reason: >-
      only inputs outside the target's range differ, for which Cast is undefined; the stored outputs are whatever the
      installed ml_dtypes gives, 0 in 0.7.0, whereas the same cases of ONNX 1.22 wrap as we do
  - tests: [test_attention_4d_causal_fp16_expanded]
    status: disabled
    expect: mismatch
    message: 2 of 192 elements differ
    reason: >-
      the stored output carries the noise of numpy's float16 steps; where it differs, it holds 0.397949 and 0.469482
      for the exact 0.398295 and 0.469190, and we give the nearest float16 values, 0.398438 and 0.468994
  - tests:
      - test_logsoftmax_small_log_probability_*_expanded
      - test_logsoftmax_small_log_probability_*_expanded_ver18
    status: disabled
    expect: mismatch
    message: "got 0, expected"
    reason: >-
      the stored outputs are those of LogSoftmax itself, which we pass; the expanded graph takes the Log of a ReduceSum
      whose result, 1 plus less than half a unit in the last place, must round to 1, so it gives 0
