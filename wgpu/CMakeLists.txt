# Builds our WebGPU library with Cargo, as the target `webgpu_library`.
find_program(CARGO cargo REQUIRED)
set(SANDERLING_RUST_TARGET "" CACHE STRING "Rust's name of the platform, when cross-compiling")
set(SANDERLING_CARGO_ENV "" CACHE STRING "Variables for Cargo, as when Rust's own library is there only as source")
set(SANDERLING_CARGO_DIR ${CMAKE_CURRENT_BINARY_DIR} CACHE PATH "For Cargo's files, which builds may share")

cmake_path(GET CARGO PARENT_PATH tools)
cmake_path(ABSOLUTE_PATH SANDERLING_CARGO_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
set(archive ${CMAKE_STATIC_LIBRARY_PREFIX}sanderling_wgpu${CMAKE_STATIC_LIBRARY_SUFFIX})
set(archive ${folder}/${SANDERLING_RUST_TARGET}/release/${archive})
cmake_path(NORMAL_PATH archive)
add_custom_target(wgpu_crate BYPRODUCTS ${archive} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${tools} ${SANDERLING_CARGO_ENV} --
    ${CARGO} build --quiet --release --target-dir ${folder}
    $<$<BOOL:${SANDERLING_RUST_TARGET}>:--target=${SANDERLING_RUST_TARGET}> COMMAND_EXPAND_LISTS)

add_dependencies(webgpu_library wgpu_crate)
target_link_libraries(webgpu_library INTERFACE ${archive} Threads::Threads ${CMAKE_DL_LIBS})
if(APPLE)
  foreach(framework CoreFoundation CoreGraphics Foundation Metal QuartzCore)
    target_link_libraries(webgpu_library INTERFACE "-framework ${framework}")
  endforeach()
elseif(WIN32)
  target_link_libraries(webgpu_library INTERFACE dbghelp ntdll userenv ws2_32)
else()
  # Most of wgpu draws.
  target_link_options(webgpu_library INTERFACE LINKER:--gc-sections)
endif()
