# For find_package(onnxruntime), in the layout of ONNX Runtime's release archive.
if(NOT TARGET onnxruntime::onnxruntime)
  get_filename_component(onnxruntime_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(onnxruntime::onnxruntime SHARED IMPORTED)
  set_target_properties(onnxruntime::onnxruntime PROPERTIES
    IMPORTED_LOCATION "${onnxruntime_root}/lib/libonnxruntime.so"
    INTERFACE_INCLUDE_DIRECTORIES "${onnxruntime_root}/include")
endif()
