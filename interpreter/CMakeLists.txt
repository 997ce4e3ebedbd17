assay_layer(interpreter)
assay_precompile(interpreter ${assay_onnx_headers})
# Nothing refers to a family by name: each registers itself, so the linker must keep them all.
target_link_libraries(interpreter PUBLIC "$<LINK_LIBRARY:WHOLE_ARCHIVE,assay::reference_ops>" support
                                         ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf absl::flat_hash_map
                                  PRIVATE nlohmann_json::nlohmann_json re2::re2 PkgConfig::utf8proc)
assay_embed(interpreter loading/schema_table.txt)
