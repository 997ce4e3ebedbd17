# The official cases that the reference interpreter does not pass.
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
