find_package(libzip CONFIG REQUIRED)
find_package(pugixml CONFIG REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

assay_layer(conformance)
target_compile_options(conformance PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
assay_precompile(conformance ${assay_onnx_headers} nlohmann/json.hpp)
target_link_libraries(conformance PUBLIC interpreter manifests
                                  PRIVATE libzip::zip nlohmann_json::nlohmann_json pugixml::pugixml re2::re2 absl::hash absl::time absl::str_format)

set(ASSAY_DEFAULT_PYTHON ${Python_EXECUTABLE} CACHE STRING "The interpreter whose onnx package holds the official suite")
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS
  "ASSAY_VERSION=\"${PROJECT_VERSION}\";ASSAY_DEFAULT_PYTHON=\"${ASSAY_DEFAULT_PYTHON}\"")
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} reports/pages/*)
file(GLOB adapters CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} backends/adapters/*.py)
assay_embed(conformance backends/python_worker.py generation/graphs/idioms.txt ${adapters} goldens/formats/checks.c
            backends/refusals.py runs/list_loaded_files.py suites/export_suite.py ${pages})
