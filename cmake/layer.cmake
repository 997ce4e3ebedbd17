# assay_layer(NAME): makes the library assay::NAME from the sources below the current folder, and the
# test program NAME_test from the *_test.cpp files beside them.
function(assay_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")

  add_library(${name} STATIC ${sources})
  add_library(assay::${name} ALIAS ${name})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(${name} PUBLIC cxx_std_20)

  if(ASSAY_TESTS AND tests)
    add_executable(${name}_test ${tests})
    # Tests are dominated by compile time, not run time.
    target_compile_options(${name}_test PRIVATE -O0)
    target_link_libraries(${name}_test PRIVATE ${name} GTest::gmock_main)
    assay_precompile(${name}_test gmock/gmock.h)
    add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()
