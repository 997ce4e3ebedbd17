add_library(assay_googletest STATIC apply_manifests.cpp)
add_library(assay::googletest ALIAS assay_googletest)
target_link_libraries(assay_googletest PUBLIC manifests GTest::gtest)

add_library(assay_googletest_main STATIC main.cpp)
add_library(assay::googletest_main ALIAS assay_googletest_main)
target_link_libraries(assay_googletest_main PUBLIC assay_googletest)

if(ASSAY_TESTS)
  add_executable(googletest_example example.cpp)
  target_compile_options(googletest_example PRIVATE -O0)
  target_link_libraries(googletest_example PRIVATE assay::googletest_main)
  add_test(NAME manifests_googletest WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${CMAKE_COMMAND} -DEXAMPLE=$<TARGET_FILE:googletest_example>
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_example.cmake)
endif()
