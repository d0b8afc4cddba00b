# The library as an addon for Node, and the description of its npm package.
find_path(NODE_INCLUDE_DIR node_api.h PATH_SUFFIXES node REQUIRED)

add_library(sanderling_node MODULE addon.cc tensors.cc value.cc ../wasm/reports.cc)
target_include_directories(sanderling_node PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(sanderling_node SYSTEM PRIVATE ${NODE_INCLUDE_DIR})
target_compile_definitions(sanderling_node PRIVATE NAPI_VERSION=8)
target_compile_options(sanderling_node PRIVATE ${SANDERLING_WARNINGS} $<$<CONFIG:Release>:-O1>)
target_link_libraries(sanderling_node PRIVATE sanderling::sanderling)
# Node unloads an addon as a worker ends, and the drivers' threads run on.
target_link_options(sanderling_node PRIVATE LINKER:-z,nodelete)
set_target_properties(sanderling_node PROPERTIES
  OUTPUT_NAME sanderling PREFIX "" SUFFIX .node CXX_VISIBILITY_PRESET hidden)

string(TOLOWER ${CMAKE_SYSTEM_NAME} os)
string(REPLACE x86_64 x64 cpu ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 cpu ${cpu})
configure_file(package.json.in package.json @ONLY)
