# Everything that building, testing and linting need. The scripts create it in .deps/.
name: onnx-assay
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=16
  - cmake
  - ninja
  - ccache
  - mold
  - pkg-config
  # Libraries
  - libonnx=1.22
  - libprotobuf=7.35
  - libabseil=20260526
  - libhwy=1.4
  - sleef=3.9
  - tbb-devel
  - yaml-cpp=0.8
  - nlohmann_json
  - cli11
  - re2
  - pcre2
  - pugixml
  - tomlplusplus
  - mimalloc
  - libjpeg-turbo
  - libpng
  - libtiff
  - libwebp-base
  - openjpeg
  - libutf8proc
  - zlib
  - openssl
  - libzip
  # Tests; the onnx package carries the official cases
  - gtest=1.18
  - mpfr
  - gmpy2
  - openblas
  - python=3.11
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - pytest
  - pytest-xdist
  - parameterized  # which onnx's own evaluator tests import
  - pillow
  - nanobind
  - scikit-build-core
  # Linters
  - clang-tools=22
  - clang-22  # its built-in headers for clang-tidy, and the sanitizer builds
  - llvm-tools-22  # names the frames in a sanitizer's report
  - ruff
  - mypy
  - actionlint
