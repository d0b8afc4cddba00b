sanderling_layer(webgpu providers/webgpu sanderling_gpu)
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
sanderling_embed(webgpu dialect ${shaders})
