# What the installed libraries link against: read by this build, and by `find_package(assay)`.
find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(mimalloc CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(sleef CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(GTest CONFIG QUIET)

find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
# Not all of ImageDecoder's codecs ship a CMake package.
pkg_check_modules(image_codecs REQUIRED IMPORTED_TARGET libturbojpeg>=3 libpng libtiff-4>=4.7 libwebp libwebpdemux libopenjp2)
