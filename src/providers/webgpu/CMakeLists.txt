sanderling_layer(codegen codegen sanderling_graph)
sanderling_layer(webgpu providers/webgpu sanderling_runtime sanderling_codegen)
if(NOT EMSCRIPTEN)
  target_link_libraries(sanderling_webgpu PUBLIC wgpu_native)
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
