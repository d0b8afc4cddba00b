cmake_minimum_required(VERSION 3.28)
project(classify LANGUAGES CXX)

if(NOT TARGET sanderling::sanderling)
  find_package(sanderling 0.1 REQUIRED)
endif()
add_executable(classify classify.cc)
target_link_libraries(classify PRIVATE sanderling::sanderling)
