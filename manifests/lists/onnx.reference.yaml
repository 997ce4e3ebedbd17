format: 1
entries:
  - ops: [Scatter]
    status: unsupported
    reason: "RuntimeImplementationError: No registered implementation for operator 'Scatter' and domain ''"
  - ops: [ai.onnx.preview.training.Gradient]
    status: unsupported
    reason: "NotImplementedError: No registered implementation for operator 'Gradient' and domain 'ai.onnx.preview.training'"
  - tests:
      - test_bernoulli
      - test_bernoulli_double
      - test_bernoulli_double_expanded
      - test_bernoulli_expanded
      - test_bernoulli_seed
      - test_bernoulli_seed_expanded
    status: disabled
    reason: its outputs are random draws
    expect: [mismatch]
  - tests: [test_squeezenet]
    status: disabled
    reason: "output 0 'softmaxout_1': 1000 of 1000 elements differ; the worst is at [0, 0, 0, 0]: got 1, expected 0.00100000005 (83684753 ULP)"
    expect: [mismatch]
  - tests: [test_if_opt]
    status: disabled
    reason: "output 0 'sequence': item 0: got sequence of 1 (float32), expected float32[5]"
    expect: [mismatch]
  - tests:
      - test_range_bfloat16_type_positive_delta_expanded
      - test_range_float16_type_positive_delta_expanded
      - test_range_float_type_positive_delta_expanded
      - test_range_int32_type_negative_delta_expanded
    status: disabled
    reason: "output 0 'output': the shape is [2, 1], expected [2]"
    expect: [mismatch]
  - tests: [test_densenet121]
    status: disabled
    reason: the difference is rounding-sized
    expect: [mismatch]
  - tests: [test_scan_sum]
    status: disabled
    reason: "RuntimeError: x and y have different dtype: <class 'NoneType'> != <class 'numpy.ndarray'> (<class 'onnx.reference.ops.op_add.Add'>)"
    expect: [error]
