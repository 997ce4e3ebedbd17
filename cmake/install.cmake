# A wheel holds the module and the command; any other install, the command and the C++ libraries.
if(SKBUILD)
  install(TARGETS _native DESTINATION onnx_assay)
  install(TARGETS assay DESTINATION onnx_assay/bin)
  return()
endif()

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/assay)
set(libraries support manifests reference_ops interpreter)
if(GTest_FOUND)
  set_target_properties(assay_googletest PROPERTIES EXPORT_NAME googletest)
  set_target_properties(assay_googletest_main PROPERTIES EXPORT_NAME googletest_main)
  install(TARGETS assay_googletest assay_googletest_main EXPORT assayTargets ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/assay)
endif()
install(TARGETS assay ${libraries} EXPORT assayTargets ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/assay
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/assay)
install(CODE "set(source \"${PROJECT_SOURCE_DIR}\")
              cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${CMAKE_INSTALL_INCLUDEDIR}\" assay OUTPUT_VARIABLE destination)"
        SCRIPT cmake/install_headers.cmake)
install(EXPORT assayTargets NAMESPACE assay:: DESTINATION ${package})
write_basic_package_version_file(assayConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/assayConfig.cmake cmake/dependencies.cmake cmake/AssayCases.cmake
              ${PROJECT_BINARY_DIR}/assayConfigVersion.cmake DESTINATION ${package})
