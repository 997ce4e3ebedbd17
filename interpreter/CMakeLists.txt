find_package(protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)

assay_layer(interpreter)
# Nothing refers to a family by name: each registers itself, so the linker must keep them all.
target_link_libraries(interpreter PUBLIC "$<LINK_LIBRARY:WHOLE_ARCHIVE,reference_ops>" support
                                         ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

target_link_libraries(interpreter PRIVATE re2::re2 PkgConfig::utf8proc)
