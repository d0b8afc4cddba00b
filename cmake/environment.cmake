# Unless a compiler was chosen, build with the environment that `make env` made, so that CMake and
# pip work from any shell. Its libraries need its compiler: an older one cannot link them.
# The variable CXX does not count as a choice, because pip's build always sets it.
set(environment ${CMAKE_CURRENT_SOURCE_DIR}/.env)
if(DEFINED ENV{SANDERLING_ENV})
  set(environment $ENV{SANDERLING_ENV})
endif()

if(NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)
  # pip may be building a fresh clone. Then it gets a smaller environment, with only what it needs.
  if(SKBUILD AND NOT EXISTS ${environment}/bin/g++)
    set(environment ${CMAKE_BINARY_DIR}/environment)
    execute_process(COMMAND scripts/make-env ${environment} cmake/build-environment.yml
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND scripts/complete-env ${environment}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  if(EXISTS ${environment}/bin/g++)
    set(compilers gcc g++)
    if(SANDERLING_CLANG)
      set(compilers clang-22 clang++-22)
    endif()
    list(POP_FRONT compilers c cxx)
    set(CMAKE_C_COMPILER ${environment}/bin/${c} CACHE FILEPATH "")
    set(CMAKE_CXX_COMPILER ${environment}/bin/${cxx} CACHE FILEPATH "")
    set(CMAKE_CXX_COMPILER_LAUNCHER ${environment}/bin/ccache CACHE FILEPATH "")
    set(Python_ROOT_DIR ${environment} CACHE PATH "")
    set(SANDERLING_PREFIX ${environment} CACHE INTERNAL "")
  endif()
endif()
list(APPEND CMAKE_PREFIX_PATH ${SANDERLING_PREFIX})
