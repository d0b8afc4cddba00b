cmake_minimum_required(VERSION 3.28)
project(sanderling VERSION 0.1.0 LANGUAGES C CXX)

option(SANDERLING_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/dependencies.cmake)
add_subdirectory(src)

if(SANDERLING_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
