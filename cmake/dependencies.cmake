# Each dependency is looked for on the machine first, and otherwise fetched at a pinned version.
include(FetchContent)

# Arguments after the tag go to FetchContent_Declare.
macro(sanderling_dependency package repository tag)
  FetchContent_Declare(${package}
    GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON
    EXCLUDE_FROM_ALL SYSTEM ${ARGN} FIND_PACKAGE_ARGS CONFIG)
  FetchContent_MakeAvailable(${package})
endmacro()

find_package(Threads REQUIRED)
sanderling_dependency(fmt fmtlib/fmt 12.1.0)

set(HWY_ENABLE_CONTRIB OFF CACHE BOOL "")
set(HWY_ENABLE_EXAMPLES OFF CACHE BOOL "")
set(HWY_ENABLE_TESTS OFF CACHE BOOL "")
sanderling_dependency(hwy google/highway 1.4.0)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()

# Only its headers are used, and its compiler, which must run on this machine.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h)
find_program(FLATC flatc)
if(NOT FLATBUFFERS_INCLUDE_DIR OR NOT FLATC)
  set(FLATBUFFERS_BUILD_TESTS OFF CACHE BOOL "")
  sanderling_dependency(flatbuffers google/flatbuffers v25.12.19)
  set(FLATBUFFERS_INCLUDE_DIR ${flatbuffers_SOURCE_DIR}/include)
  set(FLATC flatc)
endif()
add_library(flatbuffers_headers INTERFACE)
target_include_directories(flatbuffers_headers SYSTEM INTERFACE ${FLATBUFFERS_INCLUDE_DIR})

# protozero and wgpu-native install no CMake package.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT PROTOZERO_INCLUDE_DIR)
  # Headers only: naming a folder with no CMakeLists.txt keeps its tests out of the build.
  sanderling_dependency(protozero mapbox/protozero v1.5.1 SOURCE_SUBDIR include)
  set(PROTOZERO_INCLUDE_DIR ${protozero_SOURCE_DIR}/include)
endif()
add_library(protozero INTERFACE)
target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})

find_library(WGPU_LIBRARY wgpu_native)
find_path(WGPU_INCLUDE_DIR wgpu.h PATH_SUFFIXES webgpu)
if(NOT WGPU_LIBRARY OR NOT WGPU_INCLUDE_DIR)
  set(release https://github.com/gfx-rs/wgpu-native/releases/download/v27.0.4.0)
  FetchContent_Declare(wgpu URL ${release}/wgpu-linux-${CMAKE_SYSTEM_PROCESSOR}-release.zip)
  FetchContent_MakeAvailable(wgpu)
  set(WGPU_LIBRARY ${wgpu_SOURCE_DIR}/lib/libwgpu_native.a ${CMAKE_DL_LIBS})
  set(WGPU_INCLUDE_DIR ${wgpu_SOURCE_DIR}/include/webgpu)
endif()
add_library(wgpu_native INTERFACE)
target_include_directories(wgpu_native SYSTEM INTERFACE ${WGPU_INCLUDE_DIR})
target_link_libraries(wgpu_native INTERFACE ${WGPU_LIBRARY})

if(SANDERLING_CLI)
  sanderling_dependency(CLI11 CLIUtils/CLI11 v2.5.0)
  sanderling_dependency(nlohmann_json nlohmann/json v3.12.0)
  sanderling_dependency(miniz richgel999/miniz 3.1.0)
  if(NOT TARGET miniz::miniz)
    add_library(miniz::miniz ALIAS miniz)
  endif()
endif()

if(SANDERLING_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  list(APPEND CMAKE_PREFIX_PATH ${Python_SITELIB})
  sanderling_dependency(nanobind wjakob/nanobind v2.12.0)
endif()

if(SANDERLING_TESTS)
  sanderling_dependency(GTest google/googletest v1.17.0)
endif()
