# assay_add_cases(SUITE... [PREFIX text] [BACKEND B] [MANIFEST FILE...] [ARGS FLAG...])
#
# Registers each case below the SUITE folders with CTest, as a call of `assay test`. A case passes unless it is a
# regression under the manifests; one that is not run or is unjudged counts as skipped. The command is ASSAY_PROGRAM,
# or else the `assay` on PATH.
function(assay_add_cases)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "PREFIX;BACKEND" "MANIFEST;ARGS")
  find_program(ASSAY_PROGRAM assay REQUIRED)
  set(flags ${arg_ARGS})
  if(arg_BACKEND)
    list(APPEND flags --backend ${arg_BACKEND})
  endif()
  foreach(manifest IN LISTS arg_MANIFEST)
    cmake_path(ABSOLUTE_PATH manifest)
    list(APPEND flags --manifest ${manifest})
  endforeach()

  foreach(suite IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH suite)
    # Only so that CMake runs again when a file comes or goes.
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${suite}/*.onnx* ${suite}/*.json ${suite}/output_0.pb ${suite}/*.npz)
    execute_process(COMMAND ${ASSAY_PROGRAM} suite list ${suite} OUTPUT_VARIABLE listed ERROR_VARIABLE cause
                    RESULT_VARIABLE status OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR "assay_add_cases: ${ASSAY_PROGRAM} cannot list ${suite} (${status}): ${cause}")
    endif()
    string(REPLACE "\n" ";" folders "${listed}")
    foreach(folder IN LISTS folders)
      cmake_path(GET folder FILENAME name)
      if(TEST ${arg_PREFIX}${name})
        cmake_path(GET folder PARENT_PATH above)
        cmake_path(GET above FILENAME group)
        set(name ${group}/${name})
      endif()
      add_test(NAME ${arg_PREFIX}${name}
               COMMAND ${ASSAY_PROGRAM} test ${folder} ${flags} --out ${CMAKE_CURRENT_BINARY_DIR}/assay-out/${arg_PREFIX}${name})
      set_tests_properties(${arg_PREFIX}${name} PROPERTIES
                           SKIP_REGULAR_EXPRESSION "(^|\n)(FAIL|UNJUDGED): no case was judged \\(")
    endforeach()
  endforeach()
endfunction()
