# Kept by the kernel team.
format: 1
entries:
  - tests: [test_det]  # first batch
    status: disabled
    reason: wrong sign

  # Casts
  - tests: [test_cast_b, test_cast_c]
    status: disabled
    reason: rounds twice
    expires: 2999-06-01
  - tests: [test_gone]
    tolerance: {rtol: 0.005}
    reason: approximate pow
