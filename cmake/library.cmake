# The shared library that users link. The layers named here define the public API.
add_library(sanderling SHARED
  $<TARGET_OBJECTS:sanderling_base>
  $<TARGET_OBJECTS:sanderling_onnx>
  $<TARGET_OBJECTS:sanderling_session>
  $<TARGET_OBJECTS:sanderling_training>)
add_library(sanderling::sanderling ALIAS sanderling)
target_link_libraries(sanderling PRIVATE sanderling_training)
target_compile_features(sanderling PUBLIC cxx_std_20)
target_include_directories(sanderling PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
if(APPLE AND CMAKE_HOST_APPLE)  # Zig's linker, which cross-compiles, takes no list.
  target_link_options(sanderling PRIVATE LINKER:-exported_symbol,_sanderling_* LINKER:-exported_symbol,__Z*10sanderling*)
elseif(NOT APPLE)
  target_link_options(sanderling PRIVATE LINKER:--version-script=${exports})
endif()
# A sanitizer's own functions come with the program.
if(NOT APPLE AND NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  target_link_options(sanderling PRIVATE LINKER:--no-undefined)
endif()
if(IOS)
  # An app may load only frameworks.
  set_target_properties(sanderling PROPERTIES FRAMEWORK ON
    MACOSX_FRAMEWORK_IDENTIFIER org.sanderling.runtime
    MACOSX_FRAMEWORK_SHORT_VERSION_STRING ${PROJECT_VERSION} MACOSX_FRAMEWORK_BUNDLE_VERSION ${PROJECT_VERSION})
endif()
set_target_properties(sanderling PROPERTIES
  LINKER_LANGUAGE CXX LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
