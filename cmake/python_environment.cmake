# pip builds with nothing activated. If its Python lies in an environment made from environment.yml, use that
# environment's compiler and libraries.
if(SKBUILD AND Python_EXECUTABLE)
  file(REAL_PATH ${Python_EXECUTABLE} python)
  cmake_path(GET python PARENT_PATH programs)
  cmake_path(GET programs PARENT_PATH prefix)
  if(EXISTS ${prefix}/conda-meta AND EXISTS ${programs}/g++)
    list(APPEND CMAKE_PREFIX_PATH ${prefix})
    set(CMAKE_CXX_COMPILER ${programs}/g++ CACHE FILEPATH "")
  endif()
endif()
