# Most of a small file's compile time goes to headers and their templates, so the files of a folder are compiled as one.
# A family's bound rules and its recipes form groups of their own, which keeps the rebuild after one edit short.
# Names in the anonymous namespaces of one group must therefore differ.
option(ASSAY_UNITY "Compile the sources of each folder together" ON)

function(assay_compile_by_folder target)
  # Relative includes let ccache serve another checkout.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ASSAY_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    # Highway includes such a file again for each instruction set, and mman.h has a macro that breaks ONNX's parser.
    file(STRINGS ${source} stands_alone REGEX "<hwy/foreach_target.h>|<sys/mman.h>")
    if(NOT stands_alone)
      cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE group)
      string(REGEX REPLACE "/[^/]*(_bounds|_recipes)\\.cpp$" "\\1" group ${group})
      string(REGEX REPLACE "/[^/]*\\.cpp$" "" group ${group})
      string(REPLACE "/" "_" group ${group})
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
