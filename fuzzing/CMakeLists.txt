# A libFuzzer program for each *_fuzz.cpp. They link only under the sanitize preset.
add_custom_target(fuzzers)

add_library(fuzz_target OBJECT target.cpp)
target_link_libraries(fuzz_target PRIVATE support)
add_library(json_mutator OBJECT json_mutator.cpp)
target_link_libraries(json_mutator PRIVATE nlohmann_json::nlohmann_json support)

function(assay_fuzzer name layer)
  add_executable(${name}_fuzz ${name}_fuzz.cpp $<TARGET_OBJECTS:fuzz_target> ${ARGN})
  target_link_libraries(${name}_fuzz PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${layer}>" nlohmann_json::nlohmann_json)
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}_fuzz)
endfunction()

assay_fuzzer(dialect manifests)
assay_fuzzer(npy interpreter)
assay_fuzzer(image interpreter)
assay_fuzzer(npz conformance)
assay_fuzzer(bounds conformance)
assay_fuzzer(model_text conformance)
assay_fuzzer(json_case conformance $<TARGET_OBJECTS:json_mutator>)
assay_fuzzer(results conformance $<TARGET_OBJECTS:json_mutator>)
assay_fuzzer(protocol conformance $<TARGET_OBJECTS:json_mutator>)
assay_fuzzer(model conformance model_mutator.cpp)

# What these cover says nothing of the product.
set_source_files_properties(target.cpp json_mutator.cpp model_mutator.cpp PROPERTIES COMPILE_OPTIONS
                            $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link$<COMMA>undefined>)
