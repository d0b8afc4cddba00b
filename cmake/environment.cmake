# Unless a compiler was chosen, build with the environment that `make env` made, so that CMake and
# pip work from any shell. Its libraries need its compiler: an older one cannot link them.
# The variable CXX does not count as a choice, because pip's build always sets it.
set(environment ${CMAKE_CURRENT_SOURCE_DIR}/.env)
if(DEFINED ENV{SANDERLING_ENV})
  set(environment $ENV{SANDERLING_ENV})
endif()

if(EXISTS ${environment}/bin/g++ AND NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)
  set(CMAKE_C_COMPILER ${environment}/bin/gcc CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER ${environment}/bin/g++ CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER_LAUNCHER ${environment}/bin/ccache CACHE FILEPATH "")
  set(Python_ROOT_DIR ${environment} CACHE PATH "")
  set(SANDERLING_PREFIX ${environment} CACHE INTERNAL "")
endif()
list(APPEND CMAKE_PREFIX_PATH ${SANDERLING_PREFIX})
