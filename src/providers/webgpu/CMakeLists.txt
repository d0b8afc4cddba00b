sanderling_layer(webgpu providers/webgpu sanderling_gpu)
if(NOT EMSCRIPTEN)
  target_link_libraries(sanderling_webgpu PUBLIC webgpu_library)
  # Only these files see its headers, before any others of the same names. So they alone are
  # compiled again for another library.
  file(GLOB native CONFIGURE_DEPENDS native/*.cc)
  set_source_files_properties(${native} PROPERTIES COMPILE_OPTIONS -isystem${SANDERLING_WEBGPU_INCLUDE_DIR})
  if(NOT SANDERLING_WEBGPU_LIBRARY)
    set_source_files_properties(${native} PROPERTIES
      COMPILE_DEFINITIONS SANDERLING_WGPU INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/wgpu)
  endif()
  file(GLOB native_shaders CONFIGURE_DEPENDS native/*.wgsl)
endif()

file(GLOB shaders CONFIGURE_DEPENDS kernels/*.wgsl ${PROJECT_SOURCE_DIR}/src/codegen/*.wgsl)
sanderling_embed(webgpu dialect ${shaders} ${native_shaders})
