file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(sanderling_cli ${sources})
if(MINGW)
  enable_language(RC)
  target_sources(sanderling_cli PRIVATE manifest.rc)
  # The library exports a few of the helpers that the base layer lends.
  target_link_options(sanderling_cli PRIVATE LINKER:--allow-multiple-definition)
elseif(WIN32)
  target_sources(sanderling_cli PRIVATE sanderling.manifest)
endif()
set_target_properties(sanderling_cli PROPERTIES
  OUTPUT_NAME sanderling RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_options(sanderling_cli PRIVATE ${SANDERLING_WARNINGS})
# Models are run through the public library. The base layer lends only text and scalar helpers.
target_link_libraries(sanderling_cli PRIVATE
  sanderling::sanderling sanderling_base CLI11::CLI11 miniz::miniz nlohmann_json::nlohmann_json
  protozero)

# Parsing and reporting take no time to run, but CLI11 and JSON take long to optimise.
set_source_files_properties(check.cc inspect.cc main.cc plain.cc report.cc run.cc timing.cc
  PROPERTIES COMPILE_OPTIONS -O0)
