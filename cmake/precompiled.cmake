# Most of a file's compile time goes to other projects' headers, so each target parses those once.
# The project's own headers stay out: a change to one then rebuilds only the files that include it.
option(ASSAY_PRECOMPILE "Precompile the headers of the standard library and of dependencies" ON)

# assay_precompile(TARGET [HEADER...]): the usual standard headers, and those given.
function(assay_precompile target)
  if(NOT ASSAY_PRECOMPILE)
    return()
  endif()
  set(headers algorithm array cmath cstring functional map memory mutex numeric optional set span string variant vector
              ${ARGN})
  list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

set(assay_status_headers filesystem absl/status/statusor.h absl/strings/str_cat.h absl/strings/str_format.h)
set(assay_onnx_headers ${assay_status_headers} onnx/onnx_pb.h onnx/defs/schema.h)
