# Each way to install carries the libraries that it takes from the environment, so it outlives that
# and the build folder.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(lib ${CMAKE_INSTALL_LIBDIR})
if(SKBUILD)
  set(lib lib)
endif()

set(search_path "$ORIGIN;$ORIGIN/sanderling;$ORIGIN/..")
set(search_path_of_sanderling_cli "$ORIGIN/../${lib};$ORIGIN/../${lib}/sanderling")
set(search_path_of_sanderling_python "$ORIGIN/lib")
if(SKBUILD)
  # Where the `cuda` extra puts NVIDIA's libraries.
  set(search_path_of_sanderling "$ORIGIN;$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cudnn/lib")
  set(search_path_of_onnxruntime "$ORIGIN/../../../lib")
endif()
foreach(target sanderling sanderling_cli sanderling_ort onnxruntime sanderling_node sanderling_python)
  if(NOT TARGET ${target})
    continue()
  endif()
  if(NOT DEFINED search_path_of_${target})
    set(search_path_of_${target} "${search_path}")
  endif()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${search_path_of_${target}}")
  # The host, be it Python, Node or Java, may have loaded a libstdc++ that is older than ours.
  if((SANDERLING_PREFIX OR SKBUILD) AND LINUX AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
  endif()
endforeach()

# Installs the environment's libraries in a folder. Further arguments go to install().
function(sanderling_bundle folder)
  if(NOT SANDERLING_PREFIX)
    return()
  endif()
  install(CODE "set(environment [[${SANDERLING_PREFIX}]])
    set(folder \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}\")" ${ARGN})
  install(SCRIPT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/bundle.cmake ${ARGN})
endfunction()

if(SKBUILD)
  install(TARGETS sanderling_python DESTINATION .)
  if(WIN32)
    install(TARGETS sanderling sanderling_ort sanderling_cli onnxruntime RUNTIME DESTINATION bin)
    return()
  endif()
  install(TARGETS sanderling sanderling_ort sanderling_cli RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
  # ONNX Runtime GenAI looks for it in the second.
  foreach(folder lib _stand_in/onnxruntime/capi)
    install(TARGETS onnxruntime LIBRARY DESTINATION ${folder} NAMELINK_SKIP)
  endforeach()
  sanderling_bundle(lib)
  return()
endif()

# Until 1.0, each minor version may change the ABI.
set_target_properties(sanderling PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS sanderling EXPORT sanderling INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(SANDERLING_CLI)
  install(TARGETS sanderling_cli EXPORT sanderling)
endif()
install(DIRECTORY include/sanderling TYPE INCLUDE)

if(TARGET onnxruntime)
  set_target_properties(onnxruntime PROPERTIES VERSION ${ORT_VERSION})
  # Off the search path, so that no program gets it unasked.
  install(TARGETS sanderling_ort onnxruntime LIBRARY DESTINATION ${lib}/sanderling)

  # `--component onnxruntime` lays it out as ONNX Runtime's release archive is.
  set(archive COMPONENT onnxruntime EXCLUDE_FROM_ALL)
  install(TARGETS sanderling sanderling_ort onnxruntime LIBRARY DESTINATION lib ${archive})
  file(GLOB headers ${ORT_INCLUDE_DIR}/onnxruntime_*.h)
  install(FILES ${headers} DESTINATION include ${archive})
  file(WRITE ${PROJECT_BINARY_DIR}/VERSION_NUMBER "${ORT_VERSION}\n")
  install(FILES LICENSE ${PROJECT_BINARY_DIR}/VERSION_NUMBER DESTINATION . ${archive})
  install(FILES cmake/onnxruntimeConfig.cmake DESTINATION lib/cmake/onnxruntime ${archive})
  sanderling_bundle(lib ${archive})
endif()

if(SANDERLING_NODE)
  set(addon COMPONENT node EXCLUDE_FROM_ALL)
  install(TARGETS sanderling sanderling_node LIBRARY DESTINATION . ${addon} NAMELINK_SKIP)
  install(FILES LICENSE ${PROJECT_BINARY_DIR}/js/node/package.json DESTINATION . ${addon})
  sanderling_bundle(. ${addon})
endif()

sanderling_bundle(${lib}/sanderling)

set(package ${lib}/cmake/sanderling)
install(EXPORT sanderling NAMESPACE sanderling:: FILE sanderlingConfig.cmake DESTINATION ${package})
write_basic_package_version_file(sanderlingConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sanderlingConfigVersion.cmake DESTINATION ${package})

file(RELATIVE_PATH prefix_from_pkgconfig /${lib}/pkgconfig /)
configure_file(cmake/sanderling.pc.in sanderling.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sanderling.pc DESTINATION ${lib}/pkgconfig)
