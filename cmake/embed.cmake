# assay_embed(TARGET FILE...): lets the target's sources `#include "FILE.inc"` for the file's text as a string literal.
function(assay_embed target)
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} content)
    file(CONFIGURE OUTPUT embedded/${file}.inc CONTENT "R\"embedded(@content@)embedded\"" @ONLY)
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
