# The tools with which scripts/package makes the wheel self-contained. It creates this in .deps/packaging.
name: onnx-assay-packaging
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12  # also for its headers: the oldest whose stable ABI nanobind can use
  - patchelf
  - pyelftools
  - wheel
