sanderling_layer(codegen codegen sanderling_graph)
sanderling_layer(webgpu providers/webgpu sanderling_runtime sanderling_codegen)
if(NOT EMSCRIPTEN)
  target_link_libraries(sanderling_webgpu PUBLIC webgpu_library)
  # Only these files see its headers, before any others of the same names. So they alone are
  # compiled again for another library.
  file(GLOB native CONFIGURE_DEPENDS native/*.cc)
  set_source_files_properties(${native} PROPERTIES COMPILE_OPTIONS -isystem${SANDERLING_WEBGPU_INCLUDE_DIR})
  if(EXISTS ${SANDERLING_WEBGPU_INCLUDE_DIR}/wgpu.h)
    set_source_files_properties(${native} PROPERTIES COMPILE_DEFINITIONS SANDERLING_WGPU_NATIVE)
  endif()
endif()

file(GLOB shaders CONFIGURE_DEPENDS kernels/*.wgsl ${PROJECT_SOURCE_DIR}/src/codegen/*.wgsl)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/shader_files.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${shaders}" -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${shaders} embed.cmake
  VERBATIM)
target_sources(sanderling_webgpu PRIVATE ${embedded})
set_source_files_properties(shader_files.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
