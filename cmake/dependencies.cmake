# Each dependency is looked for on the machine first, and otherwise fetched at a pinned version.
include(FetchContent)

# Arguments after the tag go to FetchContent_Declare.
macro(sanderling_dependency package repository tag)
  FetchContent_Declare(${package}
    GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON
    EXCLUDE_FROM_ALL SYSTEM ${ARGN} FIND_PACKAGE_ARGS CONFIG)
  FetchContent_MakeAvailable(${package})
endmacro()

# GoogleTest sets this too, which would else change every command in a second configuration.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

if(SANDERLING_HEADERS_FROM)
  include(${CMAKE_CURRENT_LIST_DIR}/headers_only.cmake)
  sanderling_use_headers_of(${SANDERLING_HEADERS_FROM})
  target_compile_definitions(hwy::hwy INTERFACE HWY_STATIC_DEFINE)
  # A cross-compiler for Apple cannot ask the processor.
  if(APPLE)
    target_compile_definitions(hwy::hwy INTERFACE HWY_COMPILE_ONLY_STATIC)
  endif()
else()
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

  # protozero installs no CMake package.
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
  if(NOT PROTOZERO_INCLUDE_DIR)
    # Headers only: naming a folder with no CMakeLists.txt keeps its tests out of the build.
    sanderling_dependency(protozero mapbox/protozero v1.5.1 SOURCE_SUBDIR include)
    set(PROTOZERO_INCLUDE_DIR ${protozero_SOURCE_DIR}/include)
  endif()
  add_library(protozero INTERFACE)
  target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
endif()

set(SANDERLING_WEBGPU_LIBRARY "" CACHE FILEPATH "Another WebGPU library than ours, such as Dawn")
find_path(SANDERLING_WEBGPU_INCLUDE_DIR webgpu.h PATH_SUFFIXES webgpu DOC "The folder of its webgpu.h")
if(NOT SANDERLING_WEBGPU_INCLUDE_DIR)
  FetchContent_Declare(webgpu_header DOWNLOAD_NO_EXTRACT ON
    URL https://raw.githubusercontent.com/webgpu-native/webgpu-headers/bac5208/webgpu.h)
  FetchContent_MakeAvailable(webgpu_header)
  set(SANDERLING_WEBGPU_INCLUDE_DIR ${webgpu_header_SOURCE_DIR})
endif()
add_library(webgpu_library INTERFACE)
if(SANDERLING_WEBGPU_LIBRARY)
  target_link_libraries(webgpu_library INTERFACE ${SANDERLING_WEBGPU_LIBRARY})
else()
  add_subdirectory(wgpu)
endif()

if(SANDERLING_ORT OR SANDERLING_PYTHON)
  set(ORT_VERSION 1.31.1)
  find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime-${ORT_VERSION}
    DOC "The folder of ONNX Runtime's C headers")
  if(NOT ORT_INCLUDE_DIR)
    set(ORT_INCLUDE_DIR ${PROJECT_BINARY_DIR}/onnxruntime)
    set(release https://raw.githubusercontent.com/microsoft/onnxruntime/v${ORT_VERSION})
    foreach(name onnxruntime_c_api.h onnxruntime_ep_c_api.h onnxruntime_error_code.h)
      FetchContent_Declare(${name} URL ${release}/include/onnxruntime/core/session/${name}
        DOWNLOAD_NO_EXTRACT ON)
      FetchContent_MakeAvailable(${name})
      file(COPY ${${name}_SOURCE_DIR}/${name} DESTINATION ${ORT_INCLUDE_DIR})
    endforeach()
  endif()
endif()

if((SANDERLING_CLI OR SANDERLING_ORT OR SANDERLING_PYTHON) AND NOT SANDERLING_HEADERS_FROM)
  sanderling_dependency(nlohmann_json nlohmann/json v3.12.0)
endif()

if(SANDERLING_CLI)
  if(NOT SANDERLING_HEADERS_FROM)
    sanderling_dependency(CLI11 CLIUtils/CLI11 v2.5.0)
  endif()
  sanderling_dependency(miniz richgel999/miniz 3.1.0)
  if(NOT TARGET miniz::miniz)
    add_library(miniz::miniz ALIAS miniz)
  endif()
endif()

if(SANDERLING_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
    OPTIONAL_COMPONENTS Development.SABIModule)
  list(APPEND CMAKE_PREFIX_PATH ${Python_SITELIB})
  sanderling_dependency(nanobind wjakob/nanobind v2.12.0)
endif()

if(SANDERLING_TESTS)
  sanderling_dependency(GTest google/googletest v1.17.0)
endif()
