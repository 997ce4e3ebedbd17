assay_layer(manifests)
assay_precompile(manifests ${assay_status_headers} absl/container/flat_hash_map.h absl/strings/str_join.h
                 absl/strings/str_split.h)
target_link_libraries(manifests PUBLIC support PRIVATE yaml-cpp::yaml-cpp re2::re2 PkgConfig::pcre2
                      nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus absl::time absl::flat_hash_map absl::flat_hash_set)
file(GLOB reference_lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} lists/reference*.yaml)
assay_embed(manifests ${reference_lists})

# googletest/ has targets of its own, so that this one needs no GoogleTest.
get_target_property(sources manifests SOURCES)
list(FILTER sources EXCLUDE REGEX "/manifests/googletest/[^/]*$")
set_target_properties(manifests PROPERTIES SOURCES "${sources}")
if(GTest_FOUND)
  add_subdirectory(googletest)
endif()
