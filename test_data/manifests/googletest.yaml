format: 1
entries:
  - tests: [INTERPRETER.add_wraps]
    status: disabled
    reason: saturates
  - tests: ["holds/*"]
    status: unsupported
    reason: only 8 bits
  - tests: [aborts]
    status: disabled
    reason: takes the process with it
    run: false
