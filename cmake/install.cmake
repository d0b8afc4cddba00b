set(programs sanderling)
if(SANDERLING_CLI)
  list(APPEND programs sanderling_cli)
endif()

if(SKBUILD)
  # A wheel carries the libraries that it links, so it outlives the environment that built it.
  set_target_properties(${programs} PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  # Where the `cuda` extra puts NVIDIA's libraries.
  set_property(TARGET sanderling APPEND PROPERTY
    INSTALL_RPATH "$ORIGIN/../../nvidia/cu13/lib" "$ORIGIN/../../nvidia/cudnn/lib")
  # NumPy may already have loaded the system's libstdc++, which can be older than the compiler's.
  foreach(target IN LISTS programs ITEMS sanderling_python)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
  endforeach()
  install(TARGETS ${programs} RUNTIME_DEPENDENCY_SET bundled
    RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
  # wgpu-native opens the Vulkan loader by name, and looks beside itself first.
  find_file(VULKAN_LOADER libvulkan.so.1 PATHS ${SANDERLING_PREFIX}/lib NO_DEFAULT_PATH)
  if(VULKAN_LOADER)
    file(REAL_PATH ${VULKAN_LOADER} loader)
    install(PROGRAMS ${loader} DESTINATION lib RENAME libvulkan.so.1)
  endif()
  install(RUNTIME_DEPENDENCY_SET bundled
    PRE_INCLUDE_REGEXES "^lib(wgpu_native|hwy|fmt|miniz)" PRE_EXCLUDE_REGEXES ".*"
    DESTINATION lib)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set_target_properties(${programs} PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}" INSTALL_RPATH_USE_LINK_PATH ON)
# Until 1.0, each minor version may change the ABI.
set_target_properties(sanderling PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS ${programs} EXPORT sanderling INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/sanderling TYPE INCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/sanderling)
install(EXPORT sanderling NAMESPACE sanderling:: FILE sanderlingConfig.cmake DESTINATION ${package})
write_basic_package_version_file(sanderlingConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sanderlingConfigVersion.cmake DESTINATION ${package})

file(RELATIVE_PATH prefix_from_pkgconfig /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(cmake/sanderling.pc.in sanderling.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sanderling.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
