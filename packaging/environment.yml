# The tools with which scripts/package makes the wheel self-contained. It creates this in .deps/packaging.
name: onnx-assay-packaging
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - patchelf
  - pyelftools
  - wheel
