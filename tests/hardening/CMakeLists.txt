add_library(faulty_driver MODULE faulty_driver.cc)
target_link_libraries(faulty_driver PRIVATE ${CMAKE_DL_LIBS})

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
