find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
assay_compile_by_folder(_native)
target_link_libraries(_native PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,conformance>" Python::NumPy)

# The same module for every CPython from 3.12 on, which scripts/package adds to the wheel. nanobind_add_module serves
# only the Python that was found, and a build tree for a second one would compile every library again.
set(ASSAY_STABLE_ABI_HEADERS "" CACHE PATH "The include folder of CPython 3.12, for the target _native_abi3")
if(ASSAY_STABLE_ABI_HEADERS)
  add_library(_native_abi3 MODULE EXCLUDE_FROM_ALL ${sources})
  assay_compile_by_folder(_native_abi3)
  target_sources(_native_abi3 PRIVATE ${NB_DIR}/src/nb_combined.cpp)
  set_source_files_properties(${NB_DIR}/src/nb_combined.cpp PROPERTIES COMPILE_OPTIONS "-w;-fno-strict-aliasing")
  target_include_directories(_native_abi3 SYSTEM PRIVATE ${ASSAY_STABLE_ABI_HEADERS} ${Python_NumPy_INCLUDE_DIRS}
                                                         ${NB_DIR}/include ${NB_DIR}/ext/robin_map/include)
  target_compile_definitions(_native_abi3 PRIVATE Py_LIMITED_API=0x030C0000 NB_COMPACT_ASSERTIONS)
  target_link_libraries(_native_abi3 PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,conformance>")
  nanobind_opt_size(_native_abi3)
  nanobind_set_visibility(_native_abi3)
  set_target_properties(_native_abi3 PROPERTIES PREFIX "" OUTPUT_NAME _native.abi3 EXPORT_COMPILE_COMMANDS OFF
                                                LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stable_abi)
endif()

# build/python is a package that imports without being installed.
set(package ${PROJECT_BINARY_DIR}/python/onnx_assay)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/onnx_assay onnx_assay/*.py onnx_assay/*.pyi)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/onnx_assay/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/assay ${package}/bin/assay SYMBOLIC)
