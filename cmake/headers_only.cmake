# For another platform, the headers of this machine's environment are all that the core needs. Its CPU
# kernels are then built for one instruction set.
function(sanderling_use_headers_of environment)
  # The rest of their folder is for this machine.
  set(headers ${CMAKE_BINARY_DIR}/include)
  file(MAKE_DIRECTORY ${headers})
  foreach(folder CLI flatbuffers fmt hwy nlohmann protozero)
    file(CREATE_LINK ${environment}/include/${folder} ${headers}/${folder} SYMBOLIC)
  endforeach()
  include_directories(SYSTEM ${headers})
  foreach(dependency CLI11::CLI11 flatbuffers_headers fmt::fmt hwy::hwy nlohmann_json::nlohmann_json protozero)
    add_library(${dependency} INTERFACE IMPORTED)
  endforeach()
  set(FLATC ${environment}/bin/flatc PARENT_SCOPE)
  set(SANDERLING_HEADERS_ONLY ON PARENT_SCOPE)
endfunction()
