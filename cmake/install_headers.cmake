# Runs at install time. Copies the headers of the documented C++ interface, and those that they include, from `source`
# to `destination`.
set(waiting
    # docs/embedding.md and examples/embed
    interpreter/model.h
    # docs/manifests.md
    manifests/googletest/apply_manifests.h
    # docs/adding-an-operator.md
    reference_ops/base/memory.h
    reference_ops/base/time_limit.h
    reference_ops/core/registry.h
    reference_ops/core/stages.h
    reference_ops/core/traits.h
    reference_ops/primitives/convert.h
    reference_ops/primitives/copying/copy.h
    reference_ops/primitives/functions/elementary.h
    reference_ops/primitives/lanes/lanes.h
    reference_ops/primitives/map.h
    reference_ops/primitives/matrices/matrix_product.h
    reference_ops/primitives/parallel.h
    reference_ops/primitives/windows/window.h)

set(copied "")
while(waiting)
  list(POP_FRONT waiting header)
  list(APPEND copied ${header})
  cmake_path(GET header PARENT_PATH folder)
  file(INSTALL ${source}/${header} DESTINATION ${destination}/${folder})

  file(STRINGS ${source}/${header} includes REGEX "^#include \"(interpreter|manifests|reference_ops|support)/")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  list(APPEND waiting ${includes})
  list(REMOVE_DUPLICATES waiting)
  list(REMOVE_ITEM waiting ${copied})
endwhile()
