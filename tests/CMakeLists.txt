# A test program for each folder, so that work on one layer rebuilds little.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
if(NOT TARGET onnxruntime)
  list(REMOVE_ITEM folders ort)
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC sanderling_training GTest::gtest)
# Tests spend their time in the library, and compile three times as fast unoptimised.
target_compile_options(test_support INTERFACE -O0)
sanderling_precompile(test_support <gtest/gtest.h>)

function(add_suite name program filter)
  add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 --gtest_filter=${filter}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gmock GTest::gtest_main)
  sanderling_precompile(${folder}_tests <gmock/gmock.h>)
  if(NOT folder STREQUAL kernels)
    add_suite(${folder} ${folder}_tests *)
  endif()
endforeach()

# These go through libonnxruntime, as a client does.
if(TARGET onnxruntime)
  add_library(test_operators MODULE ort/operators/operators.cc)
  target_include_directories(test_operators SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
  target_compile_options(test_operators PRIVATE -O0)
  target_link_libraries(ort_tests PRIVATE onnxruntime)
  target_compile_definitions(ort_tests PRIVATE TEST_OPERATORS="$<TARGET_FILE:test_operators>")
  add_dependencies(ort_tests test_operators)
endif()

# Compiling their shaders takes minutes, so the kernels' tests are two halves that run side by side.
set(products *MatMul.*:Conv*:Attention.*)
add_suite(kernels_products kernels_tests ${products})
add_suite(kernels_others kernels_tests -${products})

add_subdirectory(hardening)
