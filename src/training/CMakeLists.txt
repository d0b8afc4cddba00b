sanderling_layer(training training sanderling_session flatbuffers_headers)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/checkpoint_generated.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${FLATC} --cpp --gen-mutable -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/checkpoint.fbs
  DEPENDS checkpoint.fbs
  VERBATIM)
target_sources(sanderling_training PRIVATE ${generated})
target_include_directories(sanderling_training SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
