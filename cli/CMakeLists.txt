find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(assay ${sources})
target_link_libraries(assay PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,conformance>" CLI11::CLI11 absl::str_format mimalloc)
assay_compile_by_folder(assay)
