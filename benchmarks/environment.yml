# The peers that scripts/bench times us against. It creates this in .deps/bench.
name: onnx-assay-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - torchvision
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - huggingface_hub
  - matplotlib-base
  - pillow
  - pytest
  - threadpoolctl
  - transformers
  - pip
  - pip:
      - nnsmith==0.1.0
      - z3-solver==4.12.*  # NNSmith's own checks fail with version 5
