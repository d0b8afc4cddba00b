nanobind_add_module(sanderling_python STABLE_ABI NB_SUPPRESS_WARNINGS
  adapters.cc addresses.cc core.cc info.cc io_binding.cc training.cc)
target_link_libraries(sanderling_python PRIVATE sanderling_ort)
target_compile_options(sanderling_python PRIVATE ${SANDERLING_WARNINGS})

set(package ${CMAKE_CURRENT_BINARY_DIR}/sanderling)
set_target_properties(sanderling_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

# Links to the sources make this folder importable, and keep it current without a rebuild.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sanderling sanderling/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sanderling/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib ${package}/lib SYMBOLIC)
