# Reading these headers is half of each file's time.
function(sanderling_precompile target)
  sanderling_precompile_only(${target} <cmath> [["graph/build.h"]] ${ARGN})
endfunction()

function(sanderling_precompile_only target)
  target_precompile_headers(${target} PRIVATE <algorithm> <filesystem> <mutex> ${ARGN})
  # What ccache needs to take such a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endfunction()

# One library for each layer, linked only to the layers that it may include. Platform code is in a
# layer's native/ and web/ folders.
function(sanderling_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/src/${folder}/${other_platform}/")
  add_library(sanderling_${name} STATIC ${sources})
  target_include_directories(sanderling_${name}
    PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(sanderling_${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(sanderling_${name} PUBLIC ${ARGN})
endfunction()

# Gives NAME.cc the rows of a table of these text files, as NAME.inc.
function(sanderling_embed layer name)
  set(rows ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(OUTPUT ${rows} DEPENDS ${ARGN} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DOUTPUT=${rows} -DDENSE=${EMSCRIPTEN} -P ${script})
  target_sources(sanderling_${layer} PRIVATE ${rows})
  set_source_files_properties(${name}.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Gives a layer NAME_generated.h, for the FlatBuffers schema NAME.fbs.
function(sanderling_schema layer schema)
  cmake_path(GET schema STEM name)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/schemas)
  add_custom_command(OUTPUT ${folder}/${name}_generated.h DEPENDS ${schema} VERBATIM
    COMMAND ${FLATC} --cpp --gen-mutable -o ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/${schema})
  target_sources(sanderling_${layer} PRIVATE ${folder}/${name}_generated.h)
  target_include_directories(sanderling_${layer} SYSTEM PRIVATE ${folder})
  target_link_libraries(sanderling_${layer} PRIVATE flatbuffers_headers)
endfunction()

set(other_platform web)
if(EMSCRIPTEN)
  set(other_platform native)
endif()

sanderling_layer(base base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(base/native/cache.cc
  PROPERTIES COMPILE_DEFINITIONS SANDERLING_VERSION="${PROJECT_VERSION}")
if(SANDERLING_HEADERS_ONLY)
  set_source_files_properties(base/fail.cc PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
endif()
sanderling_layer(graph graph sanderling_base)
sanderling_layer(onnx onnx sanderling_graph protozero flatbuffers_headers)
sanderling_layer(passes passes sanderling_graph)
sanderling_layer(runtime runtime sanderling_passes)
sanderling_layer(codegen codegen sanderling_graph)
sanderling_layer(gpu gpu sanderling_runtime sanderling_codegen)
add_subdirectory(providers/cpu)
add_subdirectory(providers/webgpu)
sanderling_layer(session session sanderling_onnx sanderling_cpu sanderling_webgpu)
sanderling_schema(session session/adapter.fbs)
add_subdirectory(training)
if(EMSCRIPTEN)
  sanderling_layer(webnn providers/webnn sanderling_runtime)
else()
  add_subdirectory(providers/cuda)
  target_link_libraries(sanderling_session PUBLIC sanderling_cuda)
endif()
target_compile_definitions(sanderling_session PRIVATE SANDERLING_VERSION="${PROJECT_VERSION}")

foreach(layer onnx passes runtime gpu cpu webgpu cuda session training)
  if(TARGET sanderling_${layer})
    sanderling_precompile(sanderling_${layer})
  endif()
endforeach()

# These layers decide what to run and touch no elements. Optimising them further would only make
# the build longer and the library larger.
foreach(layer onnx codegen gpu webgpu cuda session training)
  if(TARGET sanderling_${layer})
    target_compile_options(sanderling_${layer} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endforeach()
set_source_files_properties(onnx/ops/ml/forest_walk.cc
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)
