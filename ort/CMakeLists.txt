# ONNX Runtime's C API, on the public C++ one.

# Writes TABLE.inc, which has SLOT(name) for each function of a table in ONNX Runtime's header.
function(list_slots table header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ORT_INCLUDE_DIR}/${header})
  file(READ ${ORT_INCLUDE_DIR}/${header} source)
  string(FIND "${source}" "\nstruct ${table} {" start)
  string(SUBSTRING "${source}" ${start} -1 source)
  string(FIND "${source}" "\n};" end)
  string(SUBSTRING "${source}" 0 ${end} source)
  string(REGEX REPLACE "\n *(/?\\*|//)[^\n]*" "" source "${source}")
  string(REGEX REPLACE "ORT_CLASS_RELEASE\\(" "@Release" source "${source}")
  string(REGEX REPLACE "(ORT_API2_STATUS\\(|ORT_API_T\\([^,]*,|\\(ORT_API_CALL\\*)[ \n]*" "@" source "${source}")
  string(REGEX MATCHALL "@[A-Za-z0-9_]+" names "${source}")
  list(TRANSFORM names REPLACE "@(.*)" "SLOT(\\1)\n")
  list(JOIN names "" rows)
  file(CONFIGURE OUTPUT slots/${table}.inc CONTENT "${rows}")
endfunction()

foreach(table OrtApi OrtCompileApi OrtInteropApi OrtModelEditorApi OrtModelPackageApi)
  list_slots(${table} onnxruntime_c_api.h)
endforeach()
list_slots(OrtEpApi onnxruntime_ep_c_api.h)

# The Python package links this too. It must not load a library under ONNX Runtime's name, which
# would then stand in for the real one throughout the process.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX /onnxruntime.cc$)
add_library(sanderling_ort SHARED ${sources})
target_include_directories(sanderling_ort PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(sanderling_ort SYSTEM PUBLIC ${ORT_INCLUDE_DIR})
target_compile_definitions(sanderling_ort PRIVATE ORT_VERSION="${ORT_VERSION}")
target_compile_options(sanderling_ort PRIVATE ${SANDERLING_WARNINGS} $<$<CONFIG:Release>:-O1>)
target_link_libraries(sanderling_ort PUBLIC sanderling::sanderling
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json protozero Threads::Threads ${CMAKE_DL_LIBS})
sanderling_precompile_only(sanderling_ort [["ort/slots.h"]] [["sanderling/sanderling.h"]])
set_source_files_properties(trace.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_library(onnxruntime SHARED onnxruntime.cc)
add_dependencies(onnxruntime sanderling_ort)
target_include_directories(onnxruntime SYSTEM PUBLIC ${ORT_INCLUDE_DIR})
target_compile_definitions(onnxruntime PRIVATE TABLES_LIBRARY="$<TARGET_FILE_NAME:sanderling_ort>")
target_compile_options(onnxruntime PRIVATE ${SANDERLING_WARNINGS})
target_link_libraries(onnxruntime PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(onnxruntime PROPERTIES SOVERSION 1 BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)

set_target_properties(sanderling_ort onnxruntime PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT APPLE)
  foreach(target sanderling_ort onnxruntime)
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  endforeach()
endif()
