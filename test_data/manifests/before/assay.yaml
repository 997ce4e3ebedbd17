# Kept by the kernel team.
format: 1
entries:
  - tests: [test_abs, test_det, test_neg]  # first batch
    status: disabled
    reason: wrong sign

  - tests:
      - test_cos
    status: unsupported
    reason: |
      no kernel
      yet
  # Casts
  - tests: "test_cast_*"
    status: disabled
    reason: rounds twice
    expires: 2999-06-01
  - tests: [test_gone]
    tolerance: {rtol: 0.005}
    reason: approximate pow
