assay_layer(reference_ops)
assay_precompile(reference_ops)
target_compile_options(reference_ops PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# One target for each of InstructionSet's values; the others would only repeat them.
target_compile_definitions(reference_ops PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")
target_link_libraries(reference_ops PRIVATE hwy::hwy sleef::sleef TBB::tbb mimalloc re2::re2
                                            PkgConfig::utf8proc PkgConfig::image_codecs)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(primitives/functions/elementary_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma"
                              SKIP_PRECOMPILE_HEADERS ON)
  set_source_files_properties(primitives/functions/elementary_avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f
                              SKIP_PRECOMPILE_HEADERS ON)
endif()

# This layer alone, since the sanitizer gives protobuf's messages another layout than the prebuilt library has.
option(ASSAY_THREAD_SANITIZER "Build the kernels with the thread sanitizer" OFF)
if(ASSAY_THREAD_SANITIZER)
  target_compile_options(reference_ops PRIVATE -O1 -g1 -fsanitize=thread -Wno-error)
  target_link_options(reference_ops PUBLIC -fsanitize=thread)
  set_source_files_properties(primitives/parallel.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-DASSAY_THREAD_SANITIZER")
endif()
