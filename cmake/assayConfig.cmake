# Gives assay::interpreter, assay::manifests, assay::googletest_main and assay_add_cases().
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/assayTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/AssayCases.cmake)
get_target_property(ASSAY_PROGRAM assay::assay LOCATION)
