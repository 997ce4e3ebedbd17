find_package(yaml-cpp CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)

assay_layer(manifests)
target_link_libraries(manifests PUBLIC support PRIVATE yaml-cpp::yaml-cpp re2::re2 absl::time absl::flat_hash_map absl::flat_hash_set)
