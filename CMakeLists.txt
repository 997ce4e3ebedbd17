cmake_minimum_required(VERSION 3.29)
include(cmake/python_environment.cmake)
project(assay VERSION 0.1.0 LANGUAGES CXX)

option(ASSAY_TESTS "Build the C++ tests" ON)
option(ASSAY_PYTHON "Build the Python module" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# A fused multiply-add changes bits, so it happens only where the source asks for one.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition
                    -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-psabi
                    -Wno-array-bounds -Wno-stringop-overflow -Wno-free-nonheap-object)  # false alarms inside std::vector
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-unknown-warning-option>)
# GCC takes a source for a header when it is compiled together with others.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
add_link_options(LINKER:--as-needed)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
if(ASSAY_TESTS)
  find_package(GTest CONFIG REQUIRED)
  enable_testing()
endif()

include(cmake/embed.cmake)
include(cmake/precompiled.cmake)
include(cmake/unity.cmake)
include(cmake/layer.cmake)
add_subdirectory(support)
add_subdirectory(manifests)
add_subdirectory(reference_ops)
add_subdirectory(interpreter)
add_subdirectory(conformance)
add_subdirectory(cli)
if(ASSAY_PYTHON)
  add_subdirectory(python)
endif()
if(ASSAY_TESTS)
  add_subdirectory(fuzzing EXCLUDE_FROM_ALL)
  # Here only so that the linter knows how to compile it; the tests build it against an installed copy.
  add_executable(embed EXCLUDE_FROM_ALL examples/embed/embed.cpp)
  target_link_libraries(embed PRIVATE interpreter)
endif()
include(cmake/install.cmake)
