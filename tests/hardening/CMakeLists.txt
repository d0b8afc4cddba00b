add_library(faulty_driver MODULE faulty_driver.cc)
target_link_libraries(faulty_driver PRIVATE ${CMAKE_DL_LIBS})

# The kernels' largest variants need as much workgroup memory as NVIDIA's GPUs have.
if(SANDERLING_PREFIX)
  set(manifest ${CMAKE_CURRENT_BINARY_DIR}/faulty.json)
  file(GENERATE OUTPUT ${manifest} CONTENT [[{"file_format_version": "1.0.1",
    "ICD": {"api_version": "1.4.0", "library_path": "$<TARGET_FILE:faulty_driver>"}}]])
  set_property(TEST webgpu DIRECTORY .. PROPERTY ENVIRONMENT VK_DRIVER_FILES=${manifest}
    SANDERLING_REAL_DRIVER=${SANDERLING_PREFIX}/lib/libvulkan_lvp.so SANDERLING_WORKGROUP_BYTES=49152)
endif()

# Without libFuzzer's main they are only there for the linter.
foreach(fuzzer model_fuzzer checkpoint_fuzzer)
  if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
    add_executable(${fuzzer} ${fuzzer}.cc)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${fuzzer} OBJECT EXCLUDE_FROM_ALL ${fuzzer}.cc)
  endif()
  target_link_libraries(${fuzzer} PRIVATE sanderling_training)
endforeach()
